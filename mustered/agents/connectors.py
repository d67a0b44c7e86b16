"""Connectors: MCP servers whose tools agents may use."""

import asyncio
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated

from mustered.actions import inputs, shapes
from mustered.actions.keys import SERVER_URL
from mustered.actions.registry import Doc, action
from mustered.actions.shapes import Done, Page
from mustered.model.connections import Connector, ToolMode
from mustered.model.errors import Invalid, MusteredError, NotFound, Refused, suggest
from mustered.model.frozen import frozen
from mustered.model.members import Member
from mustered.rules.describe import shorten
from mustered.rules.permissions import Permission
from mustered.store.database import atomic, get_meta
from mustered.store.records import CONNECTORS
from mustered.store.session import Session

if TYPE_CHECKING:
    from mustered.agents.connector_client import Link


@frozen
class ToolShape:
    name: str
    description: str
    mode: ToolMode
    declared_safe: bool


@frozen
class ConnectorShape:
    name: str
    url: str
    board: str | None
    agent: str | None
    """With neither a board nor an agent, it is the organization's."""
    header: str | None
    oauth: bool
    enabled_for: Sequence[str]
    tools: Sequence[ToolShape]


@frozen
class Authorization:
    url: str


def usable(session: Session, agent: Member, board: str | None) -> list[Connector]:
    """Its own, the organization's, and those of the board that it is working on, where switched on for it."""
    return [
        connector
        for connector in CONNECTORS.all(session.state).values()
        if agent.id in connector.enabled_for
        and connector.board in (None, board)
        and connector.agent_id in (None, agent.id)
    ]


def link_to(session: Session, connector: Connector) -> "Link":
    from mustered.agents.connector_client import Link  # The MCP client takes most of a second to import.

    url = get_meta(session.state, SERVER_URL) or "http://127.0.0.1:4870"
    return Link(session.workspace, url, connector, CONNECTORS.secret(session.state, connector.name))


@action(Permission.PERSON, "GET /connectors")
def list_connectors(session: Session) -> Page[ConnectorShape]:
    """List the connectors with their tools. Credentials are never shown."""
    return shapes.page(session.view, [_shape(session, found) for found in CONNECTORS.all(session.state).values()])


@action(Permission.PERSON, "GET /connectors/{name}")
def get_connector(session: Session, name: str) -> ConnectorShape:
    """Get one connector."""
    return _shape(session, _named(session, name))


@action(Permission.OPERATOR, "POST /connectors 201")
def add_connector(
    session: Session,
    name: str,
    url: str,
    board: Annotated[str | None, Doc("Only for runs on this board.")] = None,
    agent: Annotated[str | None, Doc("Only for this agent, for whom it is switched on.")] = None,
    header: Annotated[str | None, Doc("The header that carries the credential, as Authorization.")] = None,
    secret: Annotated[str, Doc("That header's value. It is stored encrypted.")] = "",
    oauth: Annotated[bool, Doc("Authorize it in a browser instead.")] = False,
) -> ConnectorShape:
    """Add a connector and read its tools. Those that do not declare themselves safe start switched off."""
    name, secret = inputs.name(name), inputs.secret(secret)
    if CONNECTORS.get(session.state, name):
        raise Refused(f"there is a connector {name} already", hint=f"mustered connector remove {name}")
    if (board and agent) or (oauth and header) or bool(header) != bool(secret):
        raise Invalid("a connector has one level and one credential", hint="give a header with its value, or OAuth")
    if header and not re.fullmatch(r"[A-Za-z0-9-]+", header):
        raise Invalid("a header's name has only letters, digits and hyphens", hint="its value goes on standard input")
    owner = session.view.agent(agent).id if agent else None
    address = inputs.url(url, gets_secret=bool(secret or oauth))
    connector = Connector(
        name, address, board and session.view.board(board).key, owner, header, oauth, (owner,) if owner else ()
    )
    if not oauth:
        connector = replace(
            connector, tools=tuple(asyncio.run(replace(link_to(session, connector), secret=secret).tools()))
        )
    CONNECTORS.put(session.state, name, connector, secret)
    return _shape(session, connector)


@action(Permission.OPERATOR, "POST /connectors/{name}/authorize")
def authorize_connector(session: Session, name: str) -> Authorization:
    """Start OAuth. Open the URL in a browser that is signed in to Mustered as you."""
    connector = _named(session, name)
    if not connector.oauth:
        raise Refused(f"{connector.name} does not use OAuth")
    if not get_meta(session.state, SERVER_URL):
        raise Refused("the browser has to come back to a server, and none has run here", hint="mustered serve")
    return Authorization(asyncio.run(link_to(session, connector).authorization_url(session.actor.id)))


@action(Permission.OPERATOR, "POST /connectors/{name}/refresh")
def refresh_connector(session: Session, name: str) -> ConnectorShape:
    """Read a connector's tools again. Your choices stay, unless a tool no longer declares itself safe."""
    offered = asyncio.run(link_to(session, _named(session, name)).tools())
    with atomic(session.state):
        connector = _named(session, name)
        chosen = {(tool.name, tool.declared_safe): tool.mode for tool in connector.tools}
        tools = tuple(replace(tool, mode=chosen.get((tool.name, tool.declared_safe), tool.mode)) for tool in offered)
        return _save(session, replace(connector, tools=tools))


@action(Permission.OPERATOR, "PATCH /connectors/{name}")
def update_connector(
    session: Session,
    name: str,
    enable: Annotated[Sequence[str], Doc("Agents to switch it on for.")] = (),
    disable: Annotated[Sequence[str], Doc("Agents to switch it off for.")] = (),
    on: Annotated[Sequence[str], Doc("Tools to switch on.")] = (),
    off: Annotated[Sequence[str], Doc("Tools to switch off.")] = (),
    ask: Annotated[Sequence[str], Doc("Tools whose every call waits for a person.")] = (),
) -> ConnectorShape:
    """Choose who may use a connector, and which of its tools."""
    with atomic(session.state):
        connector = _named(session, name)
        added, dropped = (
            [session.view.agent(h).id for h in inputs.references(handles)] for handles in (enable, disable)
        )
        if connector.agent_id and set(added) - {connector.agent_id}:
            raise Refused(f"{connector.name} is one agent's own")
        modes = {
            tool: mode
            for mode, tools in zip(ToolMode, (on, off, ask), strict=True)
            for tool in inputs.references(tools)
        }
        known = [tool.name for tool in connector.tools]
        for tool in modes.keys() - set(known):
            raise NotFound(f"{connector.name} has no tool “{tool}”", hint=suggest(tool, known))
        agents = tuple(agent for agent in dict.fromkeys((*connector.enabled_for, *added)) if agent not in dropped)
        tools = tuple(replace(tool, mode=modes.get(tool.name, tool.mode)) for tool in connector.tools)
        return _save(session, replace(connector, enabled_for=agents, tools=tools))


@action(Permission.OPERATOR, "DELETE /connectors/{name}")
def remove_connector(session: Session, name: str) -> Done:
    """Remove a connector and its credential."""
    connector = _named(session, name)
    if connector.oauth:
        with suppress(MusteredError):
            asyncio.run(link_to(session, connector).auth.delete_tokens())
    CONNECTORS.delete(session.state, connector.name)
    return Done(f"Removed {connector.name}")


def _named(session: Session, name: str) -> Connector:
    if connector := CONNECTORS.get(session.state, name.lower()):
        return connector
    raise NotFound(f"there is no connector “{name}”", hint=suggest(name, CONNECTORS.all(session.state)))


def _save(session: Session, connector: Connector) -> ConnectorShape:
    CONNECTORS.update(session.state, connector.name, connector)
    return _shape(session, connector)


def _shape(session: Session, c: Connector) -> ConnectorShape:
    handles = {member.id: member.handle for member in session.view.members.values()}
    tools = [ToolShape(tool.name, shorten(tool.description, 200), tool.mode, tool.declared_safe) for tool in c.tools]
    enabled = [handles[agent] for agent in c.enabled_for if agent in handles]
    return ConnectorShape(c.name, c.url, c.board, handles.get(c.agent_id or ""), c.header, c.oauth, enabled, tools)
