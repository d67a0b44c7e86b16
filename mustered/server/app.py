"""One port for everything. Flask answers pages and REST; whatever waits is an async route, so it holds no thread."""

import asyncio
from collections.abc import AsyncIterator, Container, Mapping
from contextlib import asynccontextmanager, suppress
from functools import partial
from typing import TYPE_CHECKING, Any
from urllib.parse import parse_qs, urlsplit

from a2wsgi import WSGIMiddleware
from mcp.server import ServerRequestContext
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import JSONResponse, Response, StreamingResponse
from starlette.routing import Mount, Route, WebSocketRoute
from starlette.types import ASGIApp, Receive, Scope, Send

from mustered.actions import catalog
from mustered.actions.registry import Action
from mustered.agents.tools import Toolbox
from mustered.daemon import logs
from mustered.model.errors import Forbidden, MusteredError, NotFound, Unauthenticated
from mustered.server import rest, workers
from mustered.server.access import MAX_BODY_BYTES, Gate, TooLarge, status_of
from mustered.server.live import Live, happens
from mustered.server.metrics import Metrics
from mustered.server.observing import Observed, note_rule
from mustered.server.site import flask_app
from mustered.server.tools import mcp_server
from mustered.store.session import Caller, Session
from mustered.workers import line

if TYPE_CHECKING:
    from mustered.server.organizations import Organizations

_KEEP_ALIVE_SECONDS = 20
_THREADS = 32


class Site:
    """One organization's routes."""

    def __init__(self, gate: Gate, live: Live, organizations: "Organizations", name: str) -> None:
        def key_holders_toolbox(context: ServerRequestContext[Any]) -> Toolbox:
            assert context.request
            return live.toolbox(context.request.state.caller)

        self.gate = gate
        self.live = live
        self.name = name
        metrics = Metrics(gate, live.watcher, with_process=not urlsplit(gate.url).path)
        live.on_write = metrics.writes.observe
        self._mcp = StreamableHTTPSessionManager(mcp_server(key_holders_toolbox), stateless=True, json_response=True)
        waiting = [action for action in catalog.everything() if action.waits]
        pages = flask_app(gate, live.watcher, organizations)
        pages.url_map.merge_slashes = False  # That redirect would name the host that a proxy asked for.
        pages.before_request(note_rule)
        flask = WSGIMiddleware(pages, workers=_THREADS)  # type: ignore[arg-type]
        routes = Starlette(
            routes=[
                Route("/healthz", lambda _: JSONResponse({"status": "ok"})),
                Route("/metrics", metrics.respond),
                Route("/mcp", _KeysOnly(gate, self._mcp.handle_request)),
                WebSocketRoute(line.PATH, partial(workers.connect, live.crew)),
                Route("/events", partial(_events, gate, live)),
                *(Route(f"/api{a.path}", partial(_long_poll, gate, live, a), methods=[a.method]) for a in waiting),
                Mount("/", flask),  # type: ignore[arg-type]
            ],
            exception_handlers={MusteredError: lambda _, error: _refusal(error)},
        )
        self.app = Observed(routes, metrics, name)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        with logs.about(organization=self.name):
            async with self.live, self._mcp.run():
                yield


def application(organizations: "Organizations", public_url: str, hosts: Container[str] | None) -> Starlette:
    guard = Middleware(_SameSite, hosts=hosts, public_url=public_url)
    # Even this route misses a path with a line break in it.
    unmatched = {404: lambda *_: _refusal(NotFound("there is nothing at this address"))}
    routes = [Mount("", organizations)]
    return Starlette(routes=routes, middleware=[guard], exception_handlers=unmatched, lifespan=organizations.lifespan)


def _refusal(error: MusteredError) -> Response:
    status = status_of(error)
    return JSONResponse(error.to_json(), status, headers={"WWW-Authenticate": "Bearer"} if status == 401 else None)


def _still_a_member(gate: Gate, caller: Caller) -> Caller:
    Session.run(gate.workspace, caller, lambda session: session.actor)
    return caller


class _SameSite:
    """Turns away other sites' pages, also those that point a name of their own at this machine."""

    def __init__(self, app: ASGIApp, hosts: Container[str] | None, public_url: str) -> None:
        self.app = app
        self.hosts = hosts
        self.public_url = public_url

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refusal = self._check(Request(scope).headers) if scope["type"] == "http" else None
        await (_refusal(refusal) if refusal else self.app)(scope, receive, send)

    def _check(self, headers: Mapping[str, str]) -> Forbidden | None:
        host, origin = headers.get("host", ""), headers.get("origin")
        try:
            name, scheme = urlsplit(f"//{host}").hostname, urlsplit(origin or "").scheme
        except ValueError:
            name = scheme = None
        if self.hosts and name not in self.hosts:
            return Forbidden(
                f"this server does not answer to the host “{host}”",
                hint="use its address, or serve with that name in --public-url",
            )
        # Behind TLS, a page at the public name but on plain HTTP is anyone's who sits on the network.
        own = self.public_url if host == urlsplit(self.public_url).netloc else f"{scheme}://{host}"
        is_foreign = origin and origin not in (own, self.public_url)
        return Forbidden("requests from other sites are refused") if is_foreign else None


class _KeysOnly:
    def __init__(self, gate: Gate, app: ASGIApp) -> None:
        self.gate = gate
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope)
        caller = await asyncio.to_thread(lambda: _still_a_member(self.gate, self.gate.key_holder(request.headers)))
        request.state.caller = caller
        await self.app(scope, receive, send)


async def _long_poll(gate: Gate, live: Live, action: Action, request: Request) -> Response:
    caller = await asyncio.to_thread(gate.caller, request.method, request.headers)
    body = b""
    async for chunk in request.stream():
        if len(body := body + chunk) > MAX_BODY_BYTES:
            raise TooLarge
    arguments = rest.arguments(action, parse_qs(request.url.query), body, request.path_params)
    work = asyncio.ensure_future(live.perform(action, caller, arguments))
    gone = asyncio.ensure_future(request.receive())
    await asyncio.wait((work, gone), return_when=asyncio.FIRST_COMPLETED)
    gone.cancel()
    # A client that has hung up must not lease a run.
    return Response(status_code=499) if work.cancel() else JSONResponse(work.result())


async def _events(gate: Gate, live: Live, request: Request) -> Response:
    """Says only that something changed. The page then fetches itself, as whoever it is signed in as."""

    def check() -> None:
        _still_a_member(gate, gate.caller(request.method, request.headers))

    await asyncio.to_thread(check)

    async def stream() -> AsyncIterator[str]:
        # Someone who was removed hears of that one change, so that their page leaves the board.
        with suppress(Unauthenticated):
            while not live.closing:
                changed = live.changed
                yield "retry: 1000\ndata: changed\n\n"
                await asyncio.to_thread(check)
                while not await happens(changed, _KEEP_ALIVE_SECONDS):
                    yield ": still here\n\n"
                await live.turn_to_refresh()

    return StreamingResponse(
        stream(), media_type="text/event-stream", headers={"Cache-Control": "no-store", "X-Accel-Buffering": "no"}
    )
