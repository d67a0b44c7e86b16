"""A board with a real code repository, and agents whose runs the test plays by hand."""

from contextlib import contextmanager

import pygit2

from mustered.code.mirrors.mirror import Mirror
from mustered.code.task_clones import clean_checkouts, clone_preparation, clone_setup
from mustered.machines import run_folders
from mustered.machines.machine import SERVER, Machine
from mustered.model.connections import Connection
from mustered.model.runs import Trigger, Why
from mustered.model.runtimes import Runtime
from mustered.runs import queue, start
from mustered.store.session import DAEMON, Session
from mustered.store.state import runs
from mustered.store.state.records import CONNECTIONS
from tests.support.clone import Clone, git


def code_repository(folder, **files):
    """A bare repository, and a person's clone of it."""
    folder.mkdir(exist_ok=True)
    git(folder, "init", "-q", "--bare", "app.git")
    origin = Clone(folder / "app.git")
    person = origin.clone(folder / "app")
    for name, text in (files or {"README": "An app\n"}).items():
        person.write(name, text)
    person.commit("Start")
    person.git("push", "-q", "origin", "HEAD:main")
    return origin, person


@contextmanager
def clean_checkout(project, commit, worker=None, machines=None):
    """As the checks get it."""
    with Session.open(project.ws.workspace, DAEMON) as session:
        mirror, machine = Mirror.of(session, "WEB"), Machine(session, worker or SERVER)
        with clean_checkouts.of_commit(mirror, machine, commit) as folder:
            yield Clone(machines.roots[worker] / folder if worker else machine.here.path(folder))


class Project:
    def __init__(self, ws, origin, person):
        self.ws, self.origin, self.person = ws, origin, person

    def tip(self, branch):
        found = pygit2.Repository(self.origin.path).references.get(f"refs/heads/{branch}")
        return str(found.target) if found else ""

    def text(self, branch, path):
        return self.origin.git("show", f"{branch}:{path}")

    def push_by_hand(self, branch, path, text, message="By hand"):
        self.person.git("fetch", "-q")
        self.person.git("switch", "-qC", branch, f"origin/{branch if self.tip(branch) else 'develop'}")
        self.person.write(path, text)
        self.person.commit(message)
        self.person.git("push", "-q", "origin", branch)

    def look(self):
        self.ws.wait(minutes=6)
        self.ws.chore("code.repository_watch")

    @contextmanager
    def run(self, agent, ref, runtime=Runtime.BUILTIN, worker=None, beside=False, prepare=True):
        """Starts a run as the dispatcher does, and yields its tools. Unless it is `beside` them, others end."""
        if not beside:
            self.ws.drain()
        with Session.open(self.ws.workspace, DAEMON) as session:
            new = queue.new_run(session, session.view.agent(agent), session.view.item(ref), Trigger(Why.MENTIONED, ""))
            run = start.begin(session, new, runtime, worker)
            CONNECTIONS.put(session.state, run.agent_id, Connection(runtime))
            note = clone_preparation.prepare(session, run) if prepare else None
            playing = Playing(self.ws, run, note, run_folders.of_run(session, run))
            playing.set_up = clone_setup.run(session, run) if runtime.abilities.is_hosted else ""
            yield playing
            CONNECTIONS.delete(session.state, run.agent_id)
            self.ws.tick()
            runs.update(session.state, run.id, status="completed", ended=run.started)

    def task(self, title="Greet", **fields):
        return self.ws.new(
            title, parent=fields.pop("parent", None) or self.ws.new("An issue"), skill="backend", **fields
        )

    def built(self, path="app.py", text="print('hello')\n", message="Greet", **fields):
        """A task that Dev has pushed and handed to review, and its commit."""
        ref = self.task(**fields)
        with self.run("dev", ref) as dev:
            dev.write_file(path=path, text=text), dev.commit_changes(message=message.format(ref=ref)), dev.push_branch()
            commit = dev.open_pull_request()["commit"]
            self.ws.move(ref, "review", by="dev")
        return ref, commit

    def merged(self, **options):
        ref, commit = self.built(**options)
        with self.run("lead", ref) as lead:
            lead.merge_pull_request(commit=commit)
            self.ws.move(ref, "done", by="lead")
        return ref


class Playing:
    """Each action is a method, called as the run's agent."""

    def __init__(self, ws, run, note, folder):
        self.ws, self.run, self.note, self.clone = ws, run, note, Clone(folder)

    def __getattr__(self, action):
        caller = {"member_id": self.run.agent_id, "run_id": self.run.id}
        return lambda **arguments: self.ws.do(action, by=self.run.agent, caller=caller, **arguments)
