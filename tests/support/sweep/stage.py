"""The real server with the marked copy of web/, its outside services, and the scenes that it can be put back to."""

import re
import socket
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from unittest import mock

import httpx
import pygit2

from mustered.daemon.dispatcher import Dispatcher
from mustered.daemon.syncer import Syncer
from mustered.daemon.watcher import Watcher
from mustered.runs.start import Addresses
from mustered.server.app import App
from mustered.store.session import DAEMON, Caller, Session
from mustered.store.state import state
from mustered.tracker.team import invitations
from tests.support import snapshots
from tests.support.clone import Clone, eventually
from tests.support.connector import Issuer, hosting_service
from tests.support.github import github_service
from tests.support.hosted import asgi_service
from tests.support.services import Reply, http_service
from tests.support.slack import socket_mode
from tests.support.sweep import sites
from tests.support.sweep.network import BadNetwork
from tests.support.telegram import telegram_service


@dataclass
class Scene:
    name: str
    snapshot: snapshots.Snapshot
    trouble: object
    cookie: dict


@contextmanager
def _only_loopback():
    """A form's blank address means a real service, so no other host's name is looked up."""
    asked, look_up = [], socket.getaddrinfo

    def guarded(host, *rest, **options):
        if host not in ("127.0.0.1", b"127.0.0.1", "localhost"):
            asked.append(host)
            raise socket.gaierror(f"{host} is not a stand-in")
        return look_up(host, *rest, **options)

    with mock.patch("socket.getaddrinfo", guarded):
        yield
    assert asked == []


def _shape(path):
    return re.sub(r"(?<=/items/)[^/]+|(?<=/runs/)[^/]+|(?<=/skills/).*|(?<=/agents/)\w+", "", path)


class Stage(ExitStack):
    """The daemon stands still, so whatever changes is a control's doing, and no agent's program starts."""

    def __init__(self, folder):
        super().__init__()
        self.home, self.folder, enter = folder, folder / "stage", self.enter_context
        self.folder.mkdir()
        self.ws, self.sites = Clone.init(self.folder / "ws"), sites.marked_copy(folder)
        self.ws.do("update_settings", quiet_period=0)
        enter(_only_loopback())
        enter(mock.patch("mustered.server.flask_app.DATA", folder))
        for part in (Watcher, Syncer, Dispatcher):
            enter(mock.patch.multiple(part, start=mock.DEFAULT, stop=mock.DEFAULT))
        self.github, self.slack = enter(github_service(folder)), enter(socket_mode())
        self.telegram, self.service = enter(telegram_service()), enter(http_service(lambda _: Reply()))
        self._issuer = Issuer()
        self.connector, self.oauth = (enter(hosting_service([], each)) + "/mcp" for each in (None, self._issuer))
        self.url = enter(asgi_service(self._app))
        self.http = enter(httpx.Client(base_url=self.url, timeout=60, verify=False))

    def _app(self, url):
        app = App([self.ws.workspace], Addresses(url, url), self.home / "organizations")
        self._organizations = app.organizations
        self.network = BadNetwork(app.asgi, self.stored)
        return self.network

    @property
    def _watcher(self):
        return self._organizations.lives()[0].watcher

    def sign_in(self, by):
        secret = Session.run(
            self.ws.workspace, Caller(by), lambda s: invitations.start_browser_session(s.state, s.actor, s.now)
        )
        return {"name": f"mustered_{httpx.URL(self.url).port}", "value": secret, "url": self.url}

    def keep(self, name, cookie):
        """The workspace as it is after a pass of the daemon."""
        self._watcher._followed = None
        self._watcher.catch_up()
        return Scene(name, snapshots.Snapshot(self.folder), self._watcher.trouble, cookie)

    def set(self, scene):
        eventually(lambda: not self.network.reads and all(write.status for write in self.network.writes))
        self.network.writes.clear()
        scene.snapshot.restore()
        self._watcher.trouble = scene.trouble

    def pages(self, scene, paths, *, follows_links=False):
        """Of the links whose paths differ only in a number or an id, one is followed."""
        paths = list(paths)
        for path in paths:
            reply = self.http.get(path, headers={"Cookie": "{name}={value}".format(**scene.cookie)})
            assert reply.status_code < 400 or reply.status_code in (404, 410), (
                f"{path} in {scene.name}: {reply.status_code}"
            )
            page = sites.Page(reply.text)
            yield path, page
            for link in page.links if follows_links else ():
                if re.fullmatch(r"/(?!api/|sso/)[^?#]+", link) and _shape(link) not in map(_shape, paths):
                    paths.append(link)

    def stored(self):
        """A set of facts: the refs, the rows of the state, the organizations, and what outside services have."""
        Session.run(self.ws.workspace, DAEMON, Session.end_removed)  # Or the next request would do it.
        repository = pygit2.Repository(self.ws.path)
        return {
            *(
                ("/".join(ref.name.split("/")[:2]), ref.name, str(ref.target))
                for ref in repository.references.iterator()
            ),
            *(("remote", remote.url) for remote in repository.remotes),
            *(row for row in snapshots.rows(state.file(self.ws.workspace)) if row[1] != "removals checked"),
            *(("organization", each.git_dir) for each in self._organizations.workspaces()),
            ("services", len(self.slack.posts), len(self._issuer.clients)),
        }

    def commits_between(self, before, after):
        """Each new commit of the board or of a proposal, with the lines that it added."""
        old, new = ({fact[2] for fact in facts if fact[0] == "refs/heads"} for facts in (before, after))
        log = new - old and self.ws.git("log", "-U0", "--format=%x00%s", "--first-parent", *new, "--not", *old)
        return log.split("\0")[1:] if log else []
