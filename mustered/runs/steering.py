"""Passing on to a run what is written while it is under way."""

from dataclasses import replace

from mustered.model.runs import Run
from mustered.store.disk.sqlite import atomic
from mustered.store.session import Session
from mustered.store.state import runs, seen_words
from mustered.store.state.seen_words import PROGRESS
from mustered.tracker import unseen_words
from mustered.tracker.unseen_words import MOST_CHARS, Unseen


def waiting(session: Session, run: Run, most_chars: int = MOST_CHARS) -> Unseen | None:
    """Asking changes nothing. A run that is through with its item gets no more, and its successor does."""
    now = runs.get(session.state, run.id)
    if now is None or now.ended or now.finished:
        return None
    return unseen_words.for_the_model(session, unseen_words.unsent(session, now), most_chars)


def confirm(session: Session, run: Run, through: str = "") -> None:
    """Only once the model has really been given the text."""
    unseen_words.confirm(session, run, through.split())


def deliver_by_runtime(session: Session, run: Run, does: bool = True) -> None:
    with atomic(db := session.state):
        PROGRESS.put(db, run.id, replace(seen_words.of_run(db, run.id), by_runtime=does))


def is_delivered_by_runtime(session: Session, run: Run) -> bool:
    return run.abilities.calls_tools_directly or seen_words.of_run(session.state, run.id).by_runtime


def for_a_result(session: Session) -> str | None:
    """What goes along with the result of the caller's call. It counts as seen from now on."""
    run = session.current_run if session.actor.is_agent else None
    if run is None or run.abilities.calls_tools_directly:
        return None
    confirm(session, run)  # Whoever calls has read the briefing.
    found = None if is_delivered_by_runtime(session, run) else waiting(session, run)
    # Of two calls side by side, one gets it.
    return found.text if found and unseen_words.confirm(session, run, found.through.split()) else None


def note_briefed(session: Session, run: Run) -> None:
    """A briefing that is made some time after the run began holds what was said meanwhile."""
    if run.item_id:
        unseen_words.note_sent(session, run, [words.mark for words in unseen_words.unseen(session, run)])
