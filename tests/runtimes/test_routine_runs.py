"""Routines on each runtime, under a real dispatcher."""

import json
import shlex

import httpx
import pytest

from tests.support.clone import eventually
from tests.support.commands import preset, shell, written
from tests.support.connector import SECRET, hosting_service
from tests.support.routines import JOURNAL, add, firings, receipts
from tests.support.served import Served
from tests.support.services import Reply, call, http_service, openai_error


def ended(ws):
    return eventually(lambda: (last := firings(ws)[-1])["status"] not in ("queued", "running") and last, 60)


def test_a_models_routine_asks_first_has_a_cost_and_shows_a_change_of_model_as_drift(led, model, stack):
    def script(turn):
        if turn.request.json["model"] != "gpt-4o":
            return "Nothing."
        return f"Total: 4\n{JOURNAL}" if turn.number else [call("hosting__deploy", version="7")]

    model(script), add(led, checks=["contains total"])
    url = stack.enter_context(hosting_service(deployed := [])) + "/mcp"
    led.do("add_connector", name="hosting", url=url, header="Authorization", secret=SECRET, agent="dev")
    led.do("update_connector", name="hosting", ask=["deploy"]), led.do("run_routine", name="digest")
    (asked,) = eventually(lambda: led.do("list_approvals")["items"], 60)
    assert (deployed, asked["subject"]) == ([], "routine digest")
    assert all(each in led.cli("approval", "list").stdout for each in ("routine digest", asked["run"]))
    led.do("decide_approval", id=asked["id"], allow=True)
    firing = ended(led)
    assert (deployed, firing["cost"] > 0, firing["runs"][0]["passed"]) == (["7"], True, True)
    assert "model: gpt-4o\n" in receipts(led)[0]
    led.do("connect_agent", handle="dev", runtime="builtin", provider="llm", model="gpt-4o-mini")
    assert "FAILED: contains total" in led.cli("routine", "run", "digest", "--wait", code=1).stdout
    assert led.do("get_routine_results", name="digest")["drift"]["switches"] == ["model: gpt-4o → gpt-4o-mini"]


def test_a_chain_waits_for_credits_and_goes_on_past_a_run_that_is_out_of_steps(led, model):
    def script(turn):
        if not led.refs(all=True):
            return openai_error(429, "insufficient_quota", "You exceeded your current quota.")
        return [call("list_members")] if "is iteration 1" in turn.text else "PROGRESS: finished"

    model(script, steps=2), add(led, iterations=2), led.do("run_routine", name="digest")
    eventually(lambda: "out of credits" in (firings(led)[0]["note"] or ""), 60)
    led.move("WEB-1", "done")
    firing = ended(led)
    assert [(run["round"], run["outcome"]) for run in firing["runs"]] == [
        (1, "failed"),
        (1, "out_of_steps"),
        (2, "completed"),
    ]
    assert (firing["status"], "used all of its steps" in led.do("get_routine", name="digest")["notes"]) == (
        "completed",
        True,
    )


def test_a_commands_whole_output_is_its_reply_and_its_failure_is_told(led, hosted):
    shell(led, "echo Total; echo TODO >&2; seq 50; echo 'WHY: count'")
    add(led, checks=["contains total", "not_contains todo"])
    assert "WHY: count" in led.cli("routine", "run", "digest", "--wait").stdout
    shell(led, "echo broken >&2; exit 3"), led.do("run_routine", name="digest")
    assert (ended(led)["status"], led.queued()) == ("failed", [])
    assert led.alerts() == ["The routine digest failed. The command exited with status 3. broken"]


def test_a_chain_whose_server_is_killed_is_resumed_not_lost_and_not_doubled(led, home):
    waits = 'case "$(cat)" in *"was cut off"*) ;; *"is iteration 2"*) echo yes > waiting; sleep 60;; esac'
    shell(led, f"{waits}; echo 'PROGRESS: a step'")
    add(led, iterations=3), led.do("run_routine", name="digest")
    with Served(led) as server:
        written(home, "waiting"), server.process.kill()
    with Served(led):
        firing = ended(led)
    runs = [(run["round"], run["outcome"]) for run in firing["runs"]]
    assert runs == [(1, "completed"), (2, "interrupted"), (2, "completed"), (3, "completed")]
    assert (len(firings(led)), led.do("get_routine", name="digest")["notes"].count("a step")) == (1, 3)


def test_a_weekly_routine_whose_server_is_killed_as_it_starts_is_resumed_not_lost_and_not_doubled(led, home):
    shell(led, 'case "$(cat)" in *"was cut off"*) echo Done;; *) echo yes > waiting; sleep 60;; esac')
    slot = f"weekly on {led.workspace.clock():%A at %H:%M}"
    led.wait(minutes=-5), led.chore("automation.scheduler"), add(led, schedule=slot), led.wait(minutes=5)
    with Served(led) as server:
        written(home, "waiting"), server.process.kill()
    with Served(led):
        firing = ended(led)
    led.wait(minutes=20), led.chore("automation.scheduler")
    assert (firing["source"], [run["outcome"] for run in firing["runs"]]) == ("schedule", ["interrupted", "completed"])
    (scheduled,) = led.do("list_schedules")["items"]
    assert (len(firings(led)), [each["outcome"] for each in scheduled["slots"]]) == (1, ["fired"])


def test_each_preset_runs_a_routine_and_its_last_message_is_graded(led, hosted):
    add(led, checks=["matches ^Built it$"])
    for kind, cost in (("claude", 0.25), ("codex", None), ("acp", 0.25)):
        preset(led, kind), led.do("run_routine", name="digest")
        (run,) = ended(led)["runs"]
        assert (run["output"], run["passed"], run["cost"]) == ("Built it", True, cost), led.transcript(run)


def test_claudes_empty_result_leaves_its_last_message_as_the_reply(led, hosted):
    said = {"type": "assistant", "message": {"content": [{"type": "text", "text": "Total: 4"}]}}
    events = map(json.dumps, (said, {"type": "result", "subtype": "success", "result": ""}))
    shell(led, f"printf '%s\\n' {shlex.join(events)}", preset="claude")
    add(led), led.do("run_routine", name="digest")
    assert ended(led)["runs"][0]["output"] == "Total: 4"


@pytest.mark.parametrize("runtime", ["webhook", "claude-routine"])
def test_a_remote_agent_gets_the_routine_and_reports_back(led, hosted, stack, runtime):
    service = stack.enter_context(
        http_service(lambda _: Reply(body={"claude_code_session_url": "https://example.com/s"}))
    )
    url = f"{service.url}/v1/claude_code/routines/trig_01/fire"
    led.do("connect_agent", handle="dev", runtime=runtime, url=url, token="sk-ant-oat01-0123456789")
    add(led, sentry=True), led.do("run_routine", name="digest")
    (request,) = eventually(lambda: service.requests)
    told = request.json.get("text") or request.json["data"]["briefing"]
    assert ("Summarize the spend." in told, "SENTRY: <" in told) == (True, True)
    headers = {"Authorization": f"Bearer {told.partition('The token ')[2].split()[0]}"}
    httpx.post(f"{hosted.url}/api/work/end", json={"reply": f"{JOURNAL}SENTRY: calm"}, headers=headers)
    assert (ended(led)["note"], "sentry: calm" in receipts(led)[0]) == ("This is the baseline.", True)
