"""The channel that scheduled skills, and the routines that an operator chose, post their results to."""

import re
import sqlite3

from mustered.automation.routines.routine_state import POSTED
from mustered.automation.scheduled_skills import from_environment
from mustered.messaging.slack import installation
from mustered.model.errors import Invalid
from mustered.store.session import Session
from mustered.store.state import routine_firings

_CHANNEL = re.compile(r"[CDG][A-Z0-9]{8,20}")


def current_channel(session: Session) -> str | None:
    return installation.chosen_channel(session.state) or from_environment(session, "SLACK_CHANNEL") or None


def follow_routine(db: sqlite3.Connection, name: str) -> None:
    """From its next result on."""
    if POSTED.get(db, name) is None:
        latest = routine_firings.last_with_result(db, name)
        POSTED.put(db, name, latest.id if latest else "")


def checked_channel(text: str) -> str:
    if _CHANNEL.fullmatch(text.strip()):
        return text.strip()
    hint = "a name will not do: copy the id, as C0123456789, from the foot of the channel's details in Slack"
    raise Invalid(f"“{text[:100]}” is not a channel's id", hint=hint)


def usable_channel(session: Session) -> str | None:
    """A channel that is not an id is shown among the troubles."""
    return channel if (channel := current_channel(session)) and _CHANNEL.fullmatch(channel) else None
