"""Clients that pull several of one agent's runs at once, over real HTTP."""

import os

import mcp
import pytest

from tests.support.clone import MUSTERED
from tests.support.coroutines import run
from tests.support.served import Tools


@pytest.fixture
def refs(led, hosted):
    led.do("connect_agent", handle="dev", runtime="mcp", parallel=3)
    return [led.new(assignee="dev") for _ in range(3)]


def trailer(ws):
    return ws.git("log", "-1", "--author=Dev", "--format=%(trailers:key=Run,valueonly)")


def outcomes(ws):
    return [(each["status"], each["reply"]) for each in ws.runs()[:2]]


def with_token(work):
    return {"Authorization": f"Bearer {work['token']}"}


def test_each_run_comes_with_a_token_that_ends_with_the_key_and_takes_no_more_work(led, hosted, refs):
    with hosted.http("dev") as http:
        one, two = (http.post("/api/work", json={"session": name}).json() for name in "ab")
        assert http.post("/api/work", json={"session": "a"}).json()["run"]["id"] == one["run"]["id"]
        for work in (one, two):
            http.post(f"/api/items/{refs[2]}/comments", json={"body": "Hello"}, headers=with_token(work))
            assert trailer(led) == work["run"]["id"]
        assert "cannot take more work" in http.post("/api/work", json={}, headers=with_token(one)).text
        http.post("/api/work/end", json={"reply": "One"}, headers=with_token(one))
        # The key alone could be the client that has just finished.
        assert "in_run" in http.post("/api/work/end", json={"reply": "Late"}).text
        assert outcomes(led) == [("completed", "One"), ("running", None)]
        http.post(f"/api/items/{refs[1]}/comments", json={"body": "With the key"})
        assert trailer(led) == two["run"]["id"]
        (key,) = led.do("list_keys")["items"]
        led.do("revoke_key", id=key["id"])
        assert http.get("/api/runs", headers=with_token(two)).status_code == 401


def test_clients_with_a_key_each_need_nothing_else(led, hosted, refs):
    async def story():
        async with hosted.mcp("dev") as one, hosted.mcp("dev") as two:
            works = [await client.wait_for_work() for client in (one, two, one)]
            assert [work["run"]["ref"] for work in works] == [refs[0], refs[1], refs[0]]
            for client, work in zip((one, two), works, strict=False):
                await client.comment(ref=refs[2], body="Hello")
                assert trailer(led) == work["run"]["id"]
            await one.update_item(ref=refs[0], status="Review")
            led.tick()
            await one.end_run(reply="One")

    run(story())
    assert outcomes(led) == [("completed", "One"), ("running", None)]


def test_clients_keep_their_own_runs_when_the_slots_are_cut_to_one(led, hosted, refs):
    with hosted.http("dev") as one, hosted.http("dev") as two:

        def pulled(client):
            return (client.post("/api/work", json={"timeout": 0}).json()["run"] or {}).get("ref")

        assert [pulled(one), pulled(two)] == refs[:2]
        led.do("set_parallel", handle="dev", parallel=1)
        assert [pulled(two), pulled(one)] == [refs[1], refs[0]]
        one.post("/api/work/end", json={"reply": "One"})
        assert pulled(one) is None
        two.post("/api/work/end", json={"reply": "Two"})
        assert pulled(one) == refs[2]
    assert outcomes(led) == [("completed", "One"), ("completed", "Two")]


def test_each_local_process_is_a_client_of_its_own(led):
    led.do("connect_agent", handle="dev", runtime="mcp", parallel=2)
    refs = [led.new(assignee="dev") for _ in range(2)]
    env = {name: os.environ[name] for name in ("HOME", "PATH")}
    process = mcp.StdioServerParameters(command=MUSTERED, args=["-C", str(led.path), "mcp", "--as", "dev"], env=env)

    async def story():
        async with mcp.Client(mcp.stdio_client(process)) as one, mcp.Client(mcp.stdio_client(process)) as two:
            assert [(await Tools(each).wait_for_work())["run"]["ref"] for each in (one, two)] == refs
            await Tools(one).end_run(reply="One")

    run(story())
    assert outcomes(led) == [("completed", "One"), ("running", None)]


def test_one_mcp_client_names_the_run_in_each_call(led, hosted, refs):
    led.new(assignee="qa")
    others = led.work("qa")["run"]["id"]

    async def story():
        async with hosted.mcp("dev") as dev:
            tools = (await dev.client.list_tools()).tools
            assert [t.name for t in tools if "in_run" not in t.input_schema["properties"]] == ["wait_for_work"]
            works = [await dev.wait_for_work(session=name) for name in "ab"]
            for work in works:
                assert f'in_run: "{work["run"]["id"]}"' in work["briefing"]
                await dev.comment(ref=refs[2], body="Hello", in_run=work["run"]["id"])
                assert trailer(led) == work["run"]["id"]
            await dev.end_run(reply="Two", in_run=works[1]["run"]["id"])
            assert "not a run of yours" in str(await dev.end_run(in_run=others))
            assert outcomes(led) == [("running", None), ("completed", "Two")]
            led.do("cancel_run", id=works[0]["run"]["id"])
            assert "has ended" in str(await dev.comment(ref=refs[0], body="Still", in_run=works[0]["run"]["id"]))

    run(story())
