"""Several organizations on one port. The first is at the root, and each other under /o/NAME.

They share nothing, except that the others may use the first one's GitHub App."""

import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from urllib.parse import urlsplit

from mustered.code.forges.github.connections import FIRST_STATE
from mustered.daemon import logs
from mustered.model.errors import Forbidden, MusteredError, Refused
from mustered.model.frozen import frozen
from mustered.model.names import new_id, slugify
from mustered.rules.permissions import Permission, require
from mustered.runs.start import Addresses
from mustered.server.access import Gate, Headers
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


@frozen
class Organization:
    name: str
    url: str
    current: bool


@frozen
class Served:
    """An organization as the server runs it."""

    name: str
    prefix: str
    """Of its paths. The first organization has none."""
    gate: Gate
    live: Live


def _kept_in(folder: Path | None) -> list[Workspace]:
    files = sorted(folder.glob("*/mustered.yml")) if folder else []
    return [workspace_discovery.main_line(workspace_discovery.find(file.parent)) for file in files]


class Organizations:
    def __init__(
        self,
        workspaces: Sequence[Workspace],
        addresses: Addresses,
        folder: Path | None,
        only_run: str | None,
        start: Callable[[Served], None],
    ) -> None:
        """With a `folder`, signed-in people may make new organizations there. `start` is called with each new one."""
        self.folder = folder
        self.served: list[Served] = []
        self._addresses = addresses
        self._only_run = only_run
        self._start = start
        self._git_dirs: set[Path] = set()
        self._creating = threading.Lock()
        for workspace in {workspace.git_dir: workspace for workspace in (*workspaces, *_kept_in(folder))}.values():
            self.served.append(self._open(workspace))

    def workspaces(self) -> list[Workspace]:
        return [each.gate.workspace for each in self.served]

    def lives(self) -> list[Live]:
        return [each.live for each in self.served]

    def of_key(self, headers: Headers) -> Served | None:
        """A key decides the organization."""
        for each in self.served:
            with suppress(MusteredError):
                each.gate.key_holder(headers)
                return each
        return None

    def open_to(self, current: Gate, headers: Headers) -> list[Organization]:
        """This one, and those that the same browser is signed in to."""
        found = []
        for gate in (each.gate for each in self.served):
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
        is_first = session.workspace.git_dir == self.served[0].gate.workspace.git_dir
        with self._creating:
            if len(self.served) >= _MOST:
                raise Refused(f"this server holds {_MOST} organizations already")
            made = new_workspace.found(
                self.folder / f"{slugify(inputs.title(name, 'name'), 'team')}-{new_id(4)}",
                name=name,
                board=board,
                owner=me,
                operator=is_first and OPERATORS.get(session.state, me.id) is not None,
            )
            workspace = workspace_discovery.find(Path(made.path))
            self._start(added := self._open(workspace))
            self.served.append(added)
        return Session.run(workspace, Caller(made.owner), keys.create_signin_link).url

    def _open(self, workspace: Workspace) -> Served:
        def address(session: Session) -> tuple[str, str]:
            # The name is kept, so that links and cookies outlive a renaming.
            slug = get_meta(session.state, "slug") or slugify(session.view.settings.name, "team")
            slug += f"-{new_id(4)}" if f"/o/{slug}" in (each.prefix for each in self.served) else ""
            prefix = f"/o/{slug}" if self.served else ""
            if not self._only_run:
                set_meta(session.state, "slug", slug)
                set_meta(session.state, FIRST_STATE, str(state.file(self.served[0].gate.workspace)) if prefix else "")
                set_meta(session.state, keys.SERVER_URL, self._addresses.public + prefix)
            return slug, prefix

        self._git_dirs.add(workspace.git_dir)
        workspace = replace(workspace, served_with=self._git_dirs)
        slug, prefix = Session.run(workspace, DAEMON, address)
        addresses = Addresses(self._addresses.local + prefix, self._addresses.public + prefix)
        cookie = f"mustered_{urlsplit(addresses.local).port}{prefix.replace('/o/', '_')}"
        with logs.about(organization=slug, request=None):
            live = Live(workspace, addresses, self._only_run)
        return Served(slug, prefix, Gate(workspace, addresses.public, cookie), live)
