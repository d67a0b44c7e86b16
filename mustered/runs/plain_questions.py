"""A model that ends its run with a question in plain text expects an answer, and nobody reads that text."""

import re
from dataclasses import replace

from mustered.model.items import Item
from mustered.model.runs import Run, RunStatus
from mustered.model.times import instant
from mustered.rules.wakeups import can_wake
from mustered.runs import queue
from mustered.store.disk.sqlite import atomic
from mustered.store.session import Session
from mustered.store.state import merge_queue, runs, seen_words
from mustered.store.state.runs import Said
from mustered.store.state.seen_words import PROGRESS

_REMINDER = (
    "Nobody reads your plain replies, so your question has reached no one. If you need an answer, call `ask`. "
    "Otherwise go on with the work."
)
_CODE = re.compile(r"```.*?```|`[^`\n]*`", re.DOTALL)
_ASKS = re.compile(
    r"[?？؟][*_\"'”)]*(\s|$)|？|\blet me know\b|\bplease (confirm|advise|clarify|tell me)\b", re.IGNORECASE
)
_END_CHARS = 1500


def asks(text: str) -> bool:
    return bool(_ASKS.search(_CODE.sub("code", text)[-_END_CHARS:]))


def remind(session: Session, run: Run, last_words: str) -> str | None:
    """Once for each run."""
    db = session.state
    with atomic(db):
        now, progress = runs.get(db, run.id), seen_words.of_run(db, run.id)
        if not now or now.status is not RunStatus.RUNNING or now.finished or progress.was_reminded:
            return None
        if not (asks(last_words) and left_waiting(session, now)):
            return None
        PROGRESS.put(db, run.id, replace(progress, was_reminded=True, question=session.mask(last_words)))
        runs.record(db, run.id, instant(session.now), Said.NOTE, _REMINDER)
    return _REMINDER


def left_waiting(session: Session, run: Run) -> Item | None:
    """The run's item, if that is still its agent's to work on and nothing else would move it."""
    item, agent = queue.item_of(session, run), queue.agent_of(session, run)
    if not (item and agent and can_wake(session.view, agent, item)):
        return None
    return None if merge_queue.queued_of(session.state, item.id) else item
