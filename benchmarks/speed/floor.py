"""The least that an MCP read can cost: the same SDK and HTTP server, with answers that are ready. It prints its URL."""

import gc
import json
import socket
import sys
from pathlib import Path

import click
import uvicorn
from mcp import types
from mcp.server import Server

from benchmarks.speed.boards import RARE_WORD
from benchmarks.speed.load import do


def main(folder):
    questions = {"list_items": {}, "get_item": {"ref": "WEB-5"}, "search": {"query": RARE_WORD}}
    answers = {tool: do(folder, tool, **arguments) for tool, arguments in questions.items()}
    results = {
        tool: types.CallToolResult(content=[types.TextContent(text=json.dumps(answer))], structured_content=answer)
        for tool, answer in answers.items()
    }

    async def call_tool(_context, params):
        return results[params.name]

    server = Server("floor", on_call_tool=call_tool, get_tool_input_schema=lambda _: None)
    app = server.streamable_http_app(stateless_http=True, json_response=True)
    listener = socket.create_server(("127.0.0.1", 0))
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    click.echo(f"http://127.0.0.1:{listener.getsockname()[1]}")
    gc.freeze()
    uvicorn.Server(uvicorn.Config(app, http="h11", loop="asyncio", log_level="warning")).run([listener])


main(Path(sys.argv[1]))
