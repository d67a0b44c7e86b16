"""What the providers' documented errors and odd replies come to, through real litellm."""

import json
from dataclasses import fields
from types import SimpleNamespace

import pytest

from mustered.model.connections import Connection, Provider, ProviderKind
from mustered.model.runs import Failure, Run, RunFailed
from mustered.model.runtimes import Runtime
from mustered.model.times import system_clock
from mustered.runs import provider_waits
from mustered.runs.job import Job
from mustered.runtimes import builtin_loop
from mustered.runtimes.models import wait_requests
from tests.support.coroutines import run
from tests.support.services import Reply, anthropic_error, model_service, openai_error

HELLO = {"role": "user", "content": "Hello"}


class Asking(Job):
    """A job with no run behind it, which notes its waits and does not sit through them."""

    current = Run(**{field.name: None for field in fields(Run)})

    async def sleep(self, seconds):
        self.db.append(seconds)

    async def ask(self, request, *arguments):
        return request is wait_requests.begin_wait and arguments[-1] < provider_waits.MOST_SECONDS

    def count(self, *totals):
        pass


@pytest.fixture(scope="module")
def ask():
    """Has the loop take one turn against these replies. Returns what came of it, its waits and its requests."""
    script = []

    def turn(kind, *replies, exchanges=()):
        script[:], waits = replies, []
        service.requests.clear()
        url = service.url + {"anthropic": "", "gemini": "/v1beta"}.get(kind, "/v1")
        values = dict.fromkeys(field.name for field in fields(Job)) | {
            "workspace": SimpleNamespace(clock=system_clock),
            "provider": Provider("llm", ProviderKind(kind), url),
            "connection": Connection(Runtime.BUILTIN, "llm", "a-model"),
            "db": waits,
            "mask": str,
            "stable_chars": 0,
            "is_renewal": True,
        }
        conversation = builtin_loop.Conversation([[HELLO], *exchanges], 10_000)
        try:
            outcome = run(builtin_loop._next_turn(Asking(**values), conversation, []))
        except RunFailed as failed:
            outcome = failed
        return outcome, waits, service.requests

    with model_service(lambda _: script.pop(0) if len(script) > 1 else script[0]) as service:
        yield turn


def gemini_error(message, *details):
    return Reply(429, {"error": {"code": 429, "message": message, "status": "RESOURCE_EXHAUSTED", "details": details}})


def ending(reason, **message):
    return Reply(body={"choices": [{"index": 0, "finish_reason": reason, "message": {"role": "assistant", **message}}]})


@pytest.mark.parametrize(
    ("kind", "reply"),
    [
        (
            "anthropic",
            anthropic_error(400, "invalid_request_error", "You have reached your specified API usage limits"),
        ),
        ("anthropic", Reply(429, {"error": {"details": {"error_code": "enforced_spend_limit_reached"}}})),
        ("openai", openai_error(429, "project_spend_limit_exceeded", "Limit reached")),
        ("openai", openai_error(429, "credit_balance_exhausted", "None left")),
        ("gemini", gemini_error("Your prepayment credits are depleted.")),
    ],
)
def test_a_spending_limit_waits_for_a_person_and_not_for_the_clock(ask, kind, reply):
    assert ask(kind, reply)[0].failure is Failure.CREDITS


@pytest.mark.parametrize(
    ("kind", "reply", "words"),
    [
        ("anthropic", anthropic_error(413, "request_too_large", "Over 32 MB"), "too long"),
        ("openai", openai_error(429, "rate_limit_exceeded", "Request too large for gpt-4o"), "too long"),
        ("openai", openai_error(400, "context_length_exceeded", "Over the limit"), "too long"),
        ("xai", Reply(400, {"error": "This model's maximum prompt length is 131072"}), "too long"),
        (
            "gemini",
            Reply(body={"candidates": [{"finishReason": "UNEXPECTED_TOOL_CALL"}], "usageMetadata": {}}),
            "fault",
        ),
        ("openai-compatible", ending("error", content="Half"), "fault"),
        ("openai-compatible", Reply(body={"choices": []}), "no reply"),
        ("openai", ending("stop", refusal="Not that"), "refused: Not that"),
    ],
)
def test_what_no_wait_can_mend_fails_the_run_and_says_why(ask, kind, reply, words):
    failed, waits, _ = ask(kind, reply)
    assert (failed.failure, words in str(failed), waits) == (Failure.ERROR, True, [])


def test_a_provider_is_given_the_time_that_it_asks_for(ask):
    delay = {"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": "34s"}
    said, waits, _ = ask("gemini", gemini_error("You exceeded your current quota", delay), "Done")
    assert (said.content, waits) == ("Done", [34])
    busy = [openai_error(503, "server_is_overloaded", "Busy", retry_after=seconds) for seconds in (20, 9000)]
    failed, waits, _ = ask("openai", *busy, "Done")
    assert (failed.failure, failed.wait_seconds, waits) == (Failure.OVERLOADED, 9000, [20])


def test_an_overload_is_tried_ever_more_rarely_for_nearly_five_minutes(ask):
    failed, waits, _ = ask("anthropic", anthropic_error(529, "overloaded_error", "Overloaded"))
    assert (failed.failure, waits) == (Failure.OVERLOADED, [2, 4, 8, 16, *[30] * 8])


@pytest.mark.parametrize("kind", ["anthropic", "openai", "gemini", "xai"])
def test_an_error_is_given_in_the_providers_own_words(ask, kind):
    later = {"retry-after": 9000}
    for reply, words in (
        (openai_error(401, "invalid_api_key", 'Incorrect "key"'), 'llm answered: Incorrect "key"'),
        (anthropic_error(404, "not_found_error", "model: a-model"), "llm answered: model: a-model"),
        (Reply(503, b"", later), "llm answered with an error and no message"),
    ):
        assert str(ask(kind, reply)[0]) == words


@pytest.mark.parametrize("status", [404, 500])
def test_a_model_that_takes_no_images_goes_on_without(ask, status):
    picture = builtin_loop.from_user("Look", ("data:image/png;base64,AAAA",))
    refusal = openai_error(status, "error", "This model does not support image input")
    said, waits, requests = ask("openai-compatible", refusal, "Done", exchanges=[[picture]])
    assert (said.content, waits, b"AAAA" in requests[-1].body) == ("Done", [], False)


@pytest.mark.parametrize("length", [10, 6000])
def test_claudes_thinking_is_sent_back_only_while_nothing_before_it_has_changed(ask, length):
    def exchange(n):
        thinking = {"type": "thinking", "thinking": "Hm", "signature": "c2lnbmVk"}
        content = [thinking, {"type": "tool_use", "id": f"t{n}", "name": "look", "input": {}}]
        usage = {"input_tokens": 1, "output_tokens": 1}
        said = ask(
            "anthropic", Reply(body={"content": content, "model": "m", "stop_reason": "tool_use", "usage": usage})
        )
        result = {"role": "tool", "tool_call_id": f"t{n}", "content": "x" * length}
        return [said[0].model_dump(exclude_none=True), result]

    sent = json.dumps(ask("anthropic", "Done", exchanges=[exchange(1), exchange(2)])[2][-1].json)
    assert (sent.count("c2lnbmVk"), "Your summary" in sent) == ((2, False) if length == 10 else (0, True))
