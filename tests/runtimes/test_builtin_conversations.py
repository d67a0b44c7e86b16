"""Resuming, summarising and caching in the builtin loop."""

import json
import re

from hypothesis import given, settings
from hypothesis import strategies as st

from mustered.runs import conversations
from mustered.runtimes.builtin_conversation import Conversation, from_user
from mustered.store.state import state
from tests.support.pages import signed_in
from tests.support.services import KEY, Reply, call, openai_error


def blocks(request):
    """The prompt as Anthropic's cache reads it, and the places of its marks."""
    found = [block for message in request.json["messages"] for block in message["content"]]
    return found, [place for place, block in enumerate(found) if block.pop("cache_control", None)]


def kept(led):
    with state.opened(led.workspace) as db:
        return "".join(conversations._TEXTS.all(db).values())


def test_a_returning_run_sends_the_same_bytes_and_then_only_the_news_until_that_is_wrong_or_dearer(led, model):
    def script(turn):
        if "> Refuse" in turn.text and "# A new run on" in turn.text:
            return openai_error(400, "invalid_request_error", "A block is not valid")
        if not service.requests[1:]:
            led.say("WEB-2", "Log it too")
        return [call("end_run")] if turn.number else [call("get_item", ref=long)]

    def is_resumed(words):
        count, first = len(led.runs()), len(service.requests)
        led.say(ref, words)
        assert led.ended(count + 1)[-1]["status"] == "completed"
        assert words in service.requests[first].body.decode()
        return b"# A new run on" in service.requests[-1].body

    long = led.new(status="backlog", description="word " * 3000)
    service = model(script, kind="anthropic", name="claude-sonnet-4-5")
    ref = led.new(skill="db")
    led.ended()
    assert is_resumed("Use a view")
    (opening, first_marks), (before, _), (after, marks) = map(blocks, service.requests[:3])
    assert (after[: len(before)], "> Use a view" in after[-1]["text"]) == (before, True)
    assert json.dumps(after).count("Log it too") == 1
    assert (first_marks, marks) == ([0, 1], [0, len(before) - 1, len(after) - 1])
    assert "# You are" in opening[0]["text"] and ref not in opening[0]["text"]
    assert "goes on with the conversation" in led.transcript(led.runs()[-1])

    assert not is_resumed("Refuse") and "after all, since resuming failed" in led.transcript(led.runs()[-1])
    led.do("set_guidelines", scope="WEB", text="Write in French.")
    assert not is_resumed("With new guidelines")
    led.do("connect_agent", handle="dev", runtime="builtin", model="claude-opus-4-5")
    assert not is_resumed("With another model")
    count = len(led.runs())
    led.update(ref, parent=long), led.ended(count + 1)
    assert b"# A new run on" not in service.requests[-1].body
    led.wait(minutes=6)
    assert not is_resumed("With a cold cache")

    assert "With a cold cache" in kept(led)
    led.do("pause"), led.wait(minutes=61), conversations.chore(led.workspace)
    assert kept(led) == ""


def test_a_secret_is_not_kept_and_cached_tokens_are_counted_and_priced_as_such(led, model, hosted):
    usage = {"input_tokens": 1000, "cache_read_input_tokens": 20_000, "cache_creation_input_tokens": 2000}
    said = {"content": [{"type": "text", "text": f"I saw {KEY}."}], "stop_reason": "end_turn", "model": "m"}
    reply = Reply(body=said | {"usage": usage | {"output_tokens": 100}})
    model(lambda _: reply, kind="anthropic", name="claude-sonnet-4-5")
    led.do("set_limits", limits=["daily_tokens=23000"])
    ref = led.new(skill="db", status="In progress")
    run = led.ended()[0]
    assert "I saw" in kept(led) and KEY not in kept(led)
    # At $3 a million: a tenth for what is read from the cache, a quarter more to write to it, five times for output.
    assert (run["tokens"], run["cached_tokens"]) == (23_100, 20_000)
    assert round(run["cost"], 6) == round(3e-6 * (1000 + 2000 + 2500 + 500), 6)
    assert "20,000 of them cached" in led.cli("run", "show", run["id"]).stdout
    assert "20,000 of them cached" in led.cli("limits").stderr
    with signed_in(hosted) as browser:
        pages = [browser.get(path).text for path in (f"/runs/{run['id']}", "/agents/dev/activity")]
    assert all("23,100 tokens (20,000 of them cached)" in page for page in pages)
    led.wait(minutes=2), led.tick()
    assert "\ncached_tokens: 20000\n" in next(led.path.glob(f"runs/*/*/*/{run['id']}.md")).read_text()
    led.say(ref, "Go on"), led.tick()
    assert "23,000 tokens" in led.cli("why", ref).stdout


def test_a_long_conversation_is_summarised_with_what_people_said_and_is_not_resumed(led, model):
    reads = iter(range(8))

    def script(turn):
        if len(turn.text) > 90_000:
            return openai_error(400, "context_length_exceeded", "This model's maximum context length is 30000 tokens.")
        if "Call no tool now" in turn.text:
            return "The schema has two tables."
        if "> Never drop a column" in turn.text and next(reads, None) is not None:
            if turn.number == 1 and "Keep the old name" not in turn.text:
                led.say(ref, "Keep the old name")
                return [call("update_item", ref=ref, status="Review")]
            if turn.number == 2 and "Add an index" not in turn.text:
                led.say(ref, "Add an index")
            return [call("get_item", ref=long)]
        return [call("end_run")]

    long = led.new(status="backlog", description="word " * 3000)
    service, ref = model(script), led.new(skill="db")
    led.ended(), led.say(ref, "Never drop a column")
    run = led.ended(2)[1]
    sent = [request.json["messages"] for request in service.requests]
    asking = next(messages for messages in sent if "Call no tool now" in json.dumps(messages))
    assert asking[:-1] in sent
    briefing, _, told = [each[0]["content"] for each in sent if "two tables" in each[0]["content"]][-1].partition(
        "word for word"
    )
    assert ("# You are" in briefing, "two tables" in briefing) == (True, True)
    assert re.search(r"Never drop a column.*you cannot .*Keep the old name.*Add an index", told, re.DOTALL)
    assert (run["status"], run["steps"], "two tables" in led.transcript(run)) == ("completed", 9, True)
    led.say(ref, "Thanks")
    assert "briefing: # You are" in led.transcript(led.ended(3)[2])


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.lists(st.tuples(st.integers(0, 9000), st.booleans(), st.booleans()), max_size=12))
def test_a_conversation_changes_only_when_it_is_too_long_and_never_loses_what_it_was_told(turns):
    conversation, told = Conversation([[from_user("Briefing")]], 8000), []
    for number, (length, is_told, is_summarised) in enumerate(turns):
        exchange = [
            {"role": "assistant", "content": "Hm"},
            {"role": "tool", "tool_call_id": "", "content": "x" * length},
        ]
        told += [f"Word {number}."] * is_told
        conversation.exchanges.append(exchange + [from_user(f"Word {number}.")] * is_told)
        before, fits = json.dumps(conversation.messages), conversation.size() <= conversation.room
        if is_summarised and not fits:
            conversation.summarise("So far")
        conversation.fit()
        after = json.dumps(conversation.messages)
        assert conversation.size() <= conversation.room and (after == before) >= fits
        assert sorted(told, key=after.index) == told
