"""No process of a run outlives it, however the run or the server ends."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from mustered.store.session import DAEMON, Session
from mustered.store.state import runs
from tests.support.clone import eventually
from tests.support.commands import shell, written
from tests.support.processes import is_gone
from tests.support.served import Served

SLEEP = "echo $$ > shell.pid; exec sleep 99"
DETACH = "(env -i setsid sh -c 'echo $$ > child.pid; exec sleep 99' &); until test -s child.pid; do :; done"
linux = pytest.mark.skipif(sys.platform != "linux", reason="this takes Linux")


def private_folders(ws):
    return list(ws.workspace.private.glob("runs/*"))


@pytest.fixture
def orphan(led, home):
    """The process of a run whose server was killed."""
    shell(led, SLEEP)
    with Served(led) as server:
        led.new(skill="db")
        pid = written(home, "shell.pid")
        server.process.kill()
    assert (is_gone(pid), len(private_folders(led))) == (False, 1)
    return pid


@pytest.mark.parametrize("command", ["pause", "run cancel WEB-1", "agent disconnect dev"])
def test_ending_a_run_kills_its_process_when_the_server_has_died(led, orphan, command):
    led.cli(*command.split())
    eventually(lambda: is_gone(orphan))
    assert private_folders(led) == []


def test_a_starting_server_clears_what_its_own_ended_runs_left_and_nothing_else(led, orphan, stack):
    (run,) = led.runs()
    ended = {"status": "cancelled", "ended": run["started"]}
    Session.run(led.workspace, DAEMON, lambda session: runs.update(session.state, run["id"], **ended))
    strangers = stack.enter_context(subprocess.Popen(["sleep", "99"], env={**os.environ, "MUSTERED_RUN": "rother"}))
    stack.callback(strangers.kill)
    with Served(led):
        eventually(lambda: is_gone(orphan) and not private_folders(led))
    assert strangers.poll() is None


def test_a_hang_up_stops_the_server_and_its_runs_in_good_order(led, home, stack):
    stack.callback(signal.signal, signal.SIGHUP, signal.signal(signal.SIGHUP, signal.SIG_DFL))
    shell(led, SLEEP)
    with Served(led) as server:
        led.new(skill="db")
        pid = written(home, "shell.pid")
        server.process.send_signal(signal.SIGHUP), server.process.wait(60)
    assert (is_gone(pid), [run["status"] for run in led.runs()]) == (True, ["interrupted", "queued"])
    assert private_folders(led) == []


def test_a_run_outlasts_a_failed_look_at_its_children(led, hosted, home, monkeypatch):
    looks = []

    def refuse(process, recursive=False):
        looks.append(process)
        if len(looks) == 2:
            (home / "looked").touch()
        raise psutil.AccessDenied(process.pid)

    monkeypatch.setattr(psutil.Process, "children", refuse)
    shell(led, "until test -e ~/looked; do sleep 0.05; done")
    led.new(skill="db")
    assert led.ended()[0]["status"] == "completed"
    assert led.json("run", "show", "1")["ref"] == "WEB-1"


@linux
@pytest.mark.parametrize(("then", "status"), [("true", "completed"), ("sleep 99", "cancelled")])
def test_a_child_that_detaches_at_once_and_drops_its_environment_ends_with_the_run(led, hosted, home, then, status):
    shell(led, f"{DETACH}; {then}")
    ref = led.new(skill="db")
    pid = written(home, "child.pid")
    if status == "cancelled":
        led.cli("run", "cancel", ref)
    assert led.ended()[0]["status"] == status
    eventually(lambda: is_gone(pid))


@linux
def test_a_run_ends_though_a_process_outside_it_holds_its_output_open(led, hosted, home, tmp_path):
    shell(led, f"echo $$ > shell.pid; until test -e {tmp_path}/go; do sleep 0.1; done; echo Bye")
    led.new(skill="db")
    with Path(f"/proc/{written(home, 'shell.pid')}/fd/1").open("w"):
        (tmp_path / "go").touch()
        assert [led.ended()[0][key] for key in ("status", "reply")] == ["completed", "Bye"]


def test_a_program_that_has_gone_is_named(led, hosted):
    program = led.write("../agent.sh", "#!/bin/sh\n")
    program.chmod(0o755)
    led.do("connect_agent", handle="dev", runtime="command", command=[str(program)], yes=True)
    program.unlink(), led.new(skill="db")
    assert "agent.sh cannot be started: No such file" in led.ended()[0]["note"]
