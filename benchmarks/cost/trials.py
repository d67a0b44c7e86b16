"""One installed Mustered takes the feature and then the small fix from need to release. This plays the person."""

import json
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

import httpx2

from benchmarks.cost import application, scripts
from benchmarks.cost.model import Chat, Model
from benchmarks.speed import servers
from benchmarks.speed.boards import run
from tests.support.services import KEY, http_service

_SECONDS_TO_RESPOND = 60
_PATIENCE_SECONDS = 900
_AT_ONCE_SECONDS = 2


@dataclass
class Outcome:
    runs: list[Chat]
    waits: list[float]
    """The seconds of each quiet period."""

    @property
    def prompts(self):
        return [prompt for chat in self.runs for prompt in chat.prompts]


class Sites:
    """Staging and production. Each is deployed from its branch just before it is looked at."""

    def __init__(self, origin, stack):
        self._origin, self._stack, self._running = origin, stack, {}
        self.ports = {"develop": 0, "main": 0}

    def deployed(self, branch):
        if old := self._running.get(branch):
            old.terminate(), old.wait()
        folder = tempfile.mkdtemp(dir=self._origin.parent)
        run("git", "clone", "--branch", branch, self._origin, folder)
        command = (sys.executable, "app.py", str(self.ports[branch]))
        process = subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
        self._running[branch] = self._stack.enter_context(process)
        self._stack.callback(process.terminate)
        self.ports[branch] = int(process.stdout.readline())
        return f"http://127.0.0.1:{self.ports[branch]}"


@dataclass
class Trial:
    program: str
    folder: Path
    model: Model
    api: httpx2.Client | None = None

    def cli(self, *arguments, **options):
        return json.loads(run(self.program, "-C", self.folder, "--json", *arguments, **options))

    def get(self, path, **query):
        return self.api.get(path, params=query).raise_for_status().json()

    def see_through(self, issue, script):
        """Until the issue is closed and released."""
        model, first, waits, dealt_with = self.model, len(self.model.runs), [], set()
        model.coming.extend(script)
        deadline, is_released = time.monotonic() + _PATIENCE_SECONDS, False
        while True:
            time.sleep(0.5)
            if model.fault:
                raise model.fault
            runs = self.get("runs")["items"]
            assert time.monotonic() < deadline, f"{issue} is stuck: {runs}"
            if any(each["status"] == "running" for each in runs):
                continue
            if runs:
                waits += self._skip_quiet_periods(runs)
            elif not model.coming and is_released and self.get(f"items/{issue}")["state"] == "done":
                return Outcome(model.runs[first:], waits)
            elif mine := [item for item in self.get("items", assignee="ana")["items"] if item["ref"] not in dealt_with]:
                dealt_with.add(mine[0]["ref"])
                is_released |= self._respond(mine[0])

    def _skip_quiet_periods(self, waiting):
        """Each run's record says how long it would wait. Nobody sits through that."""
        first = min(waiting, key=lambda each: each["not_before"])
        queued, due = (datetime.fromisoformat(first[key]) for key in ("queued", "not_before"))
        if due.timestamp() > time.time() + _AT_ONCE_SECONDS:
            self.model.clock += (seconds := (due - queued).total_seconds())
            self.api.post("runs", json={"ref": first["ref"]}).raise_for_status()
            yield seconds

    def _respond(self, item):
        """Whether that was to approve a release."""
        self.model.clock += _SECONDS_TO_RESPOND
        if item["type"] == "question":
            self.cli("comment", item["ref"], scripts.ANSWER)
            return False
        self.cli("pr", "merge", item["ref"], "--commit", self.cli("pr", "show", item["ref"])["commit"])
        return True


def feature_and_fix(program, folder, team_class, *repository_options):
    with ExitStack() as stack:
        origin, model = _repository(folder), Model()
        sites, url = Sites(origin, stack), stack.enter_context(http_service(model.answer)).url
        trial, team = Trial(program, folder / "board", model), team_class(sites)
        run(program, "init", trial.folder, "--name", "Acme", "--board", "WEB")
        trial.cli("board", "repo", "WEB", origin, "--development", "develop", *repository_options)
        for name, branch in (("staging_url", "develop"), ("production_url", "main")):
            trial.cli("value", "set", name, site := sites.deployed(branch))
            trial.cli("browser", "allow", site)
        trial.cli("provider", "add", "llm", "--kind", "anthropic", "--url", url, input=KEY)
        for agent in ("pm", "dev", "lead", "qa"):
            trial.cli("agent", "connect", agent, "builtin", "--provider", "llm", "--model", "claude-sonnet-4-5")
        trial.api = stack.enter_context(_served(trial))

        team.issue = trial.cli("new", scripts.FEATURE[0], "--body", scripts.FEATURE[1])["ref"]
        feature = trial.see_through(team.issue, team.feature())
        team.fix = trial.cli("new", scripts.FIX[0], "--body", scripts.FIX[1])["ref"]
        fix = trial.see_through(team.fix, team.small_fix())

        production = sites.deployed("main")
        assert httpx2.get(f"{production}/api/books/99").status_code == 404
        assert "&lt;b&gt;" in httpx2.get(production, params={"q": "<b>"}).text
        return feature, fix


@contextmanager
def _served(trial):
    headers = {"Authorization": f"Bearer {trial.cli('key', 'create')['key']}"}
    with servers.running(trial.folder, trial.program, "serve", "--port", "0", "--log-level", "warning") as server:
        url = server.stdout.readline().split()[-1]
        with httpx2.Client(base_url=f"{url.rstrip('/')}/api/", headers=headers, timeout=60) as api:
            yield api


def _repository(folder):
    source, origin = folder / "source", folder / "reading-list.git"
    source.mkdir(parents=True)
    for name, text in application.FILES.items():
        (source / name).write_text(text)
    for command in (["init"], ["add", "."], ["commit", "-m", "Start the list"], ["clone", "--bare", ".", origin]):
        run("git", "-C", source, *command)
    return origin
