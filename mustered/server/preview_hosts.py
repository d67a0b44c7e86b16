"""Every request for a preview's host. It comes before all of Mustered's own routes, and never reaches one."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import suppress
from urllib.parse import urlencode

from starlette.datastructures import QueryParams
from starlette.requests import ClientDisconnect, HTTPConnection, Request
from starlette.responses import RedirectResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from mustered.code.previews.origins import Origins
from mustered.server import bodies, preview_headers
from mustered.server.bodies import TooLarge
from mustered.server.disconnects import unless
from mustered.server.preview_headers import Translation
from mustered.server.preview_relay import refuse, target_of
from mustered.server.previews import ENTRANCE, Previews, Shown

_FORM_BYTES = 1024
_UNSEEN = {"cache-control": "no-store", "referrer-policy": "no-referrer"}


class _TurnedAway(Exception):
    """With a status and a text."""


class PreviewHosts:
    def __init__(self, app: ASGIApp, origins: Origins, organizations: Callable[[], Sequence[Previews]]) -> None:
        self.app = app
        self._origins = origins
        self._organizations = organizations
        # With that prefix, no other preview's page can set it.
        self._cookie = "__Host-" * (origins.scheme == "https") + "mustered-preview"

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = None if scope["type"] == "lifespan" else HTTPConnection(scope)
        name = self._origins.name_in(request.headers.get("host", "")) if request is not None else None
        if request is None or name is None:
            await self.app(scope, receive, send)
            return
        try:
            answer = await self._answer(request, receive, name)
        except _TurnedAway as refusal:
            await refuse(scope, receive, send, *refusal.args)
        else:
            await answer(scope, receive, send)

    async def _answer(self, request: HTTPConnection, receive: Receive, name: str) -> ASGIApp:
        origin, method = f"{self._origins.scheme}://{request.headers['host'].lower()}", request.scope.get("method", "")
        previews = await self._owner_of(name)
        changed, shown = previews.live.changed, previews.shown(name)
        if method and request.scope["path"] == ENTRANCE:
            if not shown:
                return RedirectResponse(previews.way_to(name, request.query_params.get("path", "/")), 303, _UNSEEN)
            return await self._enter(Request(request.scope, receive), shown, origin)
        if preview_headers.is_foreign(method, request.headers, origin):
            raise _TurnedAway(403, "requests from other sites and other previews are refused")
        sign_in = self._sign_in(request, shown) if shown else None
        if not (shown and sign_in and await previews.admits(sign_in)):
            if preview_headers.is_navigation(method, request.headers):
                return RedirectResponse(previews.way_to(name, target_of(request.scope)), 303, _UNSEEN)
            raise _TurnedAway(401, "this preview is not open to you, or is not running. Reload the page")
        if "service-worker" in request.headers:  # One would see the next pass, and outlast the preview.
            raise _TurnedAway(403, "a preview cannot install a service worker")
        ours = {self._cookie, *(each.gate.cookie for each in self._organizations())}
        translation = Translation(origin, shown.app.port or 0, shown.app.knows_its_address, ours)

        async def until_shut_out(changed: asyncio.Event) -> None:
            while True:
                await changed.wait()
                changed = previews.live.changed
                if previews.live.closing or not await previews.admits(sign_in):
                    return

        async def carry(scope: Scope, receive: Receive, send: Send) -> None:
            with suppress(ClientDisconnect):
                shut_out = asyncio.ensure_future(until_shut_out(changed))
                await unless(shut_out, shown.relay.carry(scope, receive, send, translation))

        return carry

    async def _owner_of(self, name: str) -> Previews:
        organizations = self._organizations()
        found = next((each for each in organizations if each.shown(name)), None)
        found = found or await asyncio.to_thread(lambda: next((each for each in organizations if each.has(name)), None))
        if not found:
            raise _TurnedAway(404, "there is no preview at this address. One ends with its pull request")
        return found

    def _sign_in(self, request: HTTPConnection, shown: Shown) -> str | None:
        sent = preview_headers.cookies_in("; ".join(request.headers.getlist("cookie")))
        held = (shown.passes.sign_in_of(text.partition("=")[2]) for name, text in sent if name == self._cookie)
        return next(filter(None, held), None)

    async def _enter(self, request: Request, shown: Shown, origin: str) -> ASGIApp:
        """In two steps, or a browser that keeps no cookie would be sent for another pass without end."""
        path = "/" + request.query_params.get("path", "").removeprefix("/")
        if request.method != "POST":
            if not self._sign_in(request, shown):
                raise _TurnedAway(401, "your browser did not keep this preview's cookie. Allow cookies for it")
            return RedirectResponse(origin + path, 303, _UNSEEN)
        form = QueryParams()
        with suppress(TooLarge, ClientDisconnect):
            form = QueryParams(await bodies.receive(request, _FORM_BYTES))
        if not (cookie := shown.passes.redeem(form.get("pass", ""), shown.app.workspace.clock())):
            raise _TurnedAway(401, "this pass was used already, or has expired. Open the preview from its pull request")
        reply = RedirectResponse(f"{origin}{ENTRANCE}?{urlencode({'path': path})}", 303, _UNSEEN)
        reply.set_cookie(self._cookie, cookie, secure=self._origins.scheme == "https", httponly=True, samesite="lax")
        return reply
