"""MCP: an agent's toolbox, over HTTP or standard input and output."""

from collections.abc import Callable
from typing import Any

from mcp import types
from mcp.server import Server, ServerRequestContext
from mcp.server.stdio import stdio_server

from mustered import __version__
from mustered.agents.tools import Toolbox

_INSTRUCTIONS = (
    "Mustered is your team's project board. As an agent with no briefing yet, call wait_for_work and follow the one "
    "it returns. Items have references like WEB-12."
)


def mcp_server(toolbox_for: Callable[[ServerRequestContext[Any]], Toolbox]) -> Server[Any]:
    async def list_tools(context: ServerRequestContext[Any], _params: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=await toolbox_for(context).list())

    async def call_tool(
        context: ServerRequestContext[Any], params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        return await toolbox_for(context).call(params.name, params.arguments or {})

    return Server(
        "mustered", version=__version__, instructions=_INSTRUCTIONS, on_list_tools=list_tools, on_call_tool=call_tool
    )


async def serve_stdio(toolbox: Toolbox) -> None:
    server = mcp_server(lambda _: toolbox)
    async with stdio_server() as (incoming, outgoing):
        await server.run(incoming, outgoing, server.create_initialization_options())
