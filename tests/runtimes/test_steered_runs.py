"""Steering through a real server: in the builtin loop, over MCP and REST, and for a plain command."""

import asyncio
import sys

from click.testing import CliRunner

from mustered.cli.main import mustered
from tests.support.browsers import signed_in_as
from tests.support.clone import eventually
from tests.support.services import call


def test_the_builtin_loop_hears_at_each_step_and_never_ends_over_unseen_words(led, model):
    unseen_in_requests = []

    def dev(turn):
        unseen_in_requests.append([words["text"] for words in led.do("get_run", id="WEB-1")["unseen"]])
        if turn.number < 4:
            led.say("WEB-1", f"word{turn.number}")
        hand_off = call("update_item", ref="WEB-1", status="review")
        return [[call("list_members")], "That is all.", [call("end_run")], [hand_off, hand_off], [hand_off]][
            turn.number
        ]

    service = model(dev)
    led.new(skill="backend")
    (run,) = led.ended()
    assert unseen_in_requests == [[], ["word0"], ["word1"], ["word2"], ["word3"]]
    messages = service.requests[-1].json["messages"][1:]
    told = [(m["role"], m["content"].split("> ")[1][:5]) for m in messages if "> word" in (m.get("content") or "")]
    assert told == [("user", "word0"), ("user", "word1"), ("tool", "word2"), ("tool", "word3"), ("tool", "word3")]
    assert (run["status"], led.get("WEB-1")["status"]) == ("completed", "review")
    assert led.queued() == [("lead", "WEB-1")]


def test_a_question_in_plain_text_gets_one_reminder_and_then_reaches_a_person(led, model):
    service = model(
        lambda turn: ["I read it.\n\nPostgres or SQLite?", [call("end_run", reply="I cannot go on.")]][turn.number]
    )
    script = "import sys; print('Reminded. Red or blue?' if 'reached no one' in sys.stdin.read() else 'Which colour?')"
    command = [sys.executable, "-c", script]
    led.do("connect_agent", handle="qa", runtime="command", command=command, unconfined=True, yes=True)
    refs = [led.new(skill=skill) for skill in ("backend", "qa")]
    led.ended(3)
    assert "reached no one" in service.requests[1].json["messages"][-1]["content"]
    asked = [led.get(led.get(ref)["blocked_by"][0]) for ref in refs]
    assert [(each["title"], each["assignee"], each["created_by"]) for each in asked] == [
        ("Postgres or SQLite?", "ana", "dev"),
        ("Reminded. Red or blue?", "ana", "qa"),
    ]
    assert "I cannot go on." in asked[0]["description"]
    assert (len(service.requests), led.queued()) == (2, [])


def test_words_come_with_the_next_result_at_every_door_and_the_pages_say_when(led, hosted):
    ref, dev, ana = led.new(skill="backend"), hosted.http("dev"), signed_in_as(hosted, "ana")
    run = eventually(lambda: dev.post("/api/work", json={}).json()["run"])["id"]
    item, page = f"/api/items/{ref}", f"/runs/{run}"

    assert ana.post(f"/api{page}/messages", json={"text": "<b>One</b>"}).status_code == 201
    assert "Not seen yet by dev" in ana.get(f"/items/{ref}").text and "Not seen yet" in ana.get(page).text
    assert "steering" not in hosted.http("ana").get(item).json()
    assert "> <b>One</b>" in dev.get(item).json()["steering"]
    assert "steering" not in dev.get(item).json()
    assert "Seen by dev" in ana.get(f"/items/{ref}").text
    assert "Not seen yet" not in (shown := ana.get(page).text) and "&lt;b&gt;One" in shown

    led.say(ref, "Two")
    assert "> Two" in dev.get("/api/items/WEB-99").json()["error"]["steering"]

    async def over_mcp():
        async with hosted.mcp("dev") as tools:
            led.say(ref, "Three")
            return [(await tools.client.call_tool("list_members", {})).content[-1].text for _ in range(2)]

    assert ["> Three" in text for text in asyncio.run(over_mcp())] == [True, False]

    led.say(ref, "By the CLI")
    through_the_server = {"MUSTERED_URL": hosted.url, "MUSTERED_TOKEN": hosted.key("dev")}
    assert "> By the CLI" in CliRunner().invoke(mustered, ["member", "list"], env=through_the_server).stderr

    led.say(ref, "Four")
    for _ in range(2):  # The same key again means that the first reply was lost.
        refused = dev.patch(item, json={"status": "review"}, headers={"Idempotency-Key": "a" * 16})
        assert (refused.status_code, refused.json()["error"]["code"]) == (409, "unseen")
        assert refused.text.count("> Four") == 1
    assert dev.patch(item, json={"status": "review"}, headers={"Idempotency-Key": "b" * 16}).is_success
    # A program may not read that key, so only what came over MCP spares it another run.
    assert sorted(led.queued()) == [("dev", ref), ("lead", ref)]
    reasons = str(next(each for each in led.runs("queued") if each["agent"] == "dev")["reasons"])
    assert [text in reasons for text in ("Two", "Three", "Four")] == [True, False, True]
