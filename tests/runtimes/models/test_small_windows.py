"""A server that drops what does not fit in its window, and reports no error, as Ollama does."""

import json

import pytest

from tests.support.services import Reply, call, model_service


@pytest.fixture
def ollama(led, hosted, stack):
    def connect(window, script, *, is_listed=True):
        def answer(turn):
            read = min(len(turn.request.body) // 4, window)
            message = {"role": "assistant", "content": "Done"}
            for name, arguments in script(turn):
                function = {"name": name, "arguments": json.dumps(arguments)}
                message["tool_calls"] = [{"id": f"call_{turn.number}", "type": "function", "function": function}]
            usage = {"prompt_tokens": read, "completion_tokens": 10, "total_tokens": read + 10}
            return Reply(body={"choices": [{"index": 0, "finish_reason": "stop", "message": message}], "usage": usage})

        loaded = [{"name": "other:8b", "context_length": 512}, {"name": "qwen3:latest", "context_length": window}]
        service = stack.enter_context(model_service(answer, {"/api/ps": {"models": loaded}} if is_listed else None))
        led.do("add_provider", name="local", kind="openai-compatible", url=f"{service.url}/v1")
        led.do("connect_agent", handle="dev", runtime="builtin", model="qwen3")
        return service

    return connect


@pytest.mark.parametrize("is_listed", [True, False])
def test_a_reply_to_a_briefing_that_was_cut_is_not_acted_on_and_the_run_names_the_fix(led, ollama, is_listed):
    ollama(4096, lambda turn: [call("comment", ref="WEB-1", body="A guess")][turn.number :], is_listed=is_listed)
    ref = led.new(skill="db", description="Some words. " * 1600)
    run = led.ended()[0]
    assert (run["status"], run["tokens"], led.get(ref)["comments"]) == ("failed", 4106, [])
    assert ("only 4,096 tokens" in run["note"], "OLLAMA_CONTEXT_LENGTH=32768" in run["note"]) == (True, True)


def test_a_long_run_stays_within_the_window_and_keeps_its_briefing(led, ollama):
    long = led.new(status="backlog", description="Many words. " * 3000)
    reads = iter([[call("get_item", ref=long)]] * 4)
    service = ollama(16_384, lambda turn: [] if "Call no tool now" in turn.text else next(reads, []))
    led.new(skill="db")
    (run,) = led.ended()
    assert (run["status"], run["steps"], "only 16,384 tokens" in led.transcript(run)) == ("completed", 4, True)
    assert all(len(request.body) < 16_384 * 3 and b"# You are" in request.body for request in service.requests)


def test_a_window_that_is_large_enough_goes_unmentioned(led, ollama):
    ollama(65_536, lambda _: []), led.new(skill="db", description="Слова и 言葉. " * 800)
    (run,) = led.ended()
    assert (run["status"], "OLLAMA" in led.transcript(run)) == ("completed", False)
