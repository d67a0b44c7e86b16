"""The server's side of previews: it starts those that the state asks for, and stops those that have had their time."""

import threading
import time
from contextlib import ExitStack
from contextvars import copy_context
from datetime import datetime, timedelta
from functools import partial

from mustered.code.previews import records
from mustered.code.previews.apps import App
from mustered.code.previews.origins import ORIGINS, Origins
from mustered.code.previews.records import PREVIEWS, SERVER_STOPPED, Preview, Stage
from mustered.code.pulls import pull_items
from mustered.model.words import counted
from mustered.runs import limits
from mustered.store.disk.locks import locked
from mustered.store.session import DAEMON, Session
from mustered.store.state import repositories, state
from mustered.store.state.repositories import REPOSITORIES
from mustered.store.workspace import Workspace

LONGEST_HOURS = 8
"""A page that is left open may keep asking for something."""
_STOPPING_SECONDS = 10


class Host:
    """Where two servers share a workspace, the first one is its host."""

    def __init__(self, workspace: Workspace, origins: Origins) -> None:
        self.workspace = workspace
        self.origins = origins
        self.apps: dict[str, App] = {}
        """By their previews' names."""
        self._threads: list[threading.Thread] = []
        self._held: ExitStack | None = None
        self._is_closed = False
        self._turn = threading.Lock()

    def look(self) -> None:
        """After each change to the board or the state, and every so often while there are apps."""
        with self._turn:
            if self._is_closed or not (self._held or self._take_charge()):
                return
            with state.opened(self.workspace) as db:
                has_work = self.apps or PREVIEWS.keys(db)
            if has_work:
                Session.run(self.workspace, DAEMON, self._follow)

    def close(self) -> None:
        with self._turn, self._held or ExitStack():
            self._is_closed, deadline = True, time.monotonic() + _STOPPING_SECONDS
            for app in self.apps.values():
                app.is_wanted = False
            for thread in self._threads:
                thread.join(max(deadline - time.monotonic(), 0))

    def _take_charge(self) -> bool:
        with ExitStack() as held, state.opened(self.workspace) as db:
            if not held.enter_context(locked(records.host_lock(self.workspace), wait=False)):
                return False
            if ORIGINS.get(db, "") != self.origins:
                ORIGINS.put(db, "", self.origins)
            for preview in PREVIEWS.all(db).values():
                records.advance(db, preview, Stage.STOPPED, SERVER_STOPPED)
            self._held = held.pop_all()
        return True

    def _follow(self, session: Session) -> None:
        db = session.state
        for name, preview in PREVIEWS.all(db).items():
            if not _has_its_pull(session, preview):
                PREVIEWS.delete(db, name)
            elif preview.is_active and (cause := self._cause_to_stop(session, preview)):
                records.advance(db, preview, Stage.STOPPED, cause)
        known = PREVIEWS.all(db)
        wanted = {preview.id: preview for preview in known.values() if preview.is_active}
        for app in self.apps.values():
            app.is_wanted = app.preview.id in wanted
        apps = {name: app for name, app in self.apps.items() if app.is_wanted}
        self.apps = apps | {each.name: self._start(each) for each in wanted.values() if each.name not in apps}
        records.remove_logs_but(self.workspace, known.values())

    def _cause_to_stop(self, session: Session, preview: Preview) -> str | None:
        repository, app = REPOSITORIES.get(session.state, preview.board), self.apps.get(preview.name)
        if not repository or (repository.setup, repository.preview) != (preview.setup, preview.command):
            return "the board's commands were changed"
        if session.now - datetime.fromisoformat(preview.started) >= timedelta(hours=LONGEST_HOURS):
            return f"it ran for {LONGEST_HOURS} hours"
        minutes = limits.limits(session).preview_idle_minutes
        if app and preview.stage is Stage.RUNNING and session.now - app.used >= timedelta(minutes=minutes):
            return f"nobody used it for {counted(minutes, 'minute')}"
        return None

    def _start(self, preview: Preview) -> App:
        app = App(self.workspace, preview, self.origins.url(preview.name), self.workspace.clock())
        work = partial(app.run, [other.machine for other in self.apps.values()])
        thread = threading.Thread(target=copy_context().run, args=(work,), name="preview", daemon=True)
        self._threads = [*filter(threading.Thread.is_alive, self._threads), thread]
        thread.start()
        return app


def _has_its_pull(session: Session, preview: Preview) -> bool:
    repository = REPOSITORIES.get(session.state, preview.board)
    pull = repositories.get_pull(session.state, preview.repository, preview.number)
    is_attached = repository and repository.id == preview.repository
    return bool(is_attached and pull and pull.is_open and pull_items.of(session, pull))
