"""One port for everything: the ASGI application that runs each organization and hands it its requests."""

import asyncio
from collections.abc import AsyncIterator, Container, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from contextvars import Context
from pathlib import Path

from starlette.applications import Starlette
from starlette.datastructures import Headers
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Mount
from starlette.types import Receive, Scope, Send

from mustered.code.previews.origins import Origins
from mustered.model.errors import NotFound
from mustered.runs.start import Addresses
from mustered.server import cross_site, error_replies
from mustered.server.access import bearer
from mustered.server.organizations import Organizations, Served
from mustered.server.preview_hosts import PreviewHosts
from mustered.server.previews import Previews
from mustered.server.routes import Routes
from mustered.store.workspace import Workspace

_THREADS = 64


class App:
    def __init__(
        self,
        workspaces: Sequence[Workspace],
        addresses: Addresses,
        folder: Path | None = None,
        only_run: str | None = None,
        hosts: Container[str] | None = None,
        preview_domain: str | None = None,
    ) -> None:
        origins = Origins.of(addresses.public, preview_domain)
        self._origins = None if only_run else origins
        self.organizations = Organizations(workspaces, addresses, folder, only_run, self._add)
        self._routes = {each.prefix: self._routes_of(each) for each in self.organizations.served}
        self._running: list[asyncio.Task[None]] = []
        self._stopping = asyncio.Event()
        self.asgi = Starlette(
            routes=[Mount("", self._hand_on)],
            middleware=[Middleware(PreviewHosts, origins, self._previews), *cross_site.around(addresses.public, hosts)],
            exception_handlers={404: _unmatched},
            lifespan=self._lifespan,
        )

    async def close(self) -> None:
        await asyncio.gather(*(live.close() for live in self.organizations.lives()))

    @asynccontextmanager
    async def _lifespan(self, _app: object) -> AsyncIterator[None]:
        self._loop = asyncio.get_running_loop()
        # An action may wait for the network, and the default pool has only a few threads.
        self._loop.set_default_executor(ThreadPoolExecutor(_THREADS))
        for routes in list(self._routes.values()):
            await self._start(routes)
        try:
            yield
        finally:
            self._stopping.set()
            await asyncio.gather(*self._running)

    async def _hand_on(self, scope: Scope, receive: Receive, send: Send) -> None:
        prefix = "/".join(scope["path"].split("/")[:3])
        routes = self._routes.get(prefix)
        if routes is None:
            headers, prefix = Headers(scope=scope), ""
            by_key = len(self._routes) > 1 and bearer(headers)
            keys_own = await asyncio.to_thread(self.organizations.of_key, headers) if by_key else None
            routes = self._routes[keys_own.prefix if keys_own else ""]
        path = scope["path"] + "/" * (scope["path"] == prefix)
        await routes.app({**scope, "root_path": prefix, "path": path}, receive, send)

    def _routes_of(self, served: Served) -> Routes:
        return Routes(served, self.organizations, self._origins)

    def _previews(self) -> list[Previews]:
        return [routes.previews for routes in list(self._routes.values()) if routes.previews]

    def _add(self, served: Served) -> None:
        routes = self._routes_of(served)
        # In a context of its own, or its daemon's log would name the request that made it.
        Context().run(asyncio.run_coroutine_threadsafe, self._start(routes), self._loop).result()
        self._routes[served.prefix] = routes

    async def _start(self, routes: Routes) -> None:
        ready = asyncio.Event()

        async def run() -> None:
            async with routes.running():
                ready.set()
                await self._stopping.wait()

        self._running.append(task := asyncio.create_task(run()))
        await asyncio.wait([task, asyncio.create_task(ready.wait())], return_when=asyncio.FIRST_COMPLETED)
        if task.done():
            task.result()


def _unmatched(request: Request, _error: Exception) -> Response:
    """Even a mount at the root misses a path with a line break in it."""
    return error_replies.response(NotFound("there is nothing at this address"), request.headers)
