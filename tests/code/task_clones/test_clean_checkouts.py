"""A fresh checkout of one commit, as the checks get it."""

from contextlib import contextmanager

from mustered.code.mirrors.mirror import Mirror
from mustered.code.task_clones import clean_checkouts
from mustered.machines.machine import Machine
from mustered.store.session import DAEMON, Session
from tests.support.clone import Clone


@contextmanager
def checkout(project, commit):
    with Session.open(project.ws.workspace, DAEMON) as session:
        machine = Machine(session)
        with clean_checkouts.of_commit(Mirror.of(session, "WEB"), machine, commit) as folder:
            yield Clone(machine.here.path(folder))


def test_it_holds_the_commit_and_is_removed_afterwards(project):
    _, commit = project.built()
    with checkout(project, commit) as fresh:
        assert (fresh.head, fresh.git("status", "--porcelain")) == (commit, "")
        assert (fresh.path / "app.py").read_text() == "print('hello')\n"
    assert not fresh.path.exists()
