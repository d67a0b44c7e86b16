"""A board's checks, asked for as the merge queue does."""

from dataclasses import replace

from mustered.code.checks import runner
from mustered.code.mirrors.mirror import Mirror
from mustered.store.session import DAEMON, Session
from mustered.store.state.repositories import REPOSITORIES


def set_commands(project, *checks, **fields):
    """Unlike the action, this takes a time of less than a minute."""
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
