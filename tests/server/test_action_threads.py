"""Many requests at once."""

import asyncio
import threading

from mustered.model.errors import Busy, NotFound, UncommittedEdit
from mustered.server import action_threads
from mustered.server.action_threads import Lane, Performer
from mustered.store.disk import connection_pool
from mustered.store.session import Caller
from tests.faults.soundness import assert_sound, needs_groups
from tests.support.features import ACTIONS


def at_once(ws, *requests):
    """The first is written alone, and the others wait for it."""

    async def send():
        performer = Performer(ws.workspace)
        sent = (performer.perform(ACTIONS[name], Caller(by), arguments) for by, name, arguments in requests)
        return await asyncio.gather(*sent, return_exceptions=True)

    with connection_pool.keeping():
        return asyncio.run(send())


def filing(title, by="ana"):
    return by, "create_item", {"title": title}


@needs_groups
def test_writes_that_wait_get_a_commit_each_and_move_the_branch_together(ws):
    before, moves = ws.head, len(ws.git("reflog").splitlines())
    answers = at_once(
        ws,
        filing("One"),
        filing("Two", by="pm"),
        ("ana", "comment", {"ref": "WEB-9", "body": "Lost"}),
        ("dev", "comment", {"ref": "WEB-2", "body": "On what was just filed"}),
        ("ana", "update_items", {"refs": ["WEB-1"], "priority": "high", "dry_run": True}),
        filing("Three"),
    )
    assert [answers[n]["ref"] for n in (0, 1, 3, 5)] == ["WEB-1", "WEB-2", "WEB-2", "WEB-3"]
    assert (type(answers[2]), ws.get("WEB-1")["priority"]) == (NotFound, None)
    assert ws.git("log", "--reverse", "--format=%an", f"{before}..").splitlines() == [
        "Ana Silva",
        "PM",
        "Dev",
        "Ana Silva",
    ]
    assert len(ws.git("reflog").splitlines()) == moves + 2
    assert_sound(ws)
    ws.git("reset", "-q", "--hard", before)
    assert ws.new() == "WEB-4"


def test_a_write_that_cannot_be_published_fails_alone(ws):
    ref = ws.new()
    ws.type(ref, title="Being typed")
    answers = at_once(ws, filing("One"), filing("Two"), ("ana", "update_item", {"ref": ref, "title": "Mine"}))
    assert ([answer["title"] for answer in answers[:2]], type(answers[2])) == (["One", "Two"], UncommittedEdit)
    assert ws.refs() == ["WEB-1", "WEB-2", "WEB-3"]


def test_a_request_that_is_given_up_does_not_make_its_group_write_twice(ws):
    async def send():
        performer, action = Performer(ws.workspace), ACTIONS["create_item"]
        first, leader, last = (
            asyncio.create_task(performer.perform(action, Caller("ana"), {"title": title})) for title in "ABC"
        )
        await first
        leader.cancel()
        await last

    asyncio.run(send())
    assert [ws.get(ref)["title"] for ref in ws.refs()] == ["A", "B", "C"]


def test_a_stopping_server_refuses_the_writes_that_it_has_no_time_left_for(ws, monkeypatch):
    monkeypatch.setattr(action_threads, "_LAST_WRITES_SECONDS", 0)

    async def send():
        performer, action = Performer(ws.workspace), ACTIONS["create_item"]
        await performer.perform(action, Caller("ana"), {"title": "A"})
        sent = [asyncio.create_task(performer.perform(action, Caller("ana"), {"title": title})) for title in "BCD"]
        performer.close()
        return await asyncio.gather(*sent, return_exceptions=True)

    assert ([type(answer) for answer in asyncio.run(send())], ws.refs()) == ([Busy] * 3, ["WEB-1"])


def test_a_long_job_does_not_hold_up_its_lane():
    async def take_turns():
        lane, second_is_done = Lane(0.01), threading.Event()

        async def job(work):
            async with lane.turn():
                return await asyncio.to_thread(work)

        return await asyncio.gather(job(lambda: second_is_done.wait(20)), job(second_is_done.set))

    assert asyncio.run(take_turns()) == [True, None]
