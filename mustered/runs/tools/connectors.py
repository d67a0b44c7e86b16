"""Connectors: MCP servers whose tools agents may use."""

import asyncio
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated

from mustered.model.connections import AgentMode, Connector, ConnectorTool, ToolMode
from mustered.model.errors import Invalid, MusteredError, NotFound, Refused, suggest
from mustered.model.frozen import frozen
from mustered.model.members import Member
from mustered.model.names import optional_word
from mustered.registry.action import Doc, action
from mustered.rules.change_descriptions import shorten
from mustered.rules.permissions import Permission
from mustered.store.disk.sqlite import atomic, get_meta
from mustered.store.session import Session
from mustered.store.state.records import CONNECTORS
from mustered.tracker import inputs, shapes
from mustered.tracker.boards import removed_boards
from mustered.tracker.shapes import Done, Page
from mustered.tracker.team.keys import SERVER_URL

if TYPE_CHECKING:
    from mustered.runs.tools.connector_client import Link


@frozen
class ToolShape:
    name: str
    description: str
    mode: ToolMode
    declared_safe: bool
    exceptions: dict[str, ToolMode]
    """The agents that have another mode, by handle."""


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
    """Its own, the organization's, and those of the board that it is working on, where switched on for it.
    Each tool has the mode that holds for this agent."""
    return [
        replace(connector, tools=tuple(replace(tool, mode=tool.mode_for(agent.id)) for tool in connector.tools))
        for connector in CONNECTORS.all(session.state).values()
        if agent.id in connector.enabled_for
        and connector.board in (None, board)
        and connector.agent_id in (None, agent.id)
    ]


def link_to(session: Session, connector: Connector, secret: str | None = None) -> "Link":
    """With its stored secret, unless another is given."""
    from mustered.runs.tools.connector_client import Link  # The MCP client takes most of a second to import.

    url = get_meta(session.state, SERVER_URL) or "http://127.0.0.1:4870"
    secret = CONNECTORS.secret(session.state, connector.name) if secret is None else secret
    return Link(session.workspace, url, connector, secret)


@action(Permission.PERSON, "GET /connectors", command="connector list")
def list_connectors(session: Session) -> Page[ConnectorShape]:
    """List the connectors. Credentials are never shown."""
    removed_boards.catch_up(session)
    return shapes.page(session.view, [_shape(session, found) for found in CONNECTORS.all(session.state).values()])


@action(Permission.PERSON, "GET /connectors/{name}", command="connector show NAME")
def get_connector(session: Session, name: str) -> ConnectorShape:
    """Show a connector with its tools."""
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
    removed_boards.catch_up(session)
    _require_free(session, name)
    if board and agent:
        raise Invalid("a connector has one level", hint="give a board or an agent")
    owner = session.view.agent(agent).id if agent else None
    connector = Connector(
        name, url, board and session.view.board(board).key, owner, header, oauth, (owner,) if owner else ()
    )
    tools = _tools_at(session, connector, secret)
    with atomic(session.state):
        _require_free(session, name)
        CONNECTORS.put(session.state, name, connector := replace(connector, tools=tuple(tools or ())), secret)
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


@action(Permission.OPERATOR, "POST /connectors/{name}/refresh", command="connector refresh NAME")
def refresh_connector(session: Session, name: str) -> ConnectorShape:
    """Read a connector's tools again. Your choices stay, unless a tool no longer declares itself safe."""
    offered = asyncio.run(link_to(session, _named(session, name)).tools())
    with atomic(session.state):
        return _save(session, _offering(_named(session, name), offered))


@action(Permission.OPERATOR, "PATCH /connectors/{name}")
def update_connector(
    session: Session,
    name: str,
    enable: Annotated[Sequence[str], Doc("Agents to switch it on for.")] = (),
    disable: Annotated[Sequence[str], Doc("Agents to switch it off for.")] = (),
    on: Annotated[Sequence[str], Doc("Tools to switch on.")] = (),
    off: Annotated[Sequence[str], Doc("Tools to switch off.")] = (),
    ask: Annotated[Sequence[str], Doc("Tools whose every call waits for a person.")] = (),
    agent: Annotated[str | None, Doc("Makes `on`, `off` and `ask` hold for this agent alone.")] = None,
    url: str | None = None,
    header: Annotated[str | None, Doc('The header that carries the credential, or "none".')] = None,
    secret: Annotated[str, Doc("That header's value. Blank keeps the stored one, which goes to no other host.")] = "",
    oauth: Annotated[bool | None, Doc("Authorize it in a browser instead.")] = None,
) -> ConnectorShape:
    """Choose who may use a connector and which of its tools, or change its URL or its credential."""
    old, secret = _named(session, name), inputs.secret(secret)
    header = (None if oauth else old.header) if header is None else optional_word(header)
    new = replace(old, url=url or old.url, header=header, oauth=old.oauth and not header if oauth is None else oauth)
    is_moved, offered = bool(secret) or new != old, None
    if is_moved:
        if header and old.header and not secret:
            inputs.require_same_host(old.url, inputs.url(new.url, gets_secret=True), "secret")
            secret = CONNECTORS.secret(session.state, old.name) or ""
        offered = _tools_at(session, new, secret)
    with atomic(session.state):
        connector = _named(session, name)
        if is_moved:
            connector = replace(connector, url=new.url, header=new.header, oauth=new.oauth)
            connector = connector if offered is None else _offering(connector, offered)
            CONNECTORS.put(session.state, connector.name, connector, secret)
        connector = _for_agents(session, connector, enable, disable)
        shape = _save(session, _with_modes(session, connector, agent, zip(ToolMode, (on, off, ask), strict=True)))
    if (new.url, new.oauth) != (old.url, old.oauth):
        _forget_tokens(session, old)
    return shape


@action(Permission.OPERATOR, "DELETE /connectors/{name}")
def remove_connector(session: Session, name: str) -> Done:
    """Remove a connector and its credential."""
    connector = _named(session, name)
    _forget_tokens(session, connector)
    CONNECTORS.delete(session.state, connector.name)
    return Done(f"Removed {connector.name}")


def _require_free(session: Session, name: str) -> None:
    if CONNECTORS.get(session.state, name):
        hint = f"choose another name, or change it with: mustered connector edit {name}"
        raise Refused(f"there is a connector {name} already", hint=hint)


def _tools_at(session: Session, connector: Connector, secret: str) -> list[ConnectorTool] | None:
    """Checks its URL and its credential. With OAuth, the tools are read once it has been authorized."""
    if (connector.oauth and connector.header) or bool(connector.header) != bool(secret):
        raise Invalid("a connector has one credential", hint="give a header with its value, or OAuth")
    if connector.header and not re.fullmatch(r"[A-Za-z0-9-]+", connector.header):
        raise Invalid("a header's name has only letters, digits and hyphens", hint="its value goes on standard input")
    inputs.url(connector.url, gets_secret=bool(secret or connector.oauth))
    return None if connector.oauth else asyncio.run(link_to(session, connector, secret).tools())


def _offering(connector: Connector, offered: Iterable[ConnectorTool]) -> Connector:
    """What was chosen for a tool stays, unless it was chosen while the tool declared itself safe and that is over."""
    known = {tool.name: tool for tool in connector.tools}

    def as_chosen(tool: ConnectorTool) -> ConnectorTool:
        old = known.get(tool.name)
        if old is None or (old.declared_safe and not tool.declared_safe):
            return tool
        return replace(tool, mode=old.mode, exceptions=old.exceptions)

    return replace(connector, tools=tuple(map(as_chosen, offered)))


def _for_agents(session: Session, connector: Connector, enable: Sequence[str], disable: Sequence[str]) -> Connector:
    added = [_user_of(session, connector, handle) for handle in inputs.references(enable)]
    dropped = [session.view.agent(handle).id for handle in inputs.references(disable)]
    agents = dict.fromkeys((*connector.enabled_for, *added))
    return replace(connector, enabled_for=tuple(agent for agent in agents if agent not in dropped))


def _with_modes(
    session: Session, connector: Connector, agent: str | None, chosen: Iterable[tuple[ToolMode, Sequence[str]]]
) -> Connector:
    agent_id, tools = agent and _user_of(session, connector, agent), {tool.name: tool for tool in connector.tools}
    for mode, name in ((mode, name) for mode, names in chosen for name in inputs.references(names)):
        if name not in tools:
            raise NotFound(f"{connector.name} has no tool “{name}”", hint=suggest(name, tools))
        tools[name] = _with_mode(tools[name], mode, None if connector.agent_id else agent_id)
    return replace(connector, tools=tuple(tools.values()))


def _with_mode(tool: ConnectorTool, mode: ToolMode, agent_id: str | None) -> ConnectorTool:
    """A choice for every agent takes away what one agent was allowed, but lifts nothing that one was denied."""
    if not agent_id:
        stricter = (own for own in tool.exceptions if own.mode.strictness >= mode.strictness)
        return replace(tool, mode=mode, exceptions=tuple(stricter))
    others = tuple(own for own in tool.exceptions if own.agent_id != agent_id)
    return replace(tool, exceptions=others if mode is tool.mode else (*others, AgentMode(agent_id, mode)))


def _user_of(session: Session, connector: Connector, handle: str) -> str:
    agent = session.view.agent(handle)
    if connector.agent_id not in (None, agent.id):
        raise Refused(f"{connector.name} is one agent's own")
    return agent.id


def _forget_tokens(session: Session, connector: Connector) -> None:
    if connector.oauth:
        with suppress(MusteredError):
            asyncio.run(link_to(session, connector, "").auth.delete_tokens())


def _named(session: Session, name: str) -> Connector:
    if connector := CONNECTORS.get(session.state, name.lower()):
        return connector
    raise NotFound(f"there is no connector “{name}”", hint=suggest(name, CONNECTORS.all(session.state)))


def _save(session: Session, connector: Connector) -> ConnectorShape:
    CONNECTORS.update(session.state, connector.name, connector)
    return _shape(session, connector)


def _shape(session: Session, c: Connector) -> ConnectorShape:
    handles = {member.id: member.handle for member in session.view.members.values()}
    tools = [
        ToolShape(
            *(tool.name, shorten(tool.description, 200), tool.mode, tool.declared_safe),
            {handles[own.agent_id]: own.mode for own in tool.exceptions if own.agent_id in handles},
        )
        for tool in c.tools
    ]
    enabled = [handles[agent] for agent in c.enabled_for if agent in handles]
    return ConnectorShape(c.name, c.url, c.board, handles.get(c.agent_id or ""), c.header, c.oauth, enabled, tools)
