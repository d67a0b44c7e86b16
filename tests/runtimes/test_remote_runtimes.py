"""Webhooks and Claude Code routines."""

import re

import httpx
import pytest
from standardwebhooks import Webhook

from mustered.model.errors import Invalid, Refused
from tests.support.clone import eventually
from tests.support.remote_sessions import FIRED, SESSION
from tests.support.services import Reply, anthropic_error, http_service


@pytest.fixture
def connect(led, hosted, stack):
    def connect(runtime, *replies):
        queue = list(replies)
        service = stack.enter_context(http_service(lambda _: queue.pop(0) if len(queue) > 1 else queue[0]))
        url, token = f"{service.url}/v1/claude_code/routines/trig_01/fire", "sk-ant-oat01-0123456789"
        service.connected = led.do("connect_agent", handle="dev", runtime=runtime, url=url, token=token)
        return service

    return connect


def test_a_webhook_is_signed_and_its_token_acts_as_the_agent_until_the_run_ends(led, connect):
    service = connect("webhook", Reply(202))
    ref = led.new("Table", skill="db")
    (request,) = eventually(lambda: service.requests)
    data = Webhook(service.connected["signing_secret"]).verify(request.body, request.headers)["data"]
    assert (data["ref"], "## WEB-1: Table" in data["briefing"], data["token"] in data["briefing"]) == (ref, True, True)
    api = httpx.Client(base_url=data["url"], headers={"Authorization": f"Bearer {data['token']}"})
    assert api.patch(f"/api/items/{ref}", json={"status": "in-progress"}).status_code == 200
    led.wait(minutes=20), led.tick()
    assert api.patch(f"/api/items/{ref}", json={"status": "review"}).json()["handed_off_by"] == "dev"
    (run,) = led.ended()
    assert (run["status"], api.post("/api/work/end", json={"reply": "Bye"}).json()["reply"]) == ("completed", "Bye")
    assert data["token"] not in led.transcript(run)
    led.wait(minutes=3)
    assert api.get("/api/items").status_code == 401


@pytest.mark.parametrize(("runtime", "reply"), [("webhook", Reply(202)), ("claude-routine", FIRED)])
def test_a_remote_agent_is_handed_as_many_runs_as_it_has_slots_each_with_its_token(led, connect, runtime, reply):
    service = connect(runtime, reply)
    led.do("set_parallel", handle="dev", parallel=2)
    refs = [led.new(skill="db") for _ in range(3)]
    eventually(lambda: len(service.requests) == 2 and "has 2 slots" in led.why(refs[2]))
    assert len({re.search(rb"tsk_[\w-]+", request.body)[0] for request in service.requests}) == 2


def test_a_webhook_is_retried_with_back_off_under_one_delivery_id(led, connect):
    service = connect("webhook", Reply(503), Reply(429, headers={"retry-after": 100}), Reply(204, b""))
    led.new(skill="db")
    eventually(lambda: led.wait(seconds=2) or len(service.requests) == 3, 60)
    sent = [int(request.headers["webhook-timestamp"]) for request in service.requests]
    assert (sent[1] - sent[0] >= 5, sent[2] - sent[1] >= 100) == (True, True)
    assert len({request.headers["webhook-id"] for request in service.requests}) == 1


def test_a_redirect_does_not_carry_the_token_elsewhere(led, connect):
    service = connect("webhook", Reply(307, headers={"location": "/elsewhere"}))
    led.new(skill="db")
    assert (led.ended()[0]["status"], len(service.requests)) == ("failed", 1)


def test_a_routine_is_fired_as_its_api_says_and_its_session_link_is_on_the_timeline(led, connect):
    service = connect("claude-routine", FIRED)
    assert "routine-fire-payload" in service.connected["instructions"]
    ref = led.new(skill="db", description="word " * 100_000)
    (request,) = eventually(lambda: service.requests)
    wanted = {
        "authorization": "Bearer sk-ant-oat01-0123456789",
        "anthropic-version": "2023-06-01",
        "content-type": "application/json",
    }
    assert wanted.items() <= request.headers.items()
    assert (list(request.json), len(request.json["text"]) <= 65_536) == (["text"], True)
    assert re.search(r"The token tsk_\S+ acts as you", request.json["text"])
    eventually(lambda: led.tick() and f"dev: {ref} run started {SESSION}" in led.story(ref=ref))


def test_a_run_that_never_reaches_mustered_is_released_after_10_minutes_with_a_hint(led, connect):
    connect("claude-routine", FIRED)
    led.new(skill="db")
    eventually(lambda: led.runs() and led.runs()[0]["link"])
    led.wait(minutes=9), led.tick()
    assert len(led.runs("running")) == 1
    led.wait(minutes=1, seconds=1), led.tick()
    assert [(run["status"], "network access" in (run["note"] or "")) for run in led.runs()] == [
        ("released", True),
        ("queued", False),
    ]


@pytest.mark.parametrize(
    ("reply", "held_by"),
    [
        (anthropic_error(429, "rate_limit_error", "Hourly limit", retry_after=900), "rate limit"),
        (anthropic_error(401, "authentication_error", "Invalid token"), "dev is paused"),
        (anthropic_error(503, "overloaded_error", "Overloaded"), "overloaded or down"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_routines_errors_hold_the_work(led, connect, reply, held_by):
    connect("claude-routine", reply)
    ref = led.new(skill="db")
    led.ended()
    assert held_by in led.why(ref)


@pytest.mark.parametrize(
    "url", ["http://hooks.example/x", "https://user:pw@hooks.example", "file:///etc/passwd", "https://"]
)
def test_a_token_goes_only_to_a_safe_url(led, url):
    with pytest.raises(Invalid):
        led.do("connect_agent", handle="dev", runtime="webhook", url=url)


def test_a_pushed_agent_does_not_also_pull_and_doctor_sees_an_unreachable_server(led):
    led.do("connect_agent", handle="dev", runtime="webhook", url="https://hooks.example/x")
    with pytest.raises(Refused, match="webhook runtime"):
        led.work("dev")
    assert "--public-url" in led.cli("doctor", code=1).stdout
