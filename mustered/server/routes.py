"""One organization's routes. Flask answers pages. REST, MCP and events are async, so a wait holds no thread."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, nullcontext, suppress
from functools import lru_cache, partial
from typing import Any
from urllib.parse import urlsplit

from a2wsgi import WSGIMiddleware
from mcp.server import ServerRequestContext
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse
from starlette.routing import Mount, Route, WebSocketRoute
from starlette.types import ASGIApp, Receive, Scope, Send

from mustered.code.previews.origins import Origins
from mustered.daemon import logs
from mustered.daemon.watcher import happens
from mustered.model.errors import MusteredError
from mustered.runs.tools.toolbox import Toolbox
from mustered.server import error_replies, health, worker_sockets
from mustered.server.access import Gate
from mustered.server.action_threads import Lane
from mustered.server.flask_app import flask_app
from mustered.server.large_replies import Spooled
from mustered.server.live import Live
from mustered.server.mcp_tools import mcp_server
from mustered.server.metrics import Metrics
from mustered.server.organizations import Organizations, Served
from mustered.server.previews import Previews
from mustered.server.request_log import Observed, name_flasks_route
from mustered.server.rest import Rest
from mustered.store.session import Caller, Session
from mustered.store.workspace import Workspace
from mustered.workers import worker_socket

_KEEP_ALIVE_SECONDS = 20
_THREADS = 32
_PAGE_TURN_SECONDS = 0.25


class Routes:
    def __init__(self, served: Served, organizations: Organizations, origins: Origins | None) -> None:
        """Without `origins`, it runs no previews."""

        def key_holders_toolbox(context: ServerRequestContext[Any]) -> Toolbox:
            assert context.request
            wants_text = context.request.query_params.get("results") == "text"
            return live.toolbox(context.request.state.caller, wants_text=wants_text)

        gate, live, self._served = served.gate, served.live, served
        metrics = Metrics(gate, live.watcher)
        is_first = not urlsplit(gate.url).path
        if is_first:  # All organizations share the process, so only the first describes it.
            metrics.describe_process()
        live.performer.on_write = metrics.writes.observe
        self._mcp = StreamableHTTPSessionManager(mcp_server(key_holders_toolbox), stateless=True, json_response=True)
        pages = flask_app(gate, live.watcher, organizations)
        self.previews = Previews(gate, live, origins) if origins and not gate.workspace.is_read_only else None
        if self.previews:
            pages.register_blueprint(self.previews.blueprint())
        pages.url_map.merge_slashes = False  # That redirect would name the host that a proxy asked for.
        pages.before_request(name_flasks_route)
        flask = WSGIMiddleware(pages, workers=_THREADS)  # type: ignore[arg-type]
        routes = Starlette(
            routes=[
                Route("/healthz", partial(health.respond, organizations.lives if is_first else lambda: [live])),
                Route("/metrics", metrics.respond),
                Route("/mcp", _KeysOnly(gate, live.performer.door, self._mcp.handle_request)),
                WebSocketRoute(worker_socket.PATH, partial(worker_sockets.connect, live.pool)),
                Route("/events", partial(_events, gate, live)),
                Mount("/", Spooled(_InTurn(flask))),  # type: ignore[arg-type]
            ],
            exception_handlers={MusteredError: lambda request, error: error_replies.response(error, request.headers)},
        )
        self.app = Observed(Rest(gate, live, routes), metrics, served.name)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        with logs.about(organization=self._served.name):
            async with self._served.live, self._mcp.run(), self.previews.running() if self.previews else nullcontext():
                yield


def _still_a_member(gate: Gate, caller: Caller) -> Caller:
    _require_member(gate.workspace, caller, gate.workspace.head())
    return caller


@lru_cache(maxsize=1000)
def _require_member(workspace: Workspace, caller: Caller, _head: str) -> None:
    Session.run(workspace, caller, lambda session: session.actor)


class _KeysOnly:
    def __init__(self, gate: Gate, door: Lane, app: ASGIApp) -> None:
        self.gate = gate
        self.door = door
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope)
        request.state.caller = await self.door.read(
            lambda: _still_a_member(self.gate, self.gate.key_holder(request.headers))
        )
        await self.app(scope, receive, send)


class _InTurn:
    """For pages. Anything else that Flask answers may wait for the network."""

    def __init__(self, app: ASGIApp) -> None:
        self.app = app
        self._lane = Lane(_PAGE_TURN_SECONDS)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        is_page = scope.get("method") == "GET" and not scope["path"].startswith(f"{scope['root_path']}/static/")
        async with self._lane.turn() if is_page else nullcontext():
            await self.app(scope, receive, send)


async def _events(gate: Gate, live: Live, request: Request) -> Response:
    """Says only that something changed. The page then fetches itself, as whoever it is signed in as."""

    def check() -> None:
        _still_a_member(gate, gate.caller(request.method, request.headers))

    await live.performer.door.read(check)

    async def stream() -> AsyncIterator[str]:
        # Someone who was removed hears of that one change, so that their page leaves the board. After any other
        # refusal, such as a full disk's, the browser connects again.
        with suppress(MusteredError):
            while not live.closing:
                changed = live.changed
                yield "retry: 1000\ndata: changed\n\n"
                await live.performer.door.read(check)
                while not await happens(changed, _KEEP_ALIVE_SECONDS):
                    yield ": still here\n\n"
                await live.turn_to_refresh()

    return StreamingResponse(stream(), media_type="text/event-stream", headers={"X-Accel-Buffering": "no"})
