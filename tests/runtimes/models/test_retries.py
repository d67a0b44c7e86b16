"""Riding out a provider in a real server, and what people are told meanwhile."""

import threading

from tests.support.clone import eventually
from tests.support.pages import links, signed_in, words
from tests.support.services import anthropic_error, call, openai_error


def waits(ws, ref):
    return ws.do("get_run", id=ref)["waits"] or {}


def test_a_rate_limit_and_minutes_of_overload_are_waited_out_with_the_conversation_kept(led, model, hosted):
    faults = [anthropic_error(529, "overloaded_error", "Overloaded", retry_after=70)] * 2
    faults.append(anthropic_error(429, "rate_limit_error", "Slow down", retry_after=3))
    led.do("set_limits", limits=["run_minutes=10080"])  # The clock races ahead below.
    service = model(
        lambda turn: (faults.pop() if faults else [call("end_run")]) if turn.number else [call("list_members")],
        kind="anthropic",
    )
    ref = led.new(skill="db")
    eventually(lambda: "Trying again in 3 seconds" in "".join(map(led.transcript, led.runs())), 60)
    led.wait(seconds=3)
    eventually(lambda: "overloaded" in waits(led, ref).get("text", ""))
    with signed_in(hosted) as browser:
        assert "waiting for llm until " in words(browser.get("/boards/WEB").text)
        for page in (f"/items/{ref}", f"/runs/{ref}"):
            said = words(browser.get(page, follow_redirects=True).text)
            assert "llm is overloaded or down, so the run waits and tries again at " in said
    eventually(lambda: led.wait(seconds=10) or led.runs("completed"), 60)
    assert (len(led.runs()), led.alerts(), len({request.body for request in service.requests[1:]})) == (1, [], 1)


def test_a_provider_that_does_not_answer_is_named_within_a_minute_and_a_late_answer_counts(led, model):
    answer = threading.Event()
    service = model(lambda turn: answer.wait(60) and [call("end_run")])
    ref = led.new(skill="db")
    eventually(lambda: service.requests, 60), led.wait(seconds=45)
    eventually(lambda: "llm has not answered for over 45 seconds, and is given until" in led.why(ref))
    assert "waits: llm has not answered" in led.cli("run", "show", ref).stdout
    answer.set()
    assert (led.ended()[0]["status"], len(service.requests)) == ("completed", 1)


def test_a_cli_takes_over_from_a_limited_provider_and_the_receipt_says_so(led, model):
    limited = [openai_error(429, "rate_limit_exceeded", "Slow down", retry_after=600)]
    model(lambda turn: limited.pop() if limited else [call("end_run")])
    led.cli("agent", "connect", "dev", "command", "--unconfined", "--yes", "--fallback", "1", "--", "true")
    ref = led.new(skill="db")
    second = led.ended(2)[1]
    assert "served by: true (fallback 1)" in led.cli("run", "show", second["id"]).stdout
    led.wait(minutes=10), led.new(skill="db")
    assert [(run["status"], run["provider"], run["fallback"]) for run in led.ended(3)] == [
        *(("interrupted", "llm", None), ("completed", "true", 1), ("completed", "llm", None))
    ]
    led.wait(minutes=2)
    eventually(lambda: (led.tick(), "on the fallback true" in led.cli("log", ref).stdout)[1])


def test_a_wrong_key_is_said_plainly_at_every_door_and_a_new_key_starts_the_work(led, model, hosted):
    refusal = openai_error(401, "invalid_api_key", "Incorrect API key provided")
    model(lambda turn: [call("end_run")] if "right" in turn.request.headers["authorization"] else refusal)
    ref = led.new(skill="db")
    assert led.ended()[0]["note"] == "llm refused the key or login (llm answered: Incorrect API key provided)."
    with signed_in(hosted) as browser:
        pages = [browser.get(path).text for path in ("/boards/WEB", f"/items/{ref}", f"/runs/{ref}", "/agents/dev")]
    assert ("key refused" in words(pages[0]), "Start now" in pages[2]) == (True, False)
    assert all("Incorrect API key" in page and "/settings/providers" in links(page) for page in pages)
    for command in (("why", ref), ("run", "start", ref), ("run", "show", ref), ("run", "list"), ("agent", "list")):
        said = led.cli(*command).output
        assert ("Incorrect API key" in said, "mustered provider edit llm" in said, "litellm" in said) == (1, 1, 0)
    led.do("update_provider", name="llm", key="sk-the-right-one")
    assert led.ended(2)[1]["status"] == "completed"


def test_a_call_that_is_given_up_counts_as_an_outage(led, model, monkeypatch):
    monkeypatch.setattr("mustered.runs.provider_waits.CALL_SECONDS", 0.05)
    over = threading.Event()
    model(lambda turn: over.wait(60) and "Late")
    ref = led.new(skill="db")
    led.ended(), over.set()
    assert ("is overloaded or down" in led.why(ref), "gave no answer within" in led.why(ref)) == (True, True)
