"""One organization's previews: running them beside the server, and the way from a sign-in to one of them."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from urllib.parse import urlencode, urlsplit

from flask import Blueprint, redirect, render_template, request
from flask.typing import ResponseReturnValue

from mustered.code.previews import actions, records
from mustered.code.previews.apps import App
from mustered.code.previews.hosting import Host
from mustered.code.previews.origins import LOCAL, Origins
from mustered.code.previews.records import PREVIEWS, Stage
from mustered.daemon.watcher import happens
from mustered.model.errors import MusteredError, NotFound, Refused
from mustered.model.frozen import frozen
from mustered.rules.permissions import Permission, require
from mustered.server.access import Gate
from mustered.server.live import Live
from mustered.server.preview_passes import Passes
from mustered.server.preview_relay import Relay
from mustered.store.disk.disk_errors import explained
from mustered.store.session import Session
from mustered.store.state import state
from mustered.store.state.credentials import Kind

log = logging.getLogger("mustered")

ENTRANCE = "/.mustered/enter"
"""The one path on a preview's host that is not the app's."""
_POSTS_AWAY = {"Content-Security-Policy": "default-src 'self'; base-uri 'none'; frame-ancestors 'none'"}
"""A `form-action` would also hold for wherever the app redirects to."""
_BUSY_LOOK_SECONDS, _IDLE_LOOK_SECONDS = 1, 30


@frozen
class Shown:
    """An app that listens."""

    app: App
    relay: Relay
    passes: Passes


class Previews:
    def __init__(self, gate: Gate, live: Live, origins: Origins) -> None:
        self.gate = gate
        self.live = live
        self._host = Host(gate.workspace, origins)
        self._shown: dict[App, Shown] = {}
        self._trouble: str | None = None
        self._local_url: str | None = None
        """Where one was last opened from. A local server has several addresses, each with its own sign-in."""

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        await self._look()
        following = asyncio.create_task(self._follow())
        try:
            yield
        finally:
            following.cancel()
            await asyncio.to_thread(self._host.close)
            await asyncio.gather(*(shown.relay.close() for shown in self._shown.values()))

    def shown(self, name: str) -> Shown | None:
        app = self._host.apps.get(name)
        if not (app and app.way_in and app.is_wanted):
            return None

        def note_use() -> None:
            app.used = self.gate.workspace.clock()

        return self._shown.get(app) or self._shown.setdefault(app, Shown(app, Relay(app.way_in, note_use), Passes()))

    def has(self, name: str) -> bool:
        """Running or not."""
        with suppress(MusteredError), state.opened(self.gate.workspace) as db:
            return PREVIEWS.get(db, name) is not None
        return False

    async def admits(self, sign_in: str) -> bool:
        def check() -> bool:
            with suppress(MusteredError):
                Session.run(self.gate.workspace, self.gate.authenticate(Kind.BROWSER, sign_in), _require_member)
                return True
            return False

        return await self.live.performer.door.read(check)

    def way_to(self, name: str, path: str) -> str:
        return f"{self._local_url or self.gate.url}/previews/{name}?{urlencode({'path': path})}"

    def blueprint(self) -> Blueprint:
        routes = Blueprint("previews", __name__)

        @routes.get("/previews/<name>")
        def enter(name: str) -> ResponseReturnValue:
            sign_in = self.gate.browser_secret(request.headers)
            with Session.open(self.gate.workspace, self.gate.authenticate(Kind.BROWSER, sign_in)) as session:
                _require_member(session)
                found = records.current(session).get(name)
                preview = actions.shape(session, found) if found else None
            if not preview:
                raise NotFound("this preview has ended with its pull request")
            path, is_meant = request.args.get("path", "/"), request.args.get("commit") == preview.commit
            if preview.stage is not Stage.RUNNING or (preview.is_outdated and not is_meant):
                page = f"{request.script_root}/items/{preview.ref}/pulls/{preview.number}/preview"
                return redirect(f"{page}?{urlencode({'path': path})}", 303)
            if not (shown := self.shown(name)):
                raise Refused("another server of this workspace runs this preview", hint="open it from there")
            if (origins := self._host.origins).domain == LOCAL:
                self._local_url = request.url_root.removesuffix("/")
            url = origins.url(name, urlsplit(self._local_url or "").port)  # Through a tunnel, it is another port.
            entrance, secret = f"{url}{ENTRANCE}?{urlencode({'path': path})}", shown.passes.issue(sign_in, session.now)
            return render_template(
                "preview_entrance.html", preview=preview, entrance=entrance, secret=secret
            ), _POSTS_AWAY

        return routes

    async def _follow(self) -> None:
        while not self.live.closing:
            changed = self.live.changed
            await self._look()
            await happens(changed, _BUSY_LOOK_SECONDS if self._host.apps else _IDLE_LOOK_SECONDS)
        await asyncio.to_thread(self._host.close)

    async def _look(self) -> None:
        try:
            with explained(self.gate.workspace.git_dir):
                await asyncio.to_thread(self._host.look)
            self._trouble = None
        except Exception as error:
            if str(error) != self._trouble:
                log.warning("previews: %s", error, exc_info=not isinstance(error, MusteredError))
            self._trouble = str(error)
        for app in [app for app in list(self._shown) if not app.is_wanted]:
            await self._shown.pop(app).relay.close()


def _require_member(session: Session) -> None:
    require(session.actor, Permission.READ, "open previews")
