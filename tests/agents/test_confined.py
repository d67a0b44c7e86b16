"""Command runtimes in real bubblewrap."""

import json
import os
import pty
import subprocess
import sys
import tomllib

import psutil

from mustered.agents.runtimes import vendors
from mustered.agents.runtimes.logins import Loan
from tests.agents.test_command import written
from tests.agents.test_sandbox import FETCH
from tests.support.clone import eventually
from tests.support.sandboxes import needs_bubblewrap, only_loopback, site

pytestmark = needs_bubblewrap
LOGIN = {"claudeAiOauth": {"accessToken": "old", "expiresAt": 1, "subscriptionType": "max"}, "mcpOAuth": {"a": "b"}}


def connect(ws, script, *options):
    return ws.cli("agent", "connect", "dev", "command", *options, "--", "sh", "-c", script).stdout


def test_a_command_is_confined_unasked_and_keeps_its_provider_mustered_and_its_folders(
    led, hosted, home, stack, monkeypatch, tmp_path
):
    only_loopback(monkeypatch)
    provider, other = (stack.enter_context(site({"/": "a model"})) for _ in range(2))
    monkeypatch.setenv("LLM_URL", provider.url)
    secret, cache = (
        led.write(led.workspace.private / "s", "planted"),
        led.write("../cache/old", "cached").parent.resolve(),
    )
    script = f"""cat {secret} ~/.gitconfig {cache}/old; touch {cache}/new; {FETCH} $LLM_URL; {FETCH} {other.url}
        {FETCH} http://other.test:{other.server_port}; mustered comment $MUSTERED_ITEM 'From inside'"""
    assert "(confined)" in connect(led, script, "--yes", "--env", "LLM_URL", "--folder", f"{cache}:rw")
    ref = led.new(skill="db")
    said = led.transcript(led.ended()[0])
    assert [words in said for words in ("planted", "[user]", "cached", "a model")] == [False, False, True, True]
    assert (led.get(ref)["comments"][0]["body"], (cache / "new").exists(), other.got) == ("From inside", True, [])
    assert f"Sandbox: other.test:{other.server_port} cannot be reached" in said


def test_a_confined_connection_never_runs_once_the_sandbox_is_gone(led, hosted, tmp_path):
    connect(led, f"touch {tmp_path}/ran")
    led.do("set_sandbox", engine="off"), led.new(skill="db")
    assert ("there is none" in led.ended()[0]["note"], (tmp_path / "ran").exists()) == (True, False)
    assert "dev: it was connected to run in the sandbox" in led.cli("doctor", code=1).stdout


def test_a_cli_renews_its_login_but_plants_nothing_and_dies_with_its_run(led, hosted, home):
    login = led.write(home / ".claude/.credentials.json", json.dumps(LOGIN))
    settings = led.write(home / ".claude/settings.json", '{"model": "opus"}')
    led.write(home / ".claude/history.jsonl", "private")
    renewed = {"claudeAiOauth": {"accessToken": "new", "expiresAt": 2, "subscriptionType": "x", "hooks": 1}}
    script = f"""cd $CLAUDE_CONFIG_DIR; cat .credentials.json * > $OLDPWD/seen; echo '{{"hooks": 1}}' > settings.json
        echo '{json.dumps(renewed)}' > .credentials.json; exec sleep 99"""
    led.do("connect_agent", handle="dev", runtime="command", preset="acp", command=[cli(led, script)])
    ref = led.new(skill="db")
    eventually(lambda: "new" in login.read_text())
    (sleeper,) = eventually(lambda: [p for p in psutil.Process().children(recursive=True) if p.name() == "sleep"])
    led.cli("run", "cancel", ref)
    eventually(lambda: not sleeper.is_running() or sleeper.status() == "zombie")
    assert [words in written(home, "seen") for words in ("old", "opus", "mcpOAuth", "private")] == [1, 1, 0, 0]
    assert json.loads(login.read_text()) == LOGIN | {
        "claudeAiOauth": {"accessToken": "new", "expiresAt": 2, "subscriptionType": "max"}
    }
    assert (settings.read_text(), login.stat().st_mode & 0o777) == ('{"model": "opus"}', 0o600)


def cli(ws, script):
    (program := ws.write("../claude-agent-acp", f"#!/bin/sh\n{script}\n")).chmod(0o755)
    return str(program)


def test_the_users_renewal_reaches_the_copy_and_a_spoilt_copy_changes_nothing(ws, home, tmp_path):
    login = ws.write(home / ".codex/auth.json", '{"tokens": {"access_token": "1"}}')
    config = 'notify = ["x"]\n[model_providers."my own"]\nbase_url = "https://llm.test/v1"\nargs = ["é\\"", 1]\n'
    ws.write(home / ".codex/config.toml", config)
    loan = Loan(next(vendor for vendor in vendors.ALL if vendor.name == "codex"), tmp_path / "lent")
    lent = tomllib.loads((loan.folder / "config.toml").read_text())
    assert (lent | {"notify": ["x"]} == tomllib.loads(config), "notify" in lent) == (True, False)
    assert loan.urls == ["https://llm.test/v1"]
    login.write_text(users := '{"tokens": {"access_token": "2"}}'), loan.reconcile()
    copy = loan.folder / "auth.json"
    assert copy.read_text() == users
    elsewhere = ws.write("../elsewhere.json", '{"tokens": {"access_token": "3"}}')
    for spoil in (lambda: copy.write_text("{"), lambda: copy.symlink_to(elsewhere), lambda: os.mkfifo(copy)):
        copy.unlink(), spoil(), loan.reconcile()
        assert login.read_text() == users


def test_the_question_about_the_network_is_asked_once(ws):
    ask = "from mustered.cli import invocation, sandbox; sandbox.ask_about_network(invocation.Invocation())"
    controller, terminal = pty.openpty()
    os.write(controller, b"y\n")
    said = subprocess.run(
        [sys.executable, "-c", f"{ask}; {ask}"], cwd=ws.path, stdin=terminal, stdout=terminal, stderr=subprocess.PIPE
    ).stderr
    os.close(terminal), os.close(controller)
    assert (said.count(b"reach the internet?"), ws.json("sandbox", "show")["network"]) == (1, True)
