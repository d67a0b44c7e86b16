"""Workers that are only folders, with no socket between them and the server."""

from contextlib import contextmanager
from functools import partial

from mustered import features
from mustered.code.task_clones import task_folders
from mustered.machines import machine, run_folders
from mustered.store.session import DAEMON, Session
from mustered.store.state import state
from mustered.store.workspace import Workspace
from tests.support.clone import Clone


class Machines:
    def __init__(self, folder):
        self.homes, self.roots = {}, {}
        for name in ("one", "two"):
            (folder / name).mkdir()
            self.homes[name] = Workspace(folder / name, "")
            with state.opened(self.homes[name]) as db:
                self.roots[name] = run_folders.root(db)

    def connect(self, ws, *names):
        """Only these are connected to that server."""
        ws.workers = {name: partial(machine.operate, features.operations(), self.homes[name]) for name in names}

    @contextmanager
    def run(self, project, ref, machine, agent="dev", *, killed=False):
        """Yields the run's tools, with its clone on that machine. A killed run's commits are not saved."""
        with project.run(agent, ref, worker=machine) as playing:
            assert playing.note is None
            if machine:
                playing.clone = Clone(self.roots[machine] / "clones" / playing.clone.path.name)
            yield playing
            if not killed:
                Session.run(project.ws.workspace, DAEMON, lambda session: task_folders.save(session, playing.run))
