"""Passing on to a run what is written while it is under way."""

from collections import defaultdict
from dataclasses import replace

from mustered.model.items import Item
from mustered.model.runs import Run, RunStatus
from mustered.rules.board_queries import children
from mustered.store.disk.sqlite import atomic
from mustered.store.index import timeline
from mustered.store.session import Caller, Session
from mustered.store.state import runs, seen_words, state
from mustered.store.state.seen_words import PROGRESS
from mustered.store.workspace import Workspace
from mustered.tracker import new_words, unseen_words
from mustered.tracker.unseen_words import MOST_CHARS, Unseen

KEY = "steering"
"""Of what comes along in a JSON result."""


def waiting(session: Session, run: Run, most_chars: int = MOST_CHARS) -> Unseen | None:
    """Asking changes nothing. A run that is through with its item gets no more, and its successor does."""
    now = runs.get(session.state, run.id)
    if now is None or not now.takes_messages:
        return None
    return unseen_words.for_the_model(session, unseen_words.unsent(session, now), most_chars)


def confirm(session: Session, run: Run, through: str = "") -> None:
    """Only once the model has really been given the text."""
    unseen_words.confirm(session, run, through.split())


def deliver_by_runtime(session: Session, run: Run, does: bool = True, knows_turns: bool = False) -> None:
    with atomic(db := session.state):
        PROGRESS.put(db, run.id, replace(seen_words.of_run(db, run.id), by_runtime=does, knows_turns=knows_turns))


def is_delivered_by_runtime(session: Session, run: Run) -> bool:
    return run.abilities.calls_tools_directly or seen_words.of_run(session.state, run.id).by_runtime


def for_a_result(session: Session) -> str | None:
    """What goes along with the result of the caller's call. It counts as seen from now on."""
    run = session.current_run if session.actor.is_agent else None
    if run is None or unseen_words.knows_turns(session, run):
        return None
    confirm(session, run)  # Whoever calls has read the briefing.
    found = None if is_delivered_by_runtime(session, run) else waiting(session, run)
    # Of two calls side by side, one gets it.
    return found.text if found and unseen_words.confirm(session, run, found.through.split()) else None


def has_a_run(workspace: Workspace, caller: Caller) -> bool:
    """A quick look, which spares people's requests a session."""
    if caller.run_id:
        return True
    with state.opened(workspace) as db:
        return bool(runs.count(db, RunStatus.RUNNING, agent_id=caller.member_id or ""))


def for_the_briefing(session: Session, run: Run) -> str:
    """What to add to it. On an item that is nothing, since a briefing holds all that was said up to now."""
    if run.item_id:
        with timeline.current(session.workspace, session.view):
            pass  # A run's end reads the history while it holds the state, so the first indexing must not fall there.
        held = (words for words in unseen_words.unseen(session, run) if not (words.is_on_the_forge or words.is_loose))
        unseen_words.note_sent(session, run, [words.mark for words in held])
    elif told := unseen_words.for_the_model(session, unseen_words.said(session, run)):
        unseen_words.note_sent(session, run, told.through.split())
        return f"\n\n## Messages for this run\n\n{told.text}\n"
    return ""


def check_ending(session: Session, run: Run) -> None:
    """A program that follows its own course may end its run on an item at any time, and gets another for the rest."""
    if run.takes_messages and (run.errand or is_delivered_by_runtime(session, run)):
        unseen_words.check_seen(session, "end your run")


def readers(session: Session, item: Item) -> dict[str, dict[str, bool]]:
    """By a comment's id, the agents that it came to during a run, each with whether it has been seen."""
    items = [each.id for each in (item, *children(session.view, item))]
    found: dict[str, dict[str, bool]] = defaultdict(dict)
    for agent, progress in seen_words.on_items(session.state, items):
        for mark in progress.seen:
            found[mark][agent] = True
    for run in runs.find(session.state, RunStatus.RUNNING):
        for words in unseen_words.unseen(session, run) if run.item_id in items and not run.finished else ():
            found[words.mark].setdefault(run.agent, False)
    marks = {comment.id: new_words.mark_of(comment) for comment in session.view.comments(item.id)} if found else {}
    return {comment_id: found[mark] for comment_id, mark in marks.items() if mark in found}
