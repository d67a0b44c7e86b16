"""A board's checks, asked for as the merge queue does."""

import secrets
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import psutil

from mustered.code.checks import runner
from mustered.code.mirrors.mirror import Mirror
from mustered.store.session import DAEMON, Session
from mustered.store.state.repositories import REPOSITORIES
from tests.support.clone import Clone


def set_commands(project, *checks, **fields):
    with Session.open(project.ws.workspace, DAEMON) as session:
        REPOSITORIES.update(
            session.state, "WEB", replace(REPOSITORIES.get(session.state, "WEB"), checks=checks, **fields)
        )


def pushed(project, branch, path, text):
    """A commit that the mirror has."""
    project.push_by_hand(branch, path, text)
    with Session.open(project.ws.workspace, DAEMON) as session:
        Mirror.of(session, "WEB").fetch()
    return project.tip(branch)


def checked(project, commit=None, *, workspace=None, **options):
    with Session.open(workspace or project.ws.workspace, DAEMON) as session:
        mirror = Mirror.of(session, "WEB")
        return runner.run(mirror, commit or mirror.tip("develop"), **options)


def results(report):
    return [str(each.result) for each in report.commands]


def hanging():
    """A command with two processes that never end, of which one detaches. `sleepers` finds them."""
    seconds = f"999.{secrets.randbelow(10**9)}"
    return f"echo Waiting; (setsid env -i sleep {seconds} &); sleep {seconds}"


def sleepers(command):
    return [each for each in psutil.process_iter(["cmdline"]) if each.info["cmdline"] == command.split()[-2:]]


def main(workspace):
    checked(SimpleNamespace(ws=Clone(Path(workspace))))
