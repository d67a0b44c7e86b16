"""What each runtime uses is counted and priced, also when its run is stopped, so that the caps bind."""

import json
import sys
from types import SimpleNamespace

import pytest

from mustered.runtimes.models import prices
from mustered.runtimes.models.offline_litellm import litellm
from tests.support.clone import eventually
from tests.support.commands import FAKE, preset
from tests.support.logins import connect, login_of
from tests.support.sandboxes import needs_bubblewrap
from tests.support.services import Reply


def list_price(model, fresh, cached, written):
    row = litellm.model_cost[model]
    rates = row["input_cost_per_token"], row["cache_read_input_token_cost"], row["output_cost_per_token"]
    return pytest.approx(sum(count * rate for count, rate in zip((fresh, cached, written), rates, strict=True)))


@pytest.fixture
def codex(led, hosted, monkeypatch):
    monkeypatch.setenv("CODEX_API_KEY", "sk-codex-0123456789")

    def start(scenario, **options):
        preset(led, "codex", scenario, env=["CODEX_API_KEY"], **options)
        return led.new(skill="db")

    return start


@pytest.mark.parametrize("scenario", ["ok", "no-log"])
def test_codex_on_an_api_key_is_priced_and_can_work_unconfined(led, codex, scenario):
    codex(scenario, model="gpt-5.4", unconfined=True)
    (run,) = led.ended()
    assert (run["status"], run["tokens"], run["cost"]) == ("completed", 123, list_price("gpt-5.4", 50, 50, 23))
    assert "codex_otel" not in led.transcript(run)


def test_a_codex_run_that_is_stopped_counts(led, codex):
    ref = codex("thinking")
    eventually(lambda: any(run["tokens"] for run in led.runs("running")))
    led.cli("run", "cancel", ref)
    assert [led.ended()[0][key] for key in ("tokens", "cost")] == [123, list_price("gpt-5.4", 50, 50, 23)]


def test_the_cap_on_money_stops_codex_and_holds_its_work(led, codex):
    led.do("set_limits", limits=["agent_daily_dollars=0.002"])
    ref = codex("looping")
    run = led.ended()[0]
    assert (run["status"], run["cost"] >= 0.002, "0.002 dollars" in run["note"]) == ("interrupted", True, True)
    assert "0.002 dollars" in led.why(ref)


@pytest.mark.parametrize("is_stopped", [False, True])
def test_an_acp_agent_counts_every_call_and_not_its_largest_context(led, hosted, tmp_path, monkeypatch, is_stopped):
    monkeypatch.setenv("GEMINI_API_KEY", "gemini-0123456789")
    program = led.write(tmp_path / "gemini", f'#!/bin/sh\nexec {sys.executable} {FAKE} acp gemini "$@"')
    program.chmod(0o755)
    if is_stopped:
        led.do("set_limits", limits=["daily_tokens=4000"])
    options = {"preset": "acp", "env": ["GEMINI_API_KEY"], "unconfined": True, "yes": True}
    led.do(
        "connect_agent", handle="dev", runtime="command", command=[str(program), *["--hang"] * is_stopped], **options
    )
    led.new(skill="db")
    ending = (
        ["interrupted", 4800, None] if is_stopped else ["completed", 4800, list_price("gemini-2.5-pro", 4500, 0, 300)]
    )
    assert [led.ended()[0][key] for key in ("status", "tokens", "cost")] == ending


@needs_bubblewrap
def test_the_call_that_renews_a_login_counts_with_its_run(led, hosted, home):
    led.write(home / ".claude/.credentials.json", json.dumps(login_of("old", 5)))
    result = {"type": "result", "subtype": "success", "total_cost_usd": 0.25, "modelUsage": {"m": {"inputTokens": 10}}}
    connect(led, f"echo '{json.dumps(result)}'"), led.new(skill="db")
    assert [led.ended()[0][key] for key in ("tokens", "cost")] == [20, 0.5]


@pytest.mark.parametrize(
    ("name", "charged", "cost"),
    [("gpt-99-acme", None, 0.015), ("some/model", 0.07, 0.07), ("gpt-oss:20b", None, None), ("qwen3", None, None)],
)
def test_a_model_that_litellm_does_not_list_is_priced_unless_it_may_be_free(led, model, name, charged, cost):
    usage = {"prompt_tokens": 1000, "completion_tokens": 100, "total_tokens": 1100, "cost": charged}
    choice = {"index": 0, "finish_reason": "stop", "message": {"role": "assistant", "content": "Done"}}
    model(lambda _: Reply(body={"choices": [choice], "usage": usage}), kind="openai-compatible", name=name)
    led.new(skill="db")
    assert led.ended()[0]["cost"] == (cost and pytest.approx(cost))


def test_a_known_hosts_model_has_that_hosts_price():
    name = next(name for name, row in litellm.model_cost.items() if name.startswith("groq/") and row["mode"] == "chat")
    reply = SimpleNamespace(usage=litellm.Usage(prompt_tokens=1000, completion_tokens=0), _hidden_params={})
    cost = prices.of_reply(reply, name.removeprefix("groq/"), "https://api.groq.com/openai/v1")
    assert cost == pytest.approx(1000 * litellm.model_cost[name]["input_cost_per_token"])


def test_a_model_that_is_newer_than_the_list_costs_what_the_last_of_its_line_does(monkeypatch):
    row = litellm.model_cost["claude-haiku-4-5"]
    for name, price in (("claude-acme-5-9", 9e-6), ("claude-acme-5-10", 4e-6), ("claude-acme-6-pro", 9e-6)):
        monkeypatch.setitem(litellm.model_cost, name, row | {"input_cost_per_token": price})
    assert prices.of_tokens("claude-acme-6-20270301", read=1000, written=0) == pytest.approx(0.004)
