"""What an operator sees of a running server: its log, its metrics and how it stops."""

import json
import logging
import re
import shlex
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path

import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families

from mustered.daemon import logs
from mustered.daemon.watcher import Watcher
from mustered.server.access import Gate
from mustered.server.cross_site import Hosts
from mustered.server.metrics import Metrics
from mustered.store.state import runs, state, vault
from tests.support import routines
from tests.support.clone import MUSTERED, Clone, eventually
from tests.support.forks import Forked
from tests.support.served import Served

KEY = "sk-test-0123456789abcdef"


def shell(ws, script, agent):
    ws.do("connect_agent", handle=agent, runtime="command", command=["sh", "-c", script], unconfined=True, yes=True)


def samples(reply):
    families = text_string_to_metric_families(reply.raise_for_status().text)
    return {(s.name.removeprefix("mustered_"), *s.labels.values()): s.value for f in families for s in f.samples}


def test_a_json_log_says_what_each_line_is_about_and_holds_nothing_private(led, tmp_path, monkeypatch):
    monkeypatch.setenv("MUSTERED_LOG_FORMAT", "json")
    log = tmp_path / "log"
    with log.open("w") as file:
        process = Forked("-C", led.path, "serve", "--port", "0", "--log-level", "debug", stderr=file)
    try:
        eventually(lambda: "serving at" in log.read_text())
        led.do("add_provider", name="llm", kind="openai", key=KEY)
        shell(led, f"echo '{KEY} is wrong' >&2; exit 1", "dev"), shell(led, "grep 'my salary' >&2; exit 1", "pm")
        link = led.do("create_signin_link")["url"]
        request = httpx.get(link).headers["x-request-id"]
        led.new(skill="db"), led.do("send_message", text="Raise my salary")
        eventually(lambda: log.read_text().count(" failed on ") >= 2)
    finally:
        process.terminate(), process.wait(60)
    everything = log.read_text() + process.stdout.read()
    lines = [json.loads(line) for line in everything.splitlines()]
    assert [text for text in (KEY, "link_", "my salary") if text in everything] == []
    answered = next(line for line in lines if line.get("request") == request)
    assert (answered["organization"], answered["status"], answered["route"].split("/")[1]) == ("acme", 303, "signin")
    failed = next(line for line in lines if line["message"].startswith("dev failed"))
    assert (failed["level"], failed["organization"], failed["run"]) == (
        "warning",
        "acme",
        led.runs(agent="dev")[0]["id"],
    )
    assert ("[secret] is wrong" in failed["message"], lines[-1]["message"]) == (True, "stopped")


@pytest.mark.parametrize(
    ("mode", "is_journal", "has_link"), [(0o600, False, True), (0o640, False, False), (0o600, True, False)]
)
def test_output_that_others_can_read_gets_a_command_in_place_of_a_link(led, tmp_path, mode, is_journal, has_link):
    (log := tmp_path / "log").touch(), log.chmod(mode)
    stream = f"{log.stat().st_dev}:{log.stat().st_ino if is_journal else 0}"
    with log.open("w") as file:
        process = Forked("-C", led.path, "serve", "--port", "0", stdout=file, env={"JOURNAL_STREAM": stream})
    try:
        said = eventually(lambda: log.read_text().splitlines()[1:])[0].rpartition(": ")[2]
        assert ("link_" in log.read_text()) == has_link
        link = said if has_link else subprocess.check_output([MUSTERED, *shlex.split(said)[1:]], text=True).strip()
        assert httpx.get(link).status_code == 303
    finally:
        process.terminate(), process.wait(60)


def test_secrets_are_decrypted_for_the_log_only_when_they_change(led, monkeypatch):
    workspace, opened, unseal = led.workspace, [], vault.unseal
    lines = logs.Lines(lambda: [workspace], as_json=False)
    for action, key in {"add_provider": KEY, "update_provider": KEY[::-1]}.items():
        led.do(action, name="llm", kind="openai", key=key)
        with monkeypatch.context() as patch, logs.about(organization="acme"):
            patch.setattr(vault, "unseal", lambda sealed: opened.append(sealed) or unseal(sealed))
            record = logging.makeLogRecord({"msg": f"{key}\nfailed", "levelno": 30, "levelname": "WARNING"})
            assert {lines.format(record)[9:] for _ in range(5)} == {"warning: [secret] failed [organization=acme]"}
    assert len(opened) == 2


def test_metrics_need_a_credential_and_stay_within_their_organization(led, tmp_path):
    beta = Clone.init(tmp_path / "beta")
    beta.do("update_settings", name="Beta")
    with Served(led, str(led.path), str(beta.path)) as server:
        ana, token = server.http("ana"), led.cli("metrics", "token").stdout.strip()
        scraper = server.http()
        assert (scraper.get("/metrics").status_code, server.http("dev").get("/metrics").status_code) == (401, 403)
        scraper.headers["Authorization"] = f"Bearer {token}"
        assert [scraper.get(path).status_code for path in ("/o/beta/metrics", "/api/items")] == [401, 401]

        ana.post("/api/items", json={"title": "Table", "skill": "db"}).raise_for_status()
        for n in range(3):
            ana.get(f"/api/items/WEB-9{n}"), ana.get(f"/nowhere{n}")
        led.write("members/broken.md", "---\nrole: [\n---\n"), led.commit()
        found = eventually(lambda: (now := samples(scraper.get("/metrics")))["runs", "queued"] and now)
        assert (found["write_seconds_count",], found["problems",], found["leader",]) == (1, 1, 1)
        requests = {key[1:]: n for key, n in found.items() if key[0] == "request_seconds_count" and key[1] != "metrics"}
        assert requests == {("api", "2xx"): 1, ("api", "4xx"): 4, ("page", "4xx"): 3}

        other = samples(scraper.get("/metrics", headers={"Authorization": f"Bearer {beta.do('create_key')['key']}"}))
        assert (other["runs", "queued"], other["write_seconds_count",], other["problems",]) == (0, 0, 0)
        assert {key[0].partition("_")[0] for key in found.keys() - other.keys()} <= {"process", "request"}
        manual = (Path(__file__).parents[2] / "docs/deployment.md").read_text()
        names = {re.sub("_(bucket|count|sum|created)$", "", key[0]) for key in other}
        assert [name for name in names if f"`mustered_{name}" not in manual] == []
        led.cli("metrics", "revoke")
        assert scraper.get("/metrics").status_code == 401


def test_metrics_show_spending_missed_slots_and_a_daemon_that_is_behind(led, hourly):
    routines.add(led, schedule=hourly, timezone="UTC")
    led.do("connect_agent", handle="dev", runtime="mcp")
    led.chore("automation.scheduler"), led.wait(hours=3), led.chore("automation.scheduler")
    routines.answer(led, "Done")
    with closing(state.connect(led.workspace)) as db:
        runs.update(db, led.runs()[0]["id"], tokens=1200, cost=0.25)
    watcher = Watcher(led.workspace)
    metrics = Metrics(Gate(led.workspace, "", ""), watcher)

    def values():
        return {
            (s.name.removeprefix("mustered_"), *s.labels.values()): s.value
            for f in metrics.collect()
            for s in f.samples
        }

    watcher.caught_up -= 100
    found = values()
    assert (found["tokens_total", "mcp"], found["cost_dollars_total", "mcp"]) == (1200, 0.25)
    assert (found["recent_slots", "missed"], found["recent_slots", "fired"]) == (2, 1)
    watcher.catch_up()
    assert found["daemon_lag_seconds",] >= 100 > values()["daemon_lag_seconds",]


def test_stopping_finishes_writes_ends_waits_requeues_runs_and_pushes_the_rest(team):
    ws, made = team.ana, []
    shell(ws, "exec sleep 600", "dev")
    ref = ws.new(skill="db")

    def write(client):
        with suppress(httpx.TransportError):
            while True:
                made.append(client.post("/api/items", json={"title": "Note", "status": "backlog"}).json()["ref"])

    with ThreadPoolExecutor() as pool, Served(ws) as server:
        events = server.http("ana").send(server.http("ana").build_request("GET", "/events"), stream=True)
        agent = server.http("qa")
        tools = agent.send(agent.build_request("GET", "/mcp", headers={"Accept": "text/event-stream"}), stream=True)
        poll = pool.submit(server.http("qa").post, "/api/work", json={"timeout": 50})
        eventually(lambda: ws.runs("running"))
        writer = pool.submit(write, server.http("ana"))
        eventually(lambda: len(made) > 1)
        server.process.terminate(), server.process.wait(60), writer.result()
        assert (poll.result().json()["run"], b"changed" in events.read(), tools.read() is not None) == (
            None,
            True,
            True,
        )
        assert ("warning" in server.logged(), "error" in server.logged()) == (False, False), server.logged()
    assert [run["status"] for run in ws.runs()] == ["interrupted", "queued"]
    assert (set(ws.refs()), team.remote.head) == ({ref, *made}, ws.head)
    assert len(list(ws.path.glob("runs/*/*/*/*.md"))) == 1


@pytest.mark.parametrize(
    ("listening_on", "host", "is_answered"),
    [
        *(("0.0.0.0", name, True) for name in ("tower", "tower.local", "tower.example.org", "localhost")),
        *(("::", address, True) for address in ("192.0.2.7", "2001:db8::7")),
        *(("0.0.0.0", name, False) for name in ("evil.example", "tower.evil.example", "192.0.2.7.evil.example", None)),
        ("board.example.org", "board.example.org", True),
        ("127.0.0.1", "tower", False),
        ("127.0.0.1", "192.0.2.7", False),
    ],
)
def test_only_the_machines_own_names_are_answered(monkeypatch, listening_on, host, is_answered):
    monkeypatch.setattr(socket, "gethostname", lambda: "Tower")
    monkeypatch.setattr(socket, "getfqdn", lambda: "tower.example.org")
    assert (host in Hosts.of(listening_on, "http://127.0.0.1:4870")) == is_answered
