"""The skills that MUSTER_SCHEDULES schedules."""

import logging
import os
import re
from collections.abc import Iterator
from datetime import datetime
from functools import cache, partial
from urllib.parse import quote, urlsplit

from mustered.automation.schedules.timed import Skipped, Timed
from mustered.chat import replies, skills
from mustered.files.schedules import parse
from mustered.model.errors import Invalid, MusteredError
from mustered.model.findings import Finding, Level
from mustered.model.members import SYSTEM
from mustered.model.times import instant
from mustered.store.disk.sqlite import get_meta
from mustered.store.session import Session
from mustered.store.state import chat_threads
from mustered.store.state.chat_threads import Turn
from mustered.tracker.team.keys import SERVER_URL

log = logging.getLogger("mustered")

_VARIABLE = "MUSTER_SCHEDULES"
_NAMED = re.compile(r"\s*+[^\s:]*\s*:")
_CRON_VALUE = re.compile(
    r"\s*(?:[\d*]|(?:mon|tue|wed|thu|fri|sat|sun|jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)\b)", re.IGNORECASE
)


def from_environment(session: Session, name: str) -> str:
    """The environment speaks for the server's first organization. The others, under /o/, may be strangers'."""
    value = os.environ.get(name, "").strip().strip("\"'")
    return "" if value and urlsplit(get_meta(session.state, SERVER_URL) or "").path else value


def timed(session: Session) -> list[Timed]:
    found, faults = _read(session)
    for fault in faults:
        _log_once(fault)
    return found


def findings(session: Session) -> Iterator[Finding]:
    for fault in _read(session)[1]:
        yield Finding(Level.FAULT, "skills", fault, "correct it where the server starts")


def entries(text: str) -> list[str]:
    """A comma parts two entries, unless it stands between the values of a cron field."""
    found: list[str] = []
    for piece in filter(str.strip, re.split(r"[,\n]", text)):
        fields = len(f"{found[-1].partition(':')[2]},{piece.strip()}".split()) if found else 0
        if found and _CRON_VALUE.match(piece) and not _NAMED.match(piece) and fields <= 5:
            found[-1] += f",{piece.strip()}"
        else:
            found.append(piece.strip())
    return found


def _read(session: Session) -> tuple[list[Timed], list[str]]:
    found: dict[str, Timed] = {}
    faults = []
    for entry in dict.fromkeys(entries(from_environment(session, _VARIABLE))):
        typed, colon, when = entry.partition(":")
        try:
            if not colon:
                raise Invalid("it is not SKILL:CRON")
            name, schedule = skills.require(session.view, typed.strip()).name, parse(when)
        except MusteredError as error:
            faults.append(f"{_VARIABLE}: “{entry}” is skipped: {error.message}")
        else:
            key = f"skill:{name} {schedule.text}" if f"skill:{name}" in found else f"skill:{name}"
            found[key] = Timed(key, f"/{name}", f"/skills/{quote(name)}", schedule, partial(_fire, name))
    return list(found.values()), faults


@cache
def _log_once(fault: str) -> None:
    log.warning("%s", fault)


def _fire(name: str, session: Session, _slot: datetime) -> str | None:
    text = f"/{name}"
    replies.advance(session)
    if any(turn.thread_id is None and turn.text == text for turn in chat_threads.open_turns(session.state)):
        raise Skipped("its last run has not ended")
    return replies.start(session, Turn(None, SYSTEM.id, SYSTEM.handle, text, instant(session.now))).chain
