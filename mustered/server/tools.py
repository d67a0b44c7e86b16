"""MCP: the actions that agents need, as tools."""

import json
from collections.abc import Awaitable, Callable, Mapping
from itertools import accumulate
from typing import Any

from mcp import types
from mcp.server import Server, ServerRequestContext
from mcp.server.stdio import stdio_server

from mustered import __version__
from mustered.actions import schema
from mustered.actions.registry import Action, Json
from mustered.model.errors import MusteredError, NotFound, suggest
from mustered.server import catalog

Perform = Callable[[ServerRequestContext[Any], Action, Mapping[str, Any]], Awaitable[Json]]

_COMMENT_CHARS = 20_000
_INSTRUCTIONS = (
    "Mustered is your team's project board. As an agent, call wait_for_work and follow the briefing it returns. "
    "Items have references like WEB-12."
)


def tool_of(action: Action) -> types.Tool:
    names = [parameter.name for parameter in action.parameters if schema.doc_of(parameter).tool]
    hints = types.ToolAnnotations(read_only_hint=True) if action.method == "GET" else None
    arguments = schema.object_schema(action, names)
    for parameter in action.parameters:
        shorter = schema.doc_of(parameter).in_tool
        if shorter is not None and parameter.name in names:
            plain = {
                key: value for key, value in arguments["properties"][parameter.name].items() if key != "description"
            }
            arguments["properties"][parameter.name] = plain | ({"description": shorter} if shorter else {})
    return types.Tool(name=action.name, description=action.doc, input_schema=arguments, annotations=hints)


def mcp_server(perform: Perform) -> Server[Any]:
    actions = {action.name: action for action in catalog.everything() if action.tool}
    tools = [tool_of(action) for action in actions.values()]

    async def list_tools(_context: object, _params: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=tools)

    async def call_tool(
        context: ServerRequestContext[Any], params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        try:
            if params.name not in actions:
                raise NotFound(f"there is no tool “{params.name}”", hint=suggest(params.name, actions))
            action = actions[params.name]
            return _result(
                _bounded(action, await perform(context, action, schema.checked(action, params.arguments or {})))
            )
        except MusteredError as error:
            return _result(error.to_json(), is_error=True)

    return Server(
        "mustered", version=__version__, instructions=_INSTRUCTIONS, on_list_tools=list_tools, on_call_tool=call_tool
    )


async def serve_stdio(perform: Perform) -> None:
    server = mcp_server(perform)
    async with stdio_server() as (incoming, outgoing):
        await server.run(incoming, outgoing, server.create_initialization_options())


def _bounded(action: Action, result: Json) -> Json:
    """An agent pays for every reply. A write does not echo the texts, and an item holds only its newest comments."""
    if "comments" not in result:
        return result
    if action.method != "GET":
        return {key: value for key, value in result.items() if key not in ("description", "comments")}
    sizes = accumulate(len(comment["body"]) for comment in reversed(result["comments"]))
    return result | {"comments": result["comments"][-max(sum(size <= _COMMENT_CHARS for size in sizes), 1) :]}


def _result(value: Json, *, is_error: bool = False) -> types.CallToolResult:
    text = json.dumps(value, ensure_ascii=False, separators=(",", ":"))
    return types.CallToolResult(content=[types.TextContent(text=text)], structured_content=value, is_error=is_error)
