"""A process that holds a lock and does not go on, as after Ctrl-Z."""

import asyncio
import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import httpx
import pytest

from mustered.model.errors import Busy
from mustered.server.live import Live
from mustered.store.disk import lock_holders
from mustered.store.disk.locks import locked
from mustered.store.git import packs
from mustered.store.session import Caller
from tests.faults.soundness import needs_groups
from tests.support.clone import eventually
from tests.support.features import ACTIONS
from tests.support.hosted import Hosted

_SUSPENDING = """
import os, signal, sys
from mustered.cli.main import main
from mustered.store.{package} import {module} as module

def suspend(*args, real=module.{function}, **options):
    module.{function} = real
    result = real(*args, **options)
    os.kill(os.getpid(), signal.SIGSTOP)
    return result

module.{function}, sys.argv[0] = suspend, "mustered"
main()
"""


@contextmanager
def suspended(ws, after, *command):
    package, module, function = after.split(".", 2)
    script = _SUSPENDING.format(package=package, module=module, function=function)
    argv = [sys.executable, "-c", script, "-C", ws.path, *command]
    with subprocess.Popen(argv, stdout=subprocess.PIPE) as process:
        try:
            assert os.WIFSTOPPED(os.waitpid(process.pid, os.WUNTRACED)[1])
            yield process
        finally:
            process.kill()


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(lock_holders, "_SUSPENDED_SECONDS", 0.2)


def test_a_suspended_write_is_named_by_other_writes_by_health_and_by_doctor(led, impatient):
    ref = led.new()
    with Hosted(led) as server:
        ana = server.http("ana")
        with suspended(led, "git.publish._take_locks", "delete", ref, "--yes") as process:
            holder = f"`mustered delete` (process {process.pid}, suspended) holds the write lock"
            assert holder in led.cli("new", "Second", code=1).stderr
            answer = ana.post("/api/items", json={"title": "Third"})
            assert (answer.status_code, answer.json()["error"]["message"]) == (503, holder)
            health = server.http().get("/healthz")
            assert (health.status_code, [cause["code"] for cause in health.json()["causes"]]) == (503, ["stuck_lock"])
            assert str(process.pid) not in health.text
            assert holder in led.cli("doctor", code=1).stdout
            assert led.refs() == [ref]
            led.cli("pause")
            process.send_signal(signal.SIGCONT)
            assert process.wait(60) == 0
        assert (server.http().get("/healthz").status_code, led.refs()) == (200, [])


def test_a_write_that_is_suspended_after_its_branch_has_moved_stops_neither_reads_nor_a_pause(led, impatient):
    ref = led.new()
    with suspended(led, "git.publish._append_reflogs", "delete", ref, "--yes"):
        assert (led.refs(), "holds the write lock" in led.cli("doctor", code=1).stdout) == ([], True)
        led.cli("pause")


def test_a_waiting_command_says_for_whom_and_goes_on_once_the_lock_is_free(ws):
    with locked(ws.workspace.private / "write.lock"):
        waiting = ws.spawn("new", "Patient")
        said = waiting.stderr.readline()
    waiting.communicate()
    assert (said.startswith("Waiting for"), "holds the write lock" in said, ws.refs()) == (True, True, ["WEB-1"])


@pytest.mark.parametrize(
    ("after", "command", "waiter"),
    [
        pytest.param("disk.sqlite._begin", ["list"], ["list"], id="index"),
        pytest.param("state.records.Table.put", ["pause"], ["pause"], id="state"),
        pytest.param("disk.sqlite._open", ["list"], ["list"], id="opening"),
        pytest.param("git.remotes.Remote.fetch", ["sync"], ["sync"], id="sync"),
    ],
)
def test_no_other_lock_is_waited_for_without_end(team, impatient, after, command, waiter):
    ws = team.ana
    if after == "disk.sqlite._begin":
        ws.write("notes.txt", "The index is behind this commit."), ws.commit()
    with suspended(ws, after, *command) as process:
        error = ws.json(*waiter, code=1)["error"]
    assert (error["code"], f"process {process.pid}, suspended" in error["message"]) == ("busy", True)
    ws.cli(*waiter)


def test_a_holder_that_runs_is_waited_for_until_the_limit(tmp_path):
    with locked(tmp_path / "sync.lock"), pytest.raises(Busy, match="holds the sync lock"):
        locked(tmp_path / "sync.lock", seconds=0.1).__enter__()


def test_a_holders_name_leaves_out_its_arguments(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["/opt/bin/mustered", "-C", "board", "--as", "ana", "provider", "add", "secret"])
    with locked(tmp_path / "write.lock"):
        assert lock_holders.named_in(tmp_path / "write.lock").command == "mustered provider"


def over_rest(client, title):
    client.post("/api/items", json={"title": title}, timeout=0.5)


def over_mcp(client, title):
    call = {"name": "create_issue", "arguments": {"title": title}}
    message = {"jsonrpc": "2.0", "id": title, "method": "tools/call", "params": call}
    client.post("/mcp", json=message, headers={"Accept": "application/json, text/event-stream"}, timeout=0.5)


@pytest.mark.parametrize("send", [over_rest, over_mcp])
def test_writes_whose_clients_have_hung_up_never_land(led, send):
    with Hosted(led) as server, ThreadPoolExecutor() as pool:
        ana = server.http("ana")
        with locked(led.workspace.private / "write.lock"):
            for sent in [pool.submit(send, ana, f"Abandoned {n}") for n in range(3)]:
                assert isinstance(sent.exception(), httpx.ReadTimeout)
            ana.get("/api/items")  # By then the server has heard them hang up.
        ana.post("/api/items", json={"title": "Awaited"})
    assert [led.get(ref)["title"] for ref in led.refs()] == ["Awaited"]


@needs_groups
def test_a_client_that_leaves_a_group_takes_only_its_own_write_along(ws, monkeypatch):
    is_built, has_left = threading.Event(), threading.Event()

    def commits(*args, real=packs.commits):
        is_built.set(), has_left.wait(60)
        return real(*args)

    async def send():
        live, action = Live(ws.workspace), ACTIONS["create_item"]
        sent = [asyncio.create_task(live.perform(action, Caller("ana"), {"title": title})) for title in "ABCD"]
        await asyncio.to_thread(eventually, is_built.is_set)
        sent[2].cancel()
        await asyncio.sleep(0.01)
        has_left.set()
        await asyncio.wait(sent)

    monkeypatch.setattr(packs, "commits", commits)
    asyncio.run(send())
    assert [ws.get(ref)["title"] for ref in ws.refs()] == ["A", "B", "D"]
