"""A model that ends its run with a question in plain text expects an answer, and nobody reads that text.

It is reminded once. If it then stops again, its words are put to a person as if it had called `ask`."""

import re
from contextlib import suppress
from dataclasses import replace

from mustered.model.errors import Invalid, Refused
from mustered.model.items import Item
from mustered.model.runs import Run, RunStatus, Why
from mustered.model.times import instant
from mustered.rules.board_queries import children, parent_of
from mustered.rules.change_descriptions import shorten
from mustered.rules.wakeups import Wakeup, can_wake
from mustered.runs import queue
from mustered.store.disk.sqlite import atomic
from mustered.store.session import DAEMON, Caller, Session
from mustered.store.state import merge_queue, runs, seen_words
from mustered.store.state.runs import Said
from mustered.store.state.seen_words import PROGRESS
from mustered.store.transaction import Transaction
from mustered.store.workspace import Workspace
from mustered.tracker.items import comments, questions
from mustered.tracker.team import alerts

_REMINDER = (
    "Nobody reads your plain replies, so your question has reached no one. If you need an answer, call `ask`. "
    "Otherwise go on with the work."
)
_CODE = re.compile(r"```.*?```|`[^`\n]*`", re.DOTALL)
_MARK = r"[?\N{FULLWIDTH QUESTION MARK}\N{ARABIC QUESTION MARK}][*_\"'”)]*"
_REQUEST = r"\b(let me know (which|whether|what|how)|please (confirm|advise|clarify|tell me))\b"
_ASKS = re.compile(rf"[^\s?]{_MARK}\?*(\s|$)|\w {_MARK}\s*$|\N{{FULLWIDTH QUESTION MARK}}|{_REQUEST}", re.IGNORECASE)
_END_CHARS = 1500
_PASSED_ON_CHARS = 8000


def asks(text: str) -> bool:
    return bool(_ASKS.search(_CODE.sub("code", text[-_PASSED_ON_CHARS:])[-_END_CHARS:]))


def remind(session: Session, run: Run, last_words: str) -> str | None:
    """For a runtime that can give its model another turn. Each run gets it once."""
    db = session.state
    with atomic(db):
        now, progress = runs.get(db, run.id), seen_words.of_run(db, run.id)
        if not now or now.status is not RunStatus.RUNNING or now.finished or progress.question:
            return None
        if not (asks(last_words) and _left_waiting(session, now)):
            return None
        PROGRESS.put(db, run.id, replace(progress, question=session.mask(last_words[-_PASSED_ON_CHARS:])))
        runs.record(db, run.id, instant(session.now), Said.NOTE, _REMINDER)
    return _REMINDER


def follow_up(workspace: Workspace, run: Run) -> None:
    """For a hosted run whose model has stopped."""
    if question := Session.run(workspace, DAEMON, lambda session: _unheard(session, run)):
        with suppress(Refused, Invalid):  # There is no person to ask.
            caller = Caller(run.agent, run.agent_id, run_id=run.id)
            Transaction.run(workspace, caller, lambda tx: _put_to_a_person(tx, run, question))


def _unheard(session: Session, run: Run) -> str | None:
    """Where the model has not been reminded yet, another run does that."""
    earlier, words = seen_words.of_run(session.state, run.id).question, (run.reply or "").strip()[-_PASSED_ON_CHARS:]
    if not ((earlier or asks(words)) and (item := _left_waiting(session, run))):
        return None
    if earlier:
        if asks(words):
            return words
        has_gone_on = any(child.is_open for child in children(session.view, item))
        return None if has_gone_on else f"{earlier}\n\n{words}".strip()
    if run.finished:  # It called `end_run`, so only a reply that ends in a question expects an answer.
        return words if re.search(rf"{_MARK}$", words) else None
    _remind_by_another_run(session, run, item, words)
    return None


def _remind_by_another_run(session: Session, run: Run, item: Item, words: str) -> None:
    agent, db = queue.agent_of(session, run), session.state
    assert agent
    why = Why.CHANGED if item.assignee == run.agent and item.is_open else Why.MENTIONED
    text = f"Your last run ended with “{shorten(words[-300:], 300)}”. {_REMINDER}"
    with atomic(db):
        successor = queue.enqueue(session, Wakeup(agent, item, why, text), None, at_once=True)
        PROGRESS.put(db, successor.id, replace(seen_words.of_run(db, successor.id), question=words))


def _put_to_a_person(tx: Transaction, run: Run, words: str) -> None:
    """A question would hold up the item, so on someone else's it is only a comment."""
    if not (item := _left_waiting(tx, run)):
        return
    if item.assignee == run.agent and item.is_open:
        title = next((line for line in reversed(words.splitlines()) if asks(line)), "").strip()
        questions.ask(tx, str(item.name), words if words.startswith(title) else f"{title}\n\n{words}")
        return
    comments.add_comment(tx, item, run.agent, words)
    tx.say(item.ref, "comment")
    person = questions.person_to_ask(tx.view, tx.actor, parent_of(tx.view, item) or item, item)
    text = f"{run.agent} asks on {item.ref}: {shorten(words, 200)}"
    alerts.alert(tx, [person], text, once=f"plain question {run.id}", item_id=item.id)


def _left_waiting(session: Session, run: Run) -> Item | None:
    """The run's item, unless the agent has handed it on, asked properly or put it in the merge queue."""
    item, agent = queue.item_of(session, run), queue.agent_of(session, run)
    was_called = all(reason.why.is_addressed for reason in run.reasons)
    if not (item and agent and can_wake(session.view, agent, item, mentioned=was_called)):
        return None
    return None if merge_queue.queued_of(session.state, item.id) else item
