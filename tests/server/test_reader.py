"""The second process, which takes quick reads while there is a crowd of them."""

import asyncio
import os
import signal
import subprocess
import sys
from contextlib import asynccontextmanager
from types import SimpleNamespace

import pytest

from mustered.actions.registry import ACTIONS, Action
from mustered.model.errors import NotFound, Unauthenticated
from mustered.server import reader
from mustered.server.performing import Performer
from mustered.store import haste
from mustered.store.session import Caller
from tests.server.test_mcp import run
from tests.support.clone import eventually
from tests.support.processes import descendants, is_gone
from tests.support.served import Served

ANA, LIST = Caller("ana"), ACTIONS["list_items"]


def readers(server=None):
    return descendants(
        lambda each: each.ppid() == (server or os.getpid()) and reader.__name__ in each.cmdline(), server
    )


async def until(condition):
    async with asyncio.timeout(60):
        while not (found := await condition()):
            await asyncio.sleep(0.001)
    return found


@pytest.fixture
def clock(monkeypatch):
    """Three reads are a crowd, since no time passes between them."""
    clock = SimpleNamespace(now=0.0)
    monkeypatch.setattr(reader, "time", SimpleNamespace(monotonic=lambda: clock.now))
    monkeypatch.setattr(reader, "_CROWD", 3)
    return clock


@pytest.fixture
def second(clock, monkeypatch):
    monkeypatch.setattr(haste, "SECONDS", 600)
    monkeypatch.setattr(reader, "_STALL_SECONDS", 600)
    return reader.Reader()


async def answer_of(second, ws, name="list_items", **arguments):
    """From the second process itself, once it has started."""
    ws.do(name, **arguments)
    return await until(lambda: second.read(ACTIONS[name], ws.workspace, ANA, arguments))


@asynccontextmanager
async def crowded(second, ws):
    try:
        await answer_of(second, ws)
        yield Performer(ws.workspace, second)
    finally:
        await second.stop()


def test_it_gives_each_caller_the_servers_own_answers_and_leaves_the_rest_to_the_server(second, ws, tmp_path):
    async def check():
        async with crowded(second, ws) as performer:
            for name, arguments in asked.items():
                assert await answer_of(second, ws, name, **arguments) == ws.do(name, **arguments)
            assert (await answer_of(second, other))["total"] == 0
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
                await performer.perform(LIST, Caller("ana", member_id="gone"), {})
            (process,) = readers()
        assert (readers(), process.is_running()) == ([], False)  # Not even as a zombie.

    other, ref = ws.clone(tmp_path / "other"), ws.new(assignee="ana", description="A long item. " * 20_000)
    ws.say(ref), ws.new("Small one", assignee="dev")
    asked = {"list_items": {"assignee": "me"}, "get_inbox": {}, "search": {"query": "small"}}
    asked |= {name: {"ref": ref} for name in ("get_item", "list_comments")}
    assert set(asked) == {name for name, action in ACTIONS.items() if action.quick}
    run(check())


def test_the_server_repeats_neither_a_read_that_it_answered_nor_an_attempt_that_it_found_too_slow(
    second, ws, monkeypatch
):
    async def check():
        async with crowded(second, ws) as performer:
            own.clear()
            assert ((await performer.perform(*search))["total"], own) == (1, [])
            monkeypatch.setattr(haste, "SECONDS", 0)
            assert ((await performer.perform(*search))["total"], own) == (1, ["in a thread"])

    def noted(*arguments):
        own.append("in haste" if haste.is_on() else "in a thread")
        return perform(*arguments)

    own, perform, search = [], Action.perform, (ACTIONS["search"], ANA, {"query": "item"})
    ws.new(), ws.do("search", query="item")
    monkeypatch.setattr(Action, "perform", noted)
    run(check())


@pytest.mark.parametrize(("fate", "cause"), [("dies", "it ended with status -9"), ("stalls", "it stopped answering")])
def test_the_server_answers_the_reads_of_one_that_fails_and_does_not_start_another_at_once(
    second, ws, caplog, monkeypatch, fate, cause
):
    async def has_warned():
        assert (await Performer(ws.workspace, second).perform(LIST, ANA, {}))["total"] == 1
        return caplog.messages

    async def check():
        async with crowded(second, ws) as performer:
            (process,) = readers()
            process.send_signal(signal.SIGSTOP)
            if fate == "stalls":
                monkeypatch.setattr(reader, "_STALL_SECONDS", 0.05)
            sent = [asyncio.create_task(performer.perform(LIST, ANA, {})) for _ in range(3)]
            await asyncio.sleep(0)
            if fate == "dies":
                process.kill()
            assert await asyncio.wait_for(asyncio.gather(*sent), 30) == [ws.do("list_items")] * 3
            await until(has_warned), await has_warned(), await asyncio.sleep(0)
            assert readers() == []

    ws.new()
    run(check())
    assert caplog.messages == [f"reads stay on one core, for want of a second process: {cause}"]


def test_it_is_there_only_for_a_crowd(second, clock, ws, monkeypatch, caplog):
    async def is_absent():
        clock.now += 0.6
        answer = await second.read(LIST, ws.workspace, ANA, {})
        await asyncio.sleep(0)  # For a start to get under way.
        return not (answer or readers())

    async def check():
        assert [await is_absent() for _ in range(10)] == [True] * 10
        async with crowded(second, ws):
            with monkeypatch.context() as patch:
                patch.setattr(reader, "_IDLE_SECONDS", 0.01)
                await answer_of(second, ws)
                clock.now += 1
                await until(is_absent)
            await answer_of(second, ws)
        assert [await second.read(LIST, ws.workspace, ANA, {}) for _ in range(5)] == [None] * 5
        assert await is_absent()

    run(check())
    assert caplog.messages == []


def test_a_server_that_was_upgraded_under_way_does_not_mix_two_versions(second, ws, monkeypatch, caplog):
    async def has_warned():
        assert await second.read(LIST, ws.workspace, ANA, {}) is None
        return caplog.messages

    async def check():
        await until(has_warned)
        await second.stop()

    monkeypatch.setattr(reader, "__version__", "0.0.1")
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

    def is_measured():
        return "\nmustered_reader_process_resident_memory_bytes " in ana.get("/metrics").raise_for_status().text

    ws.new()
    ws.write("pickle.py", "raise SystemExit('imported from the workspace')"), ws.commit()
    served = Served(ws, "--log-level", "debug")
    served.start = start
    with served:
        ana = served.http("ana")
        assert (ana.get("/api/items").status_code, readers(served.process.pid)) == (200, [])
        assert not is_measured()
        eventually(is_shared)
        (process,) = readers(served.process.pid)
        assert (is_shared(), is_measured()) == (True, sys.platform == "linux")
        if ending is signal.SIGTERM:  # Then the server itself must end it.
            process.suspend()
        served.process.send_signal(ending)
        served.process.wait()
        eventually(lambda: is_gone(process.pid))
