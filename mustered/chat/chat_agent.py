"""Which agent answers in chat and runs scheduled skills."""

from collections.abc import Iterator

from mustered.model.errors import Refused
from mustered.model.findings import Finding, Level
from mustered.model.members import Member
from mustered.store.session import Session
from mustered.store.state.records import CONNECTIONS


def require(session: Session) -> Member:
    """The one that the settings name. Otherwise a connected one, with the skill `product` if there is such."""
    named, connected = session.view.settings.chat_agent, CONNECTIONS.all(session.state)
    agents = [m for m in session.view.members.values() if m.is_agent and named in (None, m.handle)]
    agent = min(agents, key=lambda m: (m.id not in connected, "product" not in m.skills, m.handle), default=None)
    if agent is None and named:
        hint = "choose another: mustered settings --chat-agent HANDLE"
        raise Refused(f"the settings name {named} to answer in chat, and no agent has that handle", hint=hint)
    if agent is None:
        raise Refused("there is no agent to answer in chat", hint="mustered member add HANDLE --agent")
    if agent.id not in connected:
        hint = f"mustered agent connect {agent.handle} …"
        raise Refused(f"{agent.handle} answers in chat, and is not connected yet", hint=hint)
    return agent


def findings(session: Session) -> Iterator[Finding]:
    try:
        yield Finding(Level.OK, "chat", f"{require(session).handle} answers")
    except Refused as error:
        yield Finding(
            Level.FAULT if session.view.settings.chat_agent else Level.NOTE, "chat", error.message, error.hint
        )
