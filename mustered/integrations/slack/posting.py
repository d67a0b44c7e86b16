"""Handing replies and scheduled results to the outbox."""

import re
from dataclasses import replace
from functools import partial

from mustered.automation.skill_schedules import from_environment
from mustered.integrations import outbox
from mustered.integrations.services import Service
from mustered.integrations.slack import installation
from mustered.model.errors import Invalid
from mustered.store import threads
from mustered.store.database import atomic
from mustered.store.session import DAEMON, Session
from mustered.store.threads import Turn
from mustered.store.workspace import Workspace

_IDLE_SECONDS = 3600
_CHANNEL = re.compile(r"[CDG][A-Z0-9]{8,20}")


def chore(workspace: Workspace) -> float:
    with Session.open(workspace, DAEMON) as session:
        if threads.turns_with_news(session.state):
            with atomic(session.state):
                for turn in threads.turns_with_news(session.state):
                    _post(session, turn)
                    threads.save(session.state, replace(turn, has_news=False))
    return _IDLE_SECONDS


def results_channel(session: Session) -> str | None:
    return installation.chosen_channel(session.state) or from_environment(session, "SLACK_CHANNEL") or None


def checked_channel(text: str) -> str:
    if _CHANNEL.fullmatch(text.strip()):
        return text.strip()
    hint = "a name will not do: copy the id, as C0123456789, from the foot of the channel's details in Slack"
    raise Invalid(f"“{text[:100]}” is not a channel's id", hint=hint)


def _post(session: Session, turn: Turn) -> None:
    from mustered.integrations.slack import texts

    text = texts.from_markdown(turn.reply) if turn.reply else turn.note or ""
    once = f"turn {turn.number} {turn.note if turn.is_open else ''}"
    post = partial(outbox.post, session.state, Service.SLACK, once=once, now=session.now)
    if turn.address:
        channel, _, parent = turn.address.partition(" ")
        post(channel, text, thread=parent or None, member_id=turn.member_id)
    elif (results := results_channel(session)) and _CHANNEL.fullmatch(results):
        post(results, f"{turn.text}\n{text}")
