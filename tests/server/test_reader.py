"""The second process, which takes quick reads while there is a crowd of them."""

import asyncio
import signal
import subprocess
import sys
from contextlib import asynccontextmanager

import psutil
import pytest

from mustered.actions.registry import ACTIONS
from mustered.model.errors import NotFound, Unauthenticated
from mustered.server import reader
from mustered.server.performing import Performer
from mustered.store.session import Caller
from tests.server.test_mcp import run
from tests.support.clone import eventually
from tests.support.served import Served

ANA = Caller("ana")


def readers(parent=None):
    return [child for child in psutil.Process(parent).children() if reader.__name__ in child.cmdline()]


async def until(condition):
    async with asyncio.timeout(60):
        while not await condition():
            await asyncio.sleep(0.001)


@pytest.fixture(autouse=True)
def small_crowd(monkeypatch):
    monkeypatch.setattr(reader, "_CROWD", 3)


@asynccontextmanager
async def crowded(ws):
    """Once the second process answers."""
    performer = Performer(ws.workspace)
    ws.do("list_items"), ws.do("search", query="item")
    try:
        await until(lambda: performer.reader.read(ACTIONS["list_items"], ANA, {}))
        yield performer
    finally:
        await performer.reader.stop()


def test_it_gives_each_caller_the_servers_own_answers_and_leaves_the_rest_to_the_server(ws):
    async def check():
        async with crowded(ws) as performer:
            for name, arguments in asked.items():
                await until(lambda: performer.reader.read(ACTIONS[name], ANA, arguments))  # noqa: B023
            questions = [(ACTIONS[name], Caller(by), asked[name]) for name in asked for by in ("ana", "dev")] * 5
            sent = [asyncio.create_task(performer.perform(*question)) for question in questions]
            await asyncio.sleep(0)
            sent[1].cancel()
            expected = [action.perform(ws.workspace, caller, arguments) for action, caller, arguments in questions]
            assert await asyncio.gather(*sent[2:]) == expected[2:]

            ws.type(ref, title="By hand"), ws.commit()
            assert (await performer.perform(ACTIONS["get_item"], ANA, {"ref": ref}))["title"] == "By hand"
            with pytest.raises(NotFound, match="there is no item WEB-9"):
                await performer.perform(ACTIONS["get_item"], ANA, {"ref": "WEB-9"})
            with pytest.raises(Unauthenticated):
                await performer.perform(ACTIONS["list_items"], Caller("ana", member_id="gone"), {})
        assert readers() == []

    ref = ws.new(assignee="ana", description="A long item. " * 20_000)
    ws.say(ref), ws.new("Small one", assignee="dev")
    asked = {"list_items": {"assignee": "me"}, "get_inbox": {}, "search": {"query": "small"}}
    asked |= {name: {"ref": ref} for name in ("get_item", "list_comments")}
    assert set(asked) == {name for name, action in ACTIONS.items() if action.quick}
    run(check())


def test_reads_that_it_has_when_it_dies_are_answered_and_it_is_not_started_again_at_once(ws, caplog):
    async def check():
        async with crowded(ws) as performer:
            (process,) = readers()
            process.send_signal(signal.SIGSTOP)
            sent = [asyncio.create_task(performer.perform(ACTIONS["list_items"], ANA, {})) for _ in range(3)]
            assert not (await asyncio.wait(sent, timeout=0.1))[0]
            process.kill()
            assert await asyncio.gather(*sent) == [ws.do("list_items")] * 3
            for _ in range(10):
                assert (await performer.perform(ACTIONS["list_items"], ANA, {}))["total"] == 1
                await asyncio.sleep(0)
            assert readers() == []

    ws.new()
    run(check())
    assert caplog.messages == ["reads stay on one core, for want of a second process: it ended with status -9"]


def test_it_ends_when_idle_and_comes_back_for_the_next_crowd(ws, monkeypatch, caplog):
    async def is_gone():
        return not readers()

    async def check():
        async with crowded(ws) as performer:
            with monkeypatch.context() as patch:
                patch.setattr(reader, "_IDLE_SECONDS", 0.01)
                await performer.perform(ACTIONS["list_items"], ANA, {})
                await until(is_gone)
            await until(lambda: performer.reader.read(ACTIONS["list_items"], ANA, {}))

    run(check())
    assert caplog.messages == []


def test_a_server_that_was_upgraded_under_way_does_not_mix_two_versions(ws, monkeypatch, caplog):
    async def has_warned():
        assert await second.read(ACTIONS["list_items"], ANA, {}) is None
        return caplog.messages

    async def check():
        await until(has_warned)
        await second.stop()

    monkeypatch.setattr(reader, "__version__", "0.0.1")
    second = reader.Reader(ws.workspace)
    run(check())
    assert (["has not been restarted" in message for message in caplog.messages], readers()) == ([True], [])


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL])
def test_a_real_server_starts_it_only_for_a_crowd_runs_no_committed_code_and_takes_it_along(ws, ending):
    def start(*args, stderr):
        program = f"import {reader.__name__} as r, mustered.cli.main as cli; r._CROWD = 3; cli.main()"
        command = [sys.executable, "-P", "-c", program, *args]
        return subprocess.Popen(command, cwd=ws.path, stdout=subprocess.PIPE, stderr=stderr, text=True)

    def is_shared():
        assert [ana.get("/api/items").json()["total"] for _ in range(3)] == [1] * 3
        return "a second process shares the reads" in served.logged()

    ws.new()
    ws.write("pickle.py", "raise SystemExit('imported from the workspace')"), ws.commit()
    served = Served(ws, "--log-level", "debug")
    served.start = start
    with served:
        ana = served.http("ana")
        assert (ana.get("/api/items").status_code, readers(served.process.pid)) == (200, [])
        eventually(is_shared)
        (process,) = readers(served.process.pid)
        assert is_shared()
        served.process.send_signal(ending)
        served.process.wait()
        eventually(lambda: not process.is_running() or process.status() == psutil.STATUS_ZOMBIE)
