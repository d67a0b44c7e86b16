"""Things for Home to show."""

from mustered.model.runs import Failure, RunFailed, RunStatus
from mustered.runs import endings
from mustered.store.disk.sqlite import atomic
from mustered.store.session import DAEMON, Session
from mustered.store.state import runs
from tests.support.clone import Clone
from tests.support.project import Project, code_repository


def for_review(project, title, by="bo", reviewer="ana", path=None):
    """A task with a person's pull request of two lines, in review with another."""
    ws, ref = project.ws, project.ws.new(title, assignee=by)
    project.push_by_hand(f"task/{ref}", path or f"{ref}.py", "one\ntwo\n", f"Build {ref}")
    ws.do("open_pull_request", by=by, ref=ref), ws.move(ref, "review", by=by), ws.update(ref, assignee=reviewer, by=by)
    return ref


def end_badly(ws, run_id, error=None):
    """With an error it is tried again after a wait. Without one it has run out of steps, and is not."""
    with Session.open(ws.workspace, DAEMON) as session, atomic(session.state):
        run = runs.get(session.state, run_id)
        if error:
            endings.fail(session, run, RunFailed(Failure.ERROR, error))
        else:
            endings.end(session, run, RunStatus.OUT_OF_STEPS, "It used all of its steps.")


def failed(ws, agent, title, error=None):
    ref = ws.new(title, assignee=agent)
    end_badly(ws, ws.work(agent)["run"]["id"], error)
    return ref


def with_code(ws, folder):
    project = Project(ws, *code_repository(folder))
    ws.do("set_repository", board="WEB", url=str(project.origin.path), development="develop")
    ws.add("bo")
    return project


def fill(ws):
    """Adds a review, a plan and a failure to the showcase."""
    for_review(Project(ws, Clone(ws.path.parent / "app.git"), Clone(ws.path.parent / "app")), "Greet by name")
    ws.new("Teams table", by="pm", parent=ws.new("Teams", plan_first=True), skill="db", description="With a role.")
    failed(ws, "lead", "Tidy the logs")
