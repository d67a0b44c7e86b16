"""One backlog, handed to the team on a running server and followed until its last task is closed."""

import time
from dataclasses import dataclass

from benchmarks.speed.team import application
from benchmarks.speed.team.agents import Script
from mustered.model.connections import Limits
from mustered.model.settings import Settings
from tests.support.clone import eventually
from tests.support.services import model_service

_TASKS_AN_ISSUE = 12
_COUNTED_LIMITS = ("daily_runs", "agent_daily_runs", "items_without_person")
"""By default they would stop a backlog of this size on its way."""
_STALL_SECONDS = 150
"""Longer than the quiet period."""


@dataclass(frozen=True)
class Outcome:
    seconds: float
    builds: int
    reviews: int
    tips: int
    failing_tips: int


def play(ws, folder, tasks, *, slots, seconds, checked=True):
    """`ws` is a new workspace that is being served. It fails unless each task has landed once."""
    origin, script = application.create(folder), Script(seconds)
    with model_service(script) as model:
        ws.do("set_repository", board="WEB", url=str(origin.path), development=application.BRANCH)
        if checked:
            ws.do("set_checks", board="WEB", checks=[f"sleep {seconds.check:g} && {application.CHECK}"])
        _connect(ws, model, slots, most_runs=4 * len(tasks))
        ws.do("pause")
        script.tasks = _file(ws, tasks)
        started = time.monotonic()
        ws.do("resume")
        _wait(ws, script)
        taken = time.monotonic() - started
    assert sorted(application.landings(origin)) == sorted(application.part(task.number) for task in tasks)
    tips = application.tips(origin)[1:]
    builds, reviews = (sum(n for (who, _), n in script.runs.items() if who == agent) for agent in ("dev", "lead"))
    return Outcome(taken, builds, reviews, len(tips), sum(not application.passes(origin, tip) for tip in tips))


def _connect(ws, model, slots, most_runs):
    """The test run is the server's first, in which it loads its library for models."""
    raised = [f"{name}={max(getattr(Limits(), name), most_runs)}" for name in _COUNTED_LIMITS]
    ws.do("set_limits", limits=[f"concurrent_runs={slots}", *raised])
    ws.do("add_provider", name="scripted", kind="openai-compatible", url=f"{model.url}/v1")
    for agent in ("dev", "lead"):
        ws.do("connect_agent", handle=agent, runtime="builtin", model="scripted", parallel=slots)
    ws.do("start_test_run", handle="dev")
    ws.ended()


def _file(ws, tasks):
    """Returns them by reference. The quiet period after this filing is skipped, and is back in force for the work."""
    ws.do("update_settings", quiet_period=0)
    refs, issue = {}, None
    for task in tasks:
        if task.number % _TASKS_AN_ISSUE == 0:
            issue = ws.new(f"Parts from {task.number} on", assignee="ana")
        blockers = [refs[blocker] for blocker in task.blockers]
        refs[task.number] = ws.new(f"Part {task.number}", parent=issue, skill="backend", blocked_by=blockers)
    eventually(lambda: len(ws.runs("queued")) == sum(not task.blockers for task in tasks))
    ws.do("update_settings", quiet_period=Settings().quiet_period)
    return {refs[task.number]: task for task in tasks}


def _wait(ws, script):
    """The board is read only near the end, since reading takes CPU from the server."""
    while len(script.approved) < len(script.tasks) or _open(ws, script):
        if time.monotonic() > script.last_turn + _STALL_SECONDS:
            raise AssertionError("the team has stalled:\n" + "\n".join(f"{r}: {ws.why(r)}" for r in _open(ws, script)))
        time.sleep(0.05)


def _open(ws, script):
    return [ref for ref in ws.refs() if ref in script.tasks]
