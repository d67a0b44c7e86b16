"""The daily caps hold across the runs that are under way at once."""

import json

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


def test_runs_at_once_share_what_is_left_and_one_that_finds_nothing_says_so(led, hosted, tmp_path):
    for count, agent in enumerate(("dev", "qa"), 1):  # Each starts before the next is connected.
        claude(led, agent, tmp_path), led.new(assignee=agent), budgets(tmp_path, count)
    assert budgets(tmp_path, 2) == [20, 5]
    claude(led, "lead", tmp_path), led.do("connect_agent", handle="pm", runtime="mcp")
    ref, _ = led.new(assignee="lead"), led.new(assignee="pm")
    assert eventually(lambda: led.work("pm")["run"])  # It spends none of this money.
    assert "set aside for the runs under way" in led.why(ref)
    led.do("pause"), led.do("resume")
    assert sorted(budgets(tmp_path, 5)[2:]) == [8.33, 8.33, 8.34]


def test_commands_that_together_pass_the_cap_on_tokens_are_stopped_and_wait(led, hosted, tmp_path, monkeypatch):
    monkeypatch.setattr(dispatcher, "_LAST_WORDS_SECONDS", 0)
    led.do("set_limits", limits=["daily_tokens=1000"])
    message = {"id": "m1", "model": "unpriced", "usage": {"input_tokens": 600}, "content": []}
    for agent in ("dev", "qa"):
        claude(led, agent, tmp_path, {"type": "assistant", "message": message})
    ref, _ = led.new(assignee="dev"), led.new(assignee="qa")
    assert [(run["status"], run["tokens"]) for run in led.ended(2)] == [("interrupted", 600)] * 2
    assert "has used its 1,000 tokens" in led.why(ref)
