"""The command runtime, with real processes."""

import os
import pty
import shutil
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import pytest

from mustered.model.connections import Connection, Preset
from mustered.model.errors import Unconfirmed
from mustered.model.runs import RunFailed
from mustered.model.runtimes import Runtime
from mustered.runtimes.coding_clis import acp_agent
from tests.support.clone import Clone, eventually
from tests.support.commands import FAKE, preset, shell, written
from tests.support.forks import Forked
from tests.support.processes import is_gone
from tests.support.served import Served


def test_running_a_command_unconfined_takes_explicit_consent(led):
    with pytest.raises(Unconfirmed, match="unconfined"):
        led.do("connect_agent", handle="dev", runtime="command", command=["sh"], unconfined=True)
    led.do("set_sandbox", engine="off")
    connect = ("agent", "connect", "dev", "command")
    assert "--yes" in led.cli(*connect, "--", "sh", "-c", "true", code=1).stderr
    assert "sh -c true (unconfined)" in led.cli(*connect, "--yes", "--", "sh", "-c", "true").stdout


def test_a_command_gets_the_briefing_a_folder_and_the_cli_as_the_agent(led, hosted, home):
    shell(
        led, 'cat > briefing.md; mustered comment "$MUSTERED_ITEM" "From the run" >/dev/null; echo warn >&2; echo Bye'
    )
    ref = led.new("Table", skill="db")
    (run,) = led.ended()
    assert "## WEB-1: Table" in written(home, "briefing.md")
    assert (run["status"], run["reply"], "output: warn" in led.transcript(run)) == ("completed", "Bye", True)
    assert ([comment["author"] for comment in led.get(ref)["comments"]], led.queued()) == (["dev"], [])
    assert led.git("log", "-1", "--format=%(trailers:key=Run,valueonly)") == run["id"]


def test_the_servers_secrets_reach_neither_the_agent_nor_a_log_nor_git(ws, monkeypatch, home):
    (
        monkeypatch.setenv("DATABASE_PASSWORD", "servers-own-secret"),
        monkeypatch.setenv("CHOSEN_TOKEN", "passed-on-secret"),
    )
    ws.do("update_settings", quiet_period=0)
    shell(
        ws,
        'env | tee env.txt; mustered comment WEB-1 "$MUSTERED_TOKEN $CHOSEN_TOKEN"; env >&2; exit 3',
        env=["CHOSEN_TOKEN"],
    )
    with Served(ws) as server:
        ws.new(skill="db")
        run = ws.ended()[0]
        logged = server.logged()
    environment = dict(line.split("=", 1) for line in written(home, "env.txt").split("\n"))
    assert ("DATABASE_PASSWORD" in environment, environment["CHOSEN_TOKEN"]) == (False, "passed-on-secret")
    assert ws.get("WEB-1")["comments"][0]["body"] == "[secret] [secret]"
    seen = ws.transcript(run) + logged + ws.git("log", "-p") + str(ws.runs())
    assert not any(
        secret in seen for secret in ("servers-own-secret", "passed-on-secret", environment["MUSTERED_TOKEN"])
    )


def test_cancelling_kills_the_whole_process_tree_and_the_token(led, hosted, home):
    daemon = "import os, time; os.setsid(); os.fork() and os._exit(0); print(os.getpid(), flush=True); time.sleep(99)"
    detach = f"{sys.executable} -c '{daemon}'"
    shell(led, f'echo "$MUSTERED_TOKEN" > token; {detach} > child.pid; echo $$ > shell.pid; sleep 99')
    ref = led.new(skill="db")
    pids = written(home, "child.pid"), written(home, "shell.pid")
    api = hosted.http()
    api.headers["Authorization"] = f"Bearer {written(home, 'token')}"
    assert api.get("/api/items").status_code == 200
    led.cli("run", "cancel", ref)
    assert api.post(f"/api/items/{ref}/comments", json={"body": "Late"}).status_code == 401
    eventually(lambda: all(map(is_gone, pids)))
    assert ([run["status"] for run in led.runs()], led.get(ref)["comments"]) == (["cancelled"], [])


def test_after_a_kill_the_cut_off_runs_processes_end_and_it_goes_first(ws, home):
    ws.do("update_settings", quiet_period=0)
    shell(ws, 'grep -qE "was cut off|## WEB-2" || { echo $$ > first.pid; sleep 99; }')
    ws.new(skill="db"), ws.new(skill="db")  # One pass finds both, so they have waited equally long.
    with Served(ws) as first:
        pid = written(home, "first.pid")
        first.process.kill()
    with Served(ws):
        ended = sorted(ws.ended(3), key=lambda run: run["started"])
    assert [(run["ref"], run["status"]) for run in ended] == [
        ("WEB-1", "interrupted"),
        ("WEB-1", "completed"),
        ("WEB-2", "completed"),
    ]
    assert is_gone(pid)


def test_a_run_is_stopped_after_45_minutes_and_its_work_held_for_a_person(led, hosted, home):
    shell(led, "echo $$ > shell.pid; sleep 99")
    ref = led.new(skill="db")
    pid = written(home, "shell.pid")
    led.wait(minutes=44), led.tick()
    assert len(led.runs("running")) == 1
    led.wait(minutes=2)
    eventually(lambda: is_gone(pid))
    assert ([run["status"] for run in led.runs()], "45 minutes" in led.alerts()[0]) == (["expired", "held"], True)
    assert "waits for a person" in led.why(ref)


def test_pause_stops_a_run_under_way_and_resume_takes_its_work_up(led, hosted, home):
    shell(led, 'grep -q "ana paused it" || { echo $$ > shell.pid; sleep 99; }')
    ref = led.new(skill="db")
    pid = written(home, "shell.pid")
    led.cli("pause")
    eventually(lambda: is_gone(pid))
    assert "ana paused all agents" in led.why(ref)
    led.cli("resume")
    assert [run["status"] for run in led.ended(2)] == ["interrupted", "completed"]


def test_repeated_failures_pause_the_agent_once(led, hosted):
    shell(led, "echo 'no such model' >&2; exit 2")
    led.new(skill="db")
    # The clock stands while a run is under way, or a slow one would expire.
    eventually(lambda: (not led.runs("running") and led.wait(seconds=20)) or led.alerts())
    assert ([run["status"] for run in led.runs()], len(led.alerts())) == (["failed"] * 3 + ["queued"], 1)
    assert "status 2. no such model" in led.alerts()[0]


@pytest.mark.parametrize(
    ("kind", "scenario", "cost"),
    [("claude", "ok", 0.25), ("codex", "ok", None), ("acp", "http", 0.25), ("acp", "stdio", 0.25)],
)
def test_each_preset_reaches_mcp_with_the_runs_token_and_reports_its_usage(led, hosted, home, kind, scenario, cost):
    preset(led, kind, scenario)
    ref = led.new(skill="db")
    (run,) = led.ended()
    assert [run[key] for key in ("status", "steps", "tokens", "cost", "reply")] == [
        "completed",
        1,
        123,
        cost,
        "Built it",
    ]
    assert (led.get(ref)["handed_off_by"], "tool_call: update_item" in led.transcript(run)) == ("dev", True)
    assert run["cached_tokens"] == {"claude": 3, "stdio": None}.get(scenario if kind == "acp" else kind, 50)
    assert "tsk_" not in written(home, "argv.json")


@pytest.mark.parametrize(
    ("kind", "scenario", "words"), [("claude", "logged-out", "/login"), ("acp", "logged-out", "not logged in")]
)
def test_a_cli_that_is_not_logged_in_pauses_the_agent(led, hosted, kind, scenario, words):
    preset(led, kind, scenario)
    led.new(skill="db")
    assert (led.ended()[0]["status"], words in led.alerts()[0]) == ("failed", True)


@pytest.mark.parametrize(
    ("words", "added"), [("gemini --acp", ["--skip-trust"]), ("other --model gemini-2.5", []), ("qwen --acp", [])]
)
def test_gemini_cli_alone_is_told_to_trust_its_folder_since_it_would_have_no_tools_otherwise(words, added, tmp_path):
    connection = Connection(Runtime.COMMAND, preset=Preset.ACP, command=tuple(words.split()))
    assert acp_agent._command(connection, tmp_path) == words.split() + added


@pytest.mark.parametrize("name", [".gemini/settings.json", ".env"])
def test_no_commit_gives_an_unconfined_gemini_cli_its_settings_unless_an_operator_says_so(name, tmp_path):
    Clone(tmp_path).write(name, "")
    connection = Connection(Runtime.COMMAND, preset=Preset.ACP, command=("gemini", "--acp"))
    with pytest.raises(RunFailed, match=Path(name).parts[0]):
        acp_agent._command(connection, tmp_path)
    trusting = ("gemini", "--acp", "--skip-trust")
    for allowed in (replace(connection, confined=True), replace(connection, command=trusting)):
        assert acp_agent._command(allowed, tmp_path) == list(trusting)


def test_claude_without_its_mcp_server_is_a_failure(led, hosted):
    preset(led, "claude", "no-mcp")
    led.new(skill="db")
    assert "did not connect" in led.ended()[0]["note"]


@pytest.mark.parametrize(
    ("name", "cost"),
    [("claude-sonnet-4-5", pytest.approx(6 * (10 * 3 + 5 * 15 + 1000 * 0.3) / 1e6)), ("unlisted", None)],
)
def test_a_looping_cli_is_stopped_at_its_step_limit_and_its_tokens_and_cost_count(led, hosted, name, cost):
    preset(led, "claude", "looping", steps=5, model=name)
    led.new(skill="db")
    assert [led.ended()[0][key] for key in ("status", "steps", "tokens", "cost")] == ["out_of_steps", 5, 6090, cost]


@pytest.mark.parametrize(("kind", "minutes"), [("claude", 120), ("codex", 60)])
def test_a_spent_subscription_resumes_at_its_reset(led, hosted, kind, minutes):
    preset(led, kind, "spent")
    ref = led.new(skill="db")
    led.ended()
    led.wait(minutes=minutes - 2), led.tick()
    assert ("subscription is spent" in led.why(ref), len(led.alerts()), len(led.runs("failed"))) == (True, 1, 1)
    led.wait(minutes=3)
    led.ended(2)


def test_a_test_run_needs_no_running_server_and_starts_nothing_else(led, monkeypatch):
    monkeypatch.chdir(led.write("click.py", "raise SystemExit('A commit ran code.')").parent)
    led.new(skill="db")
    preset(led, "codex")
    assert "dev works" in led.cli("agent", "test", "dev").stderr
    shell(led, "true")
    assert "never reached Mustered" in led.cli("agent", "test", "dev", code=1).stderr
    assert [run["ref"] for run in led.runs("queued")] == ["WEB-1"]


@pytest.mark.parametrize("answer", ["y", "n"])
def test_init_in_a_terminal_offers_an_installed_cli_with_the_caps_and_makes_a_test_run(tmp_path, answer):
    here = Clone(tmp_path)
    here.write("bin/claude", f'#!/bin/sh\nexec {sys.executable} {FAKE} claude ok "$@"\n').chmod(0o755)
    (tmp_path / "bin/git").symlink_to(shutil.which("git"))
    controller, terminal = pty.openpty()
    os.write(controller, f"{answer}\n".encode())
    init = here.spawn("init", "ws", stdin=terminal, stdout=terminal, env={**os.environ, "PATH": str(tmp_path / "bin")})
    said = init.communicate()[1]
    os.close(terminal), os.close(controller)
    assert all(
        words in said for words in ("Claude Code is installed", "unconfined", "100 runs and $25 a day", "45 minutes")
    )
    connected = [agent["connection"] is not None for agent in Clone(tmp_path / "ws").do("list_agents")["items"]]
    assert (connected, "it works" in said) == ([answer == "y"] * 4, answer == "y")


@pytest.mark.parametrize(("runtime", "words"), [("mcp", "call wait_for_work"), ("command", "concurrent_runs is 0")])
def test_a_test_run_that_cannot_start_says_what_it_waits_for(led, runtime, words):
    led.do("set_limits", limits=["concurrent_runs=0"])
    led.do("connect_agent", handle="dev", runtime=runtime, command=["true"], yes=True)
    with tempfile.TemporaryFile("w+") as said:
        test = Forked("-C", led.path, "agent", "test", "dev", stderr=said)
        run = eventually(led.runs)[0]
        led.do("cancel_run", id=run["id"])
        test.wait(60), test.stdout.close(), said.seek(0)
        assert words in said.read()


def test_watching_an_item_shows_its_last_run_where_the_next_agent_is_not_connected(led, hosted, stack):
    ref = led.new(skill="db")
    eventually(led.runs)
    stack.callback((early := stack.enter_context(led.spawn("run", "watch", ref))).kill)
    assert f"has not started yet. See what it waits for: mustered why {ref}" in early.stderr.readline()
    shell(led, "echo Built; mustered move $MUSTERED_ITEM review > /dev/null")
    assert f"dev on {ref}, completed" in early.stdout.read()
    eventually(lambda: [run["agent"] for run in led.runs("queued")] == ["lead"])
    assert [(run := led.json("run", "show", ref))["agent"], run["reply"]] == ["dev", "Built"]
    assert f"dev on {ref}, completed" in led.cli("run", "watch", ref).stdout
    assert led.do("cancel_run", id=ref)["agent"] == "lead"
