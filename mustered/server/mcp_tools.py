"""MCP: an agent's toolbox, over HTTP or standard input and output."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, Protocol

from mcp import MCPError, types
from mcp.server import Server, ServerRequestContext
from mcp.server.stdio import stdio_server

from mustered import __version__, features
from mustered.model.errors import MusteredError, NotFound
from mustered.server.disconnects import Waits

_INSTRUCTIONS = (
    "Mustered is your team's project board. As an agent with no briefing yet, call wait_for_work and follow the one "
    "it returns. Items have references like WEB-12."
)


class Tools(Protocol):
    """A toolbox here, or the way to a server's."""

    async def list(self) -> list[types.Tool]: ...

    async def call(self, name: str, arguments: Mapping[str, Any]) -> types.CallToolResult: ...


def mcp_server(toolbox_for: Callable[[ServerRequestContext[Any]], Tools]) -> Server[Any]:
    waits = Waits()

    async def list_tools(context: ServerRequestContext[Any], _params: object) -> types.ListToolsResult:
        with _explained():
            return types.ListToolsResult(tools=await toolbox_for(context).list())

    async def call_tool(
        context: ServerRequestContext[Any], params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        call = toolbox_for(context).call(params.name, params.arguments or {})
        action = features.catalog().get(params.name)
        is_read = action and action.method == "GET" and not action.waits
        with _explained():
            return await (call if is_read else waits.while_wanted(context, call))

    server = Server(
        "mustered",
        version=__version__,
        instructions=_INSTRUCTIONS,
        on_list_tools=list_tools,
        on_call_tool=call_tool,
        # Nothing here is routed by `Mcp-Param` headers, and to check them the SDK would list the tools at each call.
        get_tool_input_schema=lambda _: None,
    )
    server.add_notification_handler("notifications/cancelled", types.CancelledNotificationParams, waits.cancel)
    return server


@contextmanager
def _explained() -> Iterator[None]:
    """A tool's own refusal is its result. What fails before any tool runs is an error of the protocol."""
    try:
        yield
    except MusteredError as error:
        code = types.INVALID_PARAMS if isinstance(error, NotFound) else types.INTERNAL_ERROR
        raise MCPError(code, error.message + (f" ({error.hint})" if error.hint else ""), error.to_json()) from None


async def serve_stdio(toolbox: Tools) -> None:
    server = mcp_server(lambda _: toolbox)
    async with stdio_server() as (incoming, outgoing):
        await server.run(incoming, outgoing, server.create_initialization_options())
