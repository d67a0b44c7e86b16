"""A real repository, with the ways a person and Mustered work on it."""

import json
import os
import re
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

import psutil
from click.testing import CliRunner

from mustered.cli.main import mustered
from mustered.daemon import chores, commit_pass
from mustered.model.runs import RunStatus
from mustered.runs import endings, queue
from mustered.store import workspace_discovery
from mustered.store.disk.sqlite import atomic
from mustered.store.session import DAEMON, Caller, Session
from mustered.store.state import runs
from mustered.tracker.boards import new_workspace
from tests.support.features import ACTIONS, CHORES

MUSTERED = str(Path(sys.executable).with_name("mustered"))


def git(folder, *args, check=True, env=None):
    result = subprocess.run(["git", "-C", folder, *args], capture_output=True, env={**os.environ, **(env or {})})
    assert result.returncode == 0 or not check, result.stderr.decode() + result.stdout.decode()
    return result.stdout.decode().rstrip("\n") if check else result


def eventually(look, seconds=60):
    """What `look` returns once that is true. For another process to get there, never for the clock."""
    started = time.monotonic()
    while True:
        spent = time.thread_time()
        # A process or folder that goes while it is looked at is seen to be gone the next time.
        with suppress(psutil.NoSuchProcess, FileNotFoundError):
            if found := look():
                return found
        waited = time.monotonic() - started
        assert waited < seconds, "it never happened"
        # Looking takes CPU from what is waited for.
        time.sleep(min(0.02 + 3 * (time.thread_time() - spent) + waited / 10, 0.1))


class Clone:
    def __init__(self, path):
        self.path = Path(path)
        self.ahead = timedelta()
        self.workers = {}
        self._repository = None

    @classmethod
    def init(cls, path, **options):
        return cls(new_workspace.found(path, name="Acme", board="WEB", **options).path)

    def clone(self, path, *options, user=None):
        git(path.parent, "clone", "-q", *options, self.path.as_uri(), str(path))
        if user:
            git(path, "config", "user.name", user.title())
            git(path, "config", "user.email", f"{user}@example.com")
        return Clone(path)

    # Mustered

    @property
    def workspace(self):
        # Asking git where the repository is would be one more process for every call.
        is_known = self._repository and self._repository.git_dir == self.path / ".git"
        if not (is_known and self._repository.git_dir.is_dir()):
            self._repository = workspace_discovery.repository(self.path)
        found = (self._repository and workspace_discovery.existing(self._repository)) or workspace_discovery.find(
            self.path
        )
        return replace(found, clock=lambda: datetime.now(UTC) + self.ahead, workers=self.workers)

    def wait(self, **duration):
        self.ahead += timedelta(**duration)

    def do(self, action, /, by=None, **arguments):
        return ACTIONS[action].perform(self.workspace, Caller(by, **arguments.pop("caller", {})), arguments)

    def new(self, title="An item", by=None, **fields):
        return self.do("create_item", by=by, title=title, **fields)["ref"]

    def get(self, ref):
        return self.do("get_item", ref=ref)

    def update(self, ref, by=None, **fields):
        return self.do("update_item", by=by, ref=ref, **fields)

    def move(self, ref, status, by=None):
        return self.do("move_item", by=by, ref=ref, status=status)

    def say(self, ref, body="A comment", by=None):
        return self.do("comment", by=by, ref=ref, body=body)

    def add(self, handle, *skills, **fields):
        emails = [] if fields.get("agent") else [f"{handle}@example.com"]
        return self.do("add_member", handle=handle, skills=skills, **{"emails": emails, **fields})

    def refs(self, **filters):
        return [item["ref"] for item in self.do("list_items", limit=0, **filters)["items"]]

    def problems(self):
        return self.do("list_problems")["items"]

    def events(self, **filters):
        """Oldest first."""
        return ACTIONS["project_timeline"].perform(self.workspace, Caller(), {"limit": 0, **filters})["items"][::-1]

    def story(self, **filters):
        return [f"{e['actor']}: {e['subject']} {e['text']}" for e in self.events(**filters)]

    def tick(self, **options):
        return commit_pass.tick(workspace_discovery.main_line(self.workspace), **options)

    def chore(self, name):
        """A daemon pass, then one chore. Returns the seconds until it is next due."""
        self.tick()
        return chores.do(workspace_discovery.main_line(self.workspace), CHORES[name])

    def queued(self):
        """The waiting runs after a daemon pass, oldest first, as (agent, ref)."""
        self.tick()
        return [(r["agent"], r["ref"]) for r in self.do("list_runs", limit=0)["items"][::-1] if r["status"] == "queued"]

    def work(self, agent, **arguments):
        self.tick()
        return self.do("wait_for_work", by=agent, **arguments)

    def drain(self):
        """Empties the queue. Unlike a person's cancelling, this stops no item."""
        self.tick()
        with Session.open(workspace_discovery.main_line(self.workspace), DAEMON) as session, atomic(session.state):
            for run in runs.find(session.state, *queue.WAITING, RunStatus.RUNNING):
                endings.end(session, run, RunStatus.CANCELLED, "The queue was emptied.")

    def cli(self, *args, code=0, **options):
        result = CliRunner().invoke(mustered, ["-C", str(self.path), *args], catch_exceptions=False, **options)
        assert result.exit_code == code, result.output
        return result

    def json(self, *args, code=0):
        return json.loads(self.cli(*args, "--json", code=code).stdout)

    def spawn(self, *args, **options):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "stdin": subprocess.DEVNULL}
        return subprocess.Popen([MUSTERED, "-C", self.path, *args], text=True, **{**pipes, **options})

    # A person with an editor and git

    def git(self, *args, **options):
        return git(self.path, *args, **options)

    @property
    def head(self):
        return self.git("rev-parse", "HEAD")

    @property
    def subject(self):
        return self.git("log", "-1", "--format=%s")

    def file(self, ref):
        return self.path / self.get(ref)["path"]

    def write(self, path, content):
        file = self.path / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content if isinstance(content, bytes) else content.encode())
        return file

    def replace(self, path, old, new):
        file = self.path / path
        assert old.encode() in file.read_bytes()
        file.write_bytes(file.read_bytes().replace(old.encode(), new.encode(), 1))

    def type(self, ref, **fields):
        """Set frontmatter lines as a person would, without committing."""
        file = self.file(ref)
        text = file.read_text()
        for key, value in fields.items():
            text, found = re.subn(rf"(?m)^{key}:.*$", lambda _, line=f"{key}: {value}": line, text, count=1)
            text = text if found else text.replace("\ntype:", f"\n{key}: {value}\ntype:")
        file.write_text(text)

    def commit(self, message="Edit by hand", author=None):
        self.git("add", "-A")
        self.git("commit", "-qm", message, *([f"--author={author}"] if author else []))
        return self.head

    def hand_edit(self, ref, author=None, **fields):
        self.type(ref, **fields)
        return self.commit(author=author)

    def last_diff(self):
        lines = self.git("show", "--format=", "-U0", "HEAD").split("\n")
        return [line for line in lines if line[:1] in "+-" and line and line[:3] not in ("+++", "---")]

    # Runs

    def runs(self, *statuses, **filters):
        """Oldest first."""
        found = self.do("list_runs", all=True, limit=0, **filters)["items"][::-1]
        return [run for run in found if not statuses or run["status"] in statuses]

    def ended(self, count=1):
        """The runs that started and ended, once there are that many."""
        return eventually(
            lambda: len(done := [r for r in self.runs() if r["started"] and r["ended"]]) >= count and done
        )

    def steps(self, run, *kinds):
        """The titles of those kinds, or of all calls."""
        found = self.do("list_steps", id=run["id"])["items"]
        return [step["title"] for step in found if (step["kind"] in kinds if kinds else step["outcome"])]

    def unfolded(self, run, title):
        """What the first step with that title unfolds to."""
        step = next(step for step in self.do("list_steps", id=run["id"])["items"] if step["title"] == title)
        return [
            (part["label"], part["text"]) for part in self.do("get_step", id=run["id"], step=step["number"])["parts"]
        ]

    def transcript(self, run):
        return "\n".join(f"{line['kind']}: {line['text']}" for line in self.do("get_run", id=run["id"])["transcript"])

    def alerts(self, by=None):
        return [notice["text"] for notice in self.do("get_inbox", by=by)["notices"] if notice["kind"] == "alert"]

    def why(self, ref):
        return " ".join(reason["text"] for reason in self.do("why", ref=ref)["reasons"])
