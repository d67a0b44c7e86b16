"""What each sentry saw last, and telling people when that changes."""

import re
from dataclasses import replace
from unicodedata import normalize

from mustered.automation.routines import routine_alerts, routine_state
from mustered.automation.routines.routine_state import MEMORIES, Memory
from mustered.model.journals import Verdict
from mustered.model.routines import errand_of
from mustered.model.runs import Run
from mustered.store.index import receipts
from mustered.store.session import Session
from mustered.store.state import runs

_BLIND_AFTER = 3
_PLAIN = str.maketrans({"’": "'", "–": "-", "—": "-", "−": "-"} | dict.fromkeys('"“”„«»`'))
_PAUSE = re.compile(r"[.,;:!…]+(?=\s|$)")
_WORD = re.compile(r"\w*\d (?i:[bmg]|[kmgt]i?b|m[a-z])\b|\w+")


def is_same(old: str | None, new: str | None) -> bool:
    """Capitals, spacing, quotation marks and the punctuation after a word say nothing about the state."""
    return old == new or bool(old and new and _gist(old) == _gist(new))


def _gist(line: str) -> str:
    """A capital does count in a word with a digit and in a unit, as in an id or in 10 Mb."""
    words = " ".join(_PAUSE.sub("", normalize("NFC", line).translate(_PLAIN)).split())
    return _WORD.sub(lambda word: word[0].casefold() if word[0].isalpha() else word[0], words)


def memory(session: Session, name: str) -> Memory:
    """Each new line is in a receipt, so a new leader knows what the old one saw."""
    own = MEMORIES.get(session.state, name) or Memory()
    later = receipts.with_sentry_line(errand_of(name), own.since)
    with receipts.current(session.workspace, session.view) as db:
        found = receipts.latest(db, later, 1)
    for receipt in found:
        if not is_same(own.line, receipt.verdict.sentry) and receipt.started > routine_state.last_removed(
            session, name
        ):
            return Memory(receipt.verdict.sentry, receipt.started)
    return own


def reminder(session: Session, name: str) -> str | None:
    routine_state.forget_removed(session)
    line = memory(session, name).line
    return line and f"The last run saw: “{line}”. If that still holds, give it word for word as your SENTRY line."


def observe(session: Session, name: str, run: Run, verdict: Verdict) -> tuple[Verdict, str]:
    """Takes in one completed run, within a transaction on the state. The text says what came of it."""
    db, old, line = session.state, memory(session, name), verdict.sentry
    if line is None:
        MEMORIES.put(db, name, replace(old, malformed=old.malformed + 1))
        if old.malformed + 1 == _BLIND_AFTER:
            routine_alerts.tell(
                session,
                name,
                f"The sentry {name} cannot watch: its last {_BLIND_AFTER} replies had no SENTRY line.",
                once=run.id,
            )
        return verdict, "The reply had no SENTRY line, so the old one stands."
    if is_same(old.line, line):
        MEMORIES.put(db, name, replace(old, unchanged=old.unchanged + 1, malformed=0))
        if all(grade.passed for grade in verdict.checks):
            runs.update(db, run.id, receipt=run.status)  # It is only counted.
        return verdict, "No change."
    MEMORIES.put(db, name, Memory(line, run.started or ""))
    if old.line is None:
        return verdict, "This is the baseline."
    routine_alerts.tell(session, name, f"The sentry {name} saw a change: {line} (before: {old.line})", once=run.id)
    return replace(verdict, unchanged=old.unchanged), f"Changed from: {old.line}"
