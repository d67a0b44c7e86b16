"""The daily caps hold across the runs that are under way at once."""

import json

import pytest

from mustered.daemon import dispatcher
from tests.support.clone import eventually

CONNECTED = {"type": "system", "subtype": "init", "mcp_servers": [{"name": "mustered", "status": "connected"}]}


def claude(ws, agent, folder, *events):
    """It notes its budget, prints the events and goes on until it is stopped."""
    lines = "".join(f"echo '{json.dumps(event)}'; " for event in (CONNECTED, *events))
    script = f'until [ "$1" = --max-budget-usd ]; do shift; done; echo $2 >> {folder}/budgets; {lines}exec sleep 99'
    options = {"preset": "claude", "command": ["sh", "-c", script, "claude"], "unconfined": True, "yes": True}
    ws.do("connect_agent", handle=agent, runtime="command", **options)


def budgets(folder, count):
    return eventually(lambda: len(found := (folder / "budgets").read_text().split()) == count and [*map(float, found)])


def reply(written):
    """As Claude Code 2.1 prints a streamed reply: the message comes before its `output_tokens` are known."""
    message = {"id": "m1", "model": "claude-next", "usage": {"input_tokens": 1000, "output_tokens": 1}, "content": []}
    return (
        {"type": "stream_event", "event": {"type": "message_start", "message": message}},
        {"type": "assistant", "message": message},
        {"type": "stream_event", "event": {"type": "message_delta", "usage": {"output_tokens": written}}},
        {"type": "stream_event", "event": {"type": "message_stop"}},
    )


def test_each_run_of_a_team_may_use_all_that_is_left_and_together_they_stop_at_the_cap(
    led, hosted, tmp_path, monkeypatch
):
    monkeypatch.setattr(dispatcher, "_LAST_WORDS_SECONDS", 0)
    for agent in ("pm", "lead", "dev", "qa"):
        claude(led, agent, tmp_path, *reply(written=259_800))  # That is $13.
    ref = led.new(assignee="dev")
    eventually(lambda: [run["cost"] for run in led.runs()] == [pytest.approx(13)])
    led.new(assignee="qa")
    assert budgets(tmp_path, 2) == [20, 12]
    assert [(run["status"], run["tokens"]) for run in led.ended(2)] == [("interrupted", 260_800)] * 2
    assert "has used its 25" in led.why(ref)


def test_commands_that_together_pass_the_cap_on_tokens_are_stopped_and_wait(led, hosted, tmp_path, monkeypatch):
    monkeypatch.setattr(dispatcher, "_LAST_WORDS_SECONDS", 0)
    led.do("set_limits", limits=["daily_tokens=1000"])
    message = {"id": "m1", "model": "unpriced", "usage": {"input_tokens": 600}, "content": []}
    for agent in ("dev", "qa"):
        claude(led, agent, tmp_path, {"type": "assistant", "message": message})
    ref, _ = led.new(assignee="dev"), led.new(assignee="qa")
    assert [(run["status"], run["tokens"]) for run in led.ended(2)] == [("interrupted", 600)] * 2
    assert "has used its 1,000 tokens" in led.why(ref)
