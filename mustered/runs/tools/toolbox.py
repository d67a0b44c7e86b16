"""An agent's tools, for MCP and the builtin loop alike: the board's, from the registry, and its connectors'."""

import asyncio
import hashlib
import json
import re
import time
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from typing import Any, TypeVar

from mcp import types

from mustered.model.connections import Connector, ConnectorTool, ToolMode
from mustered.model.errors import Forbidden, Invalid, MusteredError, NotFound, Refused, suggest
from mustered.model.frozen import frozen
from mustered.model.names import new_id
from mustered.model.runs import NO_RUN_HINT, Run
from mustered.model.times import instant
from mustered.registry import schemas
from mustered.registry.action import Action, Json, check_text, doc_of
from mustered.registry.catalog import Catalog
from mustered.runs import conflict_advice, pulled_runs, queue, steering, wait_time
from mustered.runs.tools import connectors, read_texts, tool_arguments, tool_lists, tool_results
from mustered.runs.tools.connector_client import Link
from mustered.store.disk.sqlite import atomic
from mustered.store.session import Caller, Session
from mustered.store.state import approvals, chat_threads, runs
from mustered.store.state.approvals import Approval, Decision
from mustered.store.state.notices import NoticeKind
from mustered.store.state.secret_mask import Mask
from mustered.store.workspace import Workspace
from mustered.tracker.team import alerts

T = TypeVar("T")
Perform = Callable[[Action, Caller, Mapping[str, Any]], Awaitable[Json]]

_NAME_CHARS = 64
_POLL_SECONDS = 0.2
_IN_RUN = "in_run"
"""The argument that every tool has for a client whose agent has several slots."""


class NoSuchTool(NotFound):
    """MCP counts this as an error of the protocol, not as a tool's result."""


@frozen
class Toolbox:
    catalog: Catalog
    perform: Perform
    workspace: Workspace
    caller: Caller
    patience: float | None = None
    """How long a call waits for a person before it says to call again. MCP clients give up after a minute."""
    wants_text: bool = False
    """Its results go straight to a model."""

    async def list(self) -> list[types.Tool]:
        """A client that pulls work may ask only once, so only a run's own token gets the list for that run."""
        in_a_run = self.caller.run_id is not None
        extra = (await self.perform(self.catalog["list_run_tools"], self.caller, {}))["tools"]
        board = [
            tool
            for name, (action, tool) in _board_tools(self.catalog).items()
            if name in extra or (action.tool and not (in_a_run and action.waits))
        ]
        if in_a_run and (work := await self._in_session(tool_lists.work_of)):
            board = tool_lists.shortened(board, work)
        elif "list_review_threads" not in extra:
            board = tool_lists.without_threads(board)
        offered = await self._in_session(_offered)
        tools = board + [
            types.Tool(name=name, description=tool.description, input_schema=tool.schema)
            for name, (_, tool) in offered.items()
        ]
        if in_a_run or await self._in_session(lambda session: runs.parallel(session.state, session.actor.id)) == 1:
            return tools
        return [tool if tool.name == pulled_runs.wait_for_work.__name__ else _naming_its_run(tool) for tool in tools]

    async def call(self, name: str, arguments: Mapping[str, Any]) -> types.CallToolResult:
        """What was written for the caller's run meanwhile comes with the result, unless that hands out a briefing."""
        result = await self._call(name, arguments)
        if _IN_RUN in arguments or name == pulled_runs.wait_for_work.__name__:
            return result
        with suppress(MusteredError):  # The call is done, and the words come with the next.
            if text := await self._in_session(steering.for_a_result):
                result.content.append(types.TextContent(text=text))
                if isinstance(result.structured_content, dict):  # Some clients show the model only that.
                    result.structured_content[steering.KEY] = text
        return result

    async def _call(self, name: str, arguments: Mapping[str, Any]) -> types.CallToolResult:
        try:
            if name in (tool_lists.USE_TOOL, tool_lists.TOOL_HELP):
                return await self._reach(name, arguments)
            if _IN_RUN in arguments:
                rest = {key: value for key, value in arguments.items() if key != _IN_RUN}
                return await (await self._in_run(name, arguments[_IN_RUN])).call(name, rest)
            if name in _board_tools(self.catalog):
                action = _board_tools(self.catalog)[name][0]
                result = await self._call_board(action, tool_arguments.meant(action, arguments))
                result = tool_results.bounded(action, result)
                if action.offered and (advice := await self._in_session(_advice)):
                    result = result | {"advice": advice}
                return (
                    tool_results.as_text(action, result)
                    if await self._is_for_a_model()
                    else tool_results.as_json(result)
                )
            return await self._call_connector(name, arguments)
        except NoSuchTool:
            raise
        except MusteredError as error:
            return tool_results.as_json(error.to_json(), is_error=True)

    async def _reach(self, way: str, arguments: Mapping[str, Any]) -> types.CallToolResult:
        """A tool that the run's list leaves out. A model has not seen its arguments, so a wrong one shows them."""
        name = tool_lists.named_in(arguments)
        if name not in (tools := _board_tools(self.catalog)):
            raise NotFound(f"{way} has no tool “{name}”", hint=suggest(name, tools))
        action, usage = tools[name][0], tool_lists.usage(tools[name][1])
        if way == tool_lists.TOOL_HELP:
            return types.CallToolResult(content=[types.TextContent(text=usage)])
        try:
            given = tool_lists.arguments_in(arguments)
            tool_arguments.meant(action, {key: value for key, value in given.items() if key != _IN_RUN})
        except Invalid as error:
            raise Invalid(error.message, hint=usage) from None
        return await self._call(name, given)

    async def _is_for_a_model(self) -> bool:
        return self.wants_text or (bool(self.caller.run_id) and await self._in_session(tool_results.is_for_a_model))

    async def _in_run(self, tool: str, run_id: object) -> "Toolbox":
        if self.caller.run_id or tool_arguments.is_filler(run_id) or tool == pulled_runs.wait_for_work.__name__:
            return self
        check_text({_IN_RUN: run_id})
        return replace(self, caller=await self._in_session(partial(pulled_runs.acting_in, run_id=str(run_id))))

    async def _call_board(self, action: Action, arguments: Mapping[str, Any]) -> Json:
        if not read_texts.replaces_a_text(action, arguments):
            result = await self.perform(action, self.caller, arguments)
            if action.waits and result["run"]:  # Its briefing is later than anything read before.
                read_texts.forget(self.workspace, self.caller)
            read_texts.note(self.workspace, self.caller, read_texts.shown_by(action, result))
            return result
        replacement = await self._in_session(partial(read_texts.replacement, action=action, arguments=arguments))
        try:
            result = await self.perform(action, self.caller, {**replacement.bases, **arguments})
        except MusteredError as error:
            if error.details.pop("texts", None):  # The message has the lines that clash, at a fraction of the tokens.
                error.hint = f"call {read_texts.READ_AGAIN[action.name]}, and make your change to what it gives"
            raise
        read_texts.note(self.workspace, self.caller, replacement.written)
        return result

    async def _call_connector(self, name: str, arguments: Mapping[str, Any]) -> types.CallToolResult:
        if found := (await self._in_session(_offered)).get(name):
            arguments = tool_arguments.decoded(found[1].schema, arguments)
        check_text({"an argument": json.dumps(arguments, ensure_ascii=False)})
        link, tool = await self._cleared(name, arguments)
        result, tokens = await link.call(tool, arguments), await link.tokens()
        mask = await self._in_session(lambda session: Mask(session.state, tokens))
        return types.CallToolResult.model_validate(
            mask.within(result.model_dump(mode="json", by_alias=True, exclude_none=True))
        )

    async def _cleared(self, name: str, arguments: Mapping[str, Any]) -> tuple[Link, str]:
        deadline = time.monotonic() + (self.patience or float("inf"))
        look = partial(_clear, catalog=self.catalog, name=name, arguments=arguments)
        if not isinstance(found := await self._in_session(look), Run):
            return found
        run_id = found.id
        await self._in_session(lambda session: wait_time.begin(session, run_id, self.patience))
        try:
            while time.monotonic() < deadline:
                await asyncio.sleep(_POLL_SECONDS)
                if not isinstance(found := await self._in_session(look), Run):
                    return found
        finally:
            await asyncio.shield(self._in_session(lambda session: wait_time.end(session, run_id)))
        hint = "call it again with the same arguments to keep waiting"
        raise Refused(f"{name} has not been called yet: it waits for a person to allow it", hint=hint)

    async def _in_session(self, look: Callable[[Session], T]) -> T:
        return await asyncio.to_thread(Session.run, self.workspace, self.caller, look)


@cache
def _board_tools(catalog: Catalog) -> dict[str, tuple[Action, types.Tool]]:
    return {action.name: (action, _tool_of(action)) for action in catalog if action.is_tool}


def _tool_of(action: Action) -> types.Tool:
    docs = {parameter.name: doc_of(parameter) for parameter in action.parameters}
    arguments = schemas.object_schema(action, [name for name, doc in docs.items() if doc.tool])
    for name, about in arguments["properties"].items():
        if (shorter := docs[name].in_tool) is not None:
            plain = {key: value for key, value in about.items() if key != "description"}
            arguments["properties"][name] = plain | ({"description": shorter} if shorter else {})
    hints = types.ToolAnnotations(read_only_hint=True) if action.method == "GET" else None
    return types.Tool(name=action.name, description=action.doc, input_schema=arguments, annotations=hints)


def _naming_its_run(tool: types.Tool) -> types.Tool:
    properties = tool.input_schema.get("properties", {}) | {
        _IN_RUN: {"type": "string", "description": "Your run's id."}
    }
    return tool.model_copy(update={"input_schema": tool.input_schema | {"properties": properties}})


def _advice(session: Session) -> str | None:
    """It comes with the tools for a run's folder and repository, where the agent's mind is on its code."""
    with suppress(MusteredError):  # The call is done, even if the run has been stopped since.
        return conflict_advice.for_run(session, session.current_run)
    return None


def _offered(session: Session) -> dict[str, tuple[Connector, ConnectorTool]]:
    """Between runs, a client that pulls work sees the tools, but cannot call them."""
    run = session.current_run
    item = queue.item_of(session, run) if run else None
    usable = connectors.usable(session, session.actor, item.board if item else None) if session.actor.is_agent else []
    return {_name(c, tool): (c, tool) for c in usable for tool in c.tools if tool.mode is not ToolMode.OFF}


def _name(connector: Connector, tool: ConnectorTool) -> str:
    """Model providers take only short names of letters, digits, _ and -."""
    name = f"{connector.name}__{tool.name}"
    if re.fullmatch(rf"[A-Za-z0-9_-]{{1,{_NAME_CHARS}}}", name):
        return name
    return f"{re.sub(r'[^A-Za-z0-9_-]', '_', name)[: _NAME_CHARS - 7]}_{hashlib.sha256(name.encode()).hexdigest()[:6]}"


def _clear(session: Session, catalog: Catalog, name: str, arguments: Mapping[str, Any]) -> tuple[Link, str] | Run:
    """The way to a connector's tool, or else the run whose call waits for a person."""
    offered, run = _offered(session), session.current_run
    if name not in offered:
        raise NoSuchTool(f"there is no tool “{name}”", hint=suggest(name, [*_board_tools(catalog), *offered]))
    if run is None:
        raise Refused("connectors can be used only during a run", hint=NO_RUN_HINT)
    connector, tool = offered[name]
    if tool.mode is ToolMode.ASK and not _is_allowed(
        session, run, name, json.dumps(arguments, sort_keys=True, ensure_ascii=False)
    ):
        return run
    return connectors.link_to(session, connector), tool.name


def _is_allowed(session: Session, run: Run, name: str, arguments: str) -> bool:
    """An approval is for one call, with exactly these arguments."""
    db = session.state
    with atomic(db):
        same = (a for a in approvals.of_run(db, run.id) if (a.tool, a.arguments) == (name, arguments))
        approval = next((approval for approval in same if approval.decision is not Decision.USED), None)
        if approval is None:
            approval = Approval(new_id(), run.id, name, arguments, instant(session.now))
            approvals.save(db, approval)
            text = (
                f"{run.agent} asks to call {name} for {run.subject}, in the run {run.id}, and waits for your decision."
            )
            alerts.alert(
                session,
                queue.people_for(session, run),
                text,
                once=approval.id,
                item_id=run.item_id,
                page="/inbox",
                kind=NoticeKind.APPROVAL,
                personal=chat_threads.is_private(run),
            )
        elif approval.decision is Decision.ALLOWED:
            approvals.save(db, replace(approval, decision=Decision.USED))
    if approval.decision is Decision.DENIED:
        raise Forbidden(
            f"{approval.decided_by} denied this call to {name}", hint="do not try it another way; say so in a comment"
        )
    return approval.decision is Decision.ALLOWED
