"""Several organizations on one port. The first is at the root, and each other under /o/NAME.

They share nothing, except that the others may use the first one's GitHub App."""

import asyncio
import threading
from collections.abc import AsyncIterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, suppress
from contextvars import Context
from pathlib import Path
from urllib.parse import urlsplit

from starlette import datastructures
from starlette.types import Receive, Scope, Send

from mustered.code.forges.github.connection import FIRST_STATE
from mustered.daemon import logs
from mustered.machines.sandbox import visible_files
from mustered.model.errors import Forbidden, MusteredError, Refused
from mustered.model.frozen import frozen
from mustered.model.names import new_id, slugify
from mustered.rules.permissions import Permission, require
from mustered.runs.start import Addresses
from mustered.server.access import Gate, Headers, bearer
from mustered.server.app import Site
from mustered.server.live import Live
from mustered.store import workspace_discovery
from mustered.store.disk.sqlite import get_meta, set_meta
from mustered.store.session import DAEMON, Caller, Session
from mustered.store.state import state
from mustered.store.state.credentials import Kind
from mustered.store.state.records import OPERATORS
from mustered.store.workspace import Workspace
from mustered.tracker import inputs
from mustered.tracker.boards import new_workspace
from mustered.tracker.team import keys

_MOST = 100
_THREADS = 64


@frozen
class Organization:
    name: str
    url: str
    current: bool


def _kept_in(folder: Path | None) -> list[Workspace]:
    files = sorted(folder.glob("*/mustered.yml")) if folder else []
    return [workspace_discovery.main_line(workspace_discovery.find(file.parent)) for file in files]


class Organizations:
    """An ASGI app. With a `folder`, signed-in people may make new organizations there."""

    def __init__(
        self,
        workspaces: Sequence[Workspace],
        addresses: Addresses,
        folder: Path | None = None,
        only_run: str | None = None,
    ) -> None:
        self.folder = folder
        self._addresses = addresses
        self._only_run = only_run
        self._sites: dict[str, Site] = {}
        self._running: list[asyncio.Task[None]] = []
        self._stopping = asyncio.Event()
        self._creating = threading.Lock()
        for workspace in {workspace.git_dir: workspace for workspace in (*workspaces, *_kept_in(folder))}.values():
            self._sites |= self._site_for(workspace)

    @asynccontextmanager
    async def lifespan(self, _app: object) -> AsyncIterator[None]:
        self._loop = asyncio.get_running_loop()
        # An action may wait for the network, and the default pool has only a few threads.
        self._loop.set_default_executor(ThreadPoolExecutor(_THREADS))
        for site in list(self._sites.values()):
            await self._start(site)
        try:
            yield
        finally:
            self._stopping.set()
            await asyncio.gather(*self._running)

    async def close(self) -> None:
        await asyncio.gather(*(site.live.close() for site in self._sites.values()))

    def workspaces(self) -> list[Workspace]:
        return [site.gate.workspace for site in self._sites.values()]

    def lives(self) -> list[Live]:
        return [site.live for site in self._sites.values()]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        prefix = "/".join(scope["path"].split("/")[:3])
        site = self._sites.get(prefix)
        if site is None:
            headers, prefix = datastructures.Headers(scope=scope), ""
            by_key = len(self._sites) > 1 and bearer(headers)
            site = (await asyncio.to_thread(self._site_of_key, headers) if by_key else None) or self._sites[""]
        path = scope["path"] + "/" * (scope["path"] == prefix)
        await site.app({**scope, "root_path": prefix, "path": path}, receive, send)

    def open_to(self, current: Gate, headers: Headers) -> list[Organization]:
        """This one, and those that the same browser is signed in to."""
        found = []
        for site in list(self._sites.values()):
            gate = site.gate
            with suppress(MusteredError):
                caller = DAEMON if gate is current else gate.authenticate(Kind.BROWSER, gate.browser_secret(headers))
                with Session.open(gate.workspace, caller) as session:
                    require(session.actor, Permission.READ, "read the board")
                    found.append(
                        Organization(session.view.settings.name, f"{urlsplit(gate.url).path}/", gate is current)
                    )
        return found

    def create(self, session: Session, name: str, board: str | None) -> str:
        """Returns a link that signs its maker in as the owner. Only the server's own operators are operators there."""
        me = session.actor
        require(me, Permission.PERSON, "create organizations")
        if self.folder is None:
            raise Forbidden(
                "this server does not let people create organizations", hint="serve with --organizations DIR"
            )
        is_first = session.workspace.git_dir == self._sites[""].gate.workspace.git_dir
        with self._creating:
            if len(self._sites) >= _MOST:
                raise Refused(f"this server holds {_MOST} organizations already")
            made = new_workspace.found(
                self.folder / f"{slugify(inputs.title(name, 'name'), 'team')}-{new_id(4)}",
                name=name,
                board=board,
                owner=me,
                operator=is_first and OPERATORS.get(session.state, me.id) is not None,
            )
            workspace = workspace_discovery.find(Path(made.path))
            added = self._site_for(workspace)
            for site in added.values():
                # In a context of its own, or its daemon's log would name this request.
                Context().run(asyncio.run_coroutine_threadsafe, self._start(site), self._loop).result()
            self._sites = self._sites | added
        return Session.run(workspace, Caller(made.owner), keys.create_signin_link).url

    def _site_for(self, workspace: Workspace) -> dict[str, Site]:
        def address(session: Session) -> tuple[str, str]:
            # The name is kept, so that links and cookies outlive a renaming.
            slug = get_meta(session.state, "slug") or slugify(session.view.settings.name, "team")
            slug += f"-{new_id(4)}" if f"/o/{slug}" in self._sites else ""
            prefix = f"/o/{slug}" if self._sites else ""
            if not self._only_run:
                set_meta(session.state, "slug", slug)
                set_meta(session.state, FIRST_STATE, str(state.file(self._sites[""].gate.workspace)) if prefix else "")
                set_meta(session.state, keys.SERVER_URL, self._addresses.public + prefix)
            return slug, prefix

        visible_files.SERVED.add(workspace.git_dir)
        slug, prefix = Session.run(workspace, DAEMON, address)
        addresses = Addresses(self._addresses.local + prefix, self._addresses.public + prefix)
        cookie = f"mustered_{urlsplit(addresses.local).port}{prefix.replace('/o/', '_')}"
        with logs.about(organization=slug, request=None):
            live = Live(workspace, addresses, self._only_run)
        return {prefix: Site(Gate(workspace, addresses.public, cookie), live, self, slug)}

    async def _start(self, site: Site) -> None:
        ready = asyncio.Event()

        async def run() -> None:
            async with site.running():
                ready.set()
                await self._stopping.wait()

        self._running.append(task := asyncio.create_task(run()))
        await asyncio.wait([task, asyncio.create_task(ready.wait())], return_when=asyncio.FIRST_COMPLETED)
        if task.done():
            task.result()

    def _site_of_key(self, headers: Headers) -> Site | None:
        """A key decides the organization."""
        for site in list(self._sites.values()):
            with suppress(MusteredError):
                site.gate.key_holder(headers)
                return site
        return None
