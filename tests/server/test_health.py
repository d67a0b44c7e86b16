"""`/healthz` says 200 only while the server can do its job."""

import shutil
import sqlite3
import threading

import pytest

from mustered.daemon import watcher
from mustered.daemon.dispatcher import Dispatcher
from mustered.daemon.syncer import Syncer
from mustered.server import health
from mustered.store.disk import lock_holders
from mustered.store.git.publish import write_lock
from mustered.tracker.sync import leadership
from tests.support.clone import Clone, eventually
from tests.support.hosted import Hosted
from tests.support.served import Served


def causes(server, path="/healthz"):
    answer = server.http().get(path)
    assert answer.status_code == (503 if "causes" in answer.json() else 200)
    assert [word for word in (str(server.ws.path.parent), "acme", "WEB", "ana") if word in answer.text] == []
    return [cause["code"] for cause in answer.json().get("causes", [])]


def at_work(*clones):
    """The server's threads open the state a moment after it has begun to answer."""
    eventually(lambda: all(leadership.is_dispatching(ws.workspace) for ws in clones))


def test_a_moved_or_replaced_workspace_is_the_answer_at_every_door_until_it_is_back(served):
    ws, ana, browser = served.ws, served.http("ana"), served.http()
    browser.get(served.signin), at_work(ws)
    assert causes(served) == []
    aside = ws.path.rename(ws.path.with_name("aside"))
    for what in ("moved or deleted", "replaced"):
        assert causes(served) == ["workspace_gone"]
        answers = [ana.get("/api/items"), ana.post("/api/items", json={"title": "Lost"}), ana.post("/mcp", json={})]
        answers += [ana.get("/metrics"), browser.get("/"), browser.get("/events")]
        assert {(answer.status_code, f"workspace was {what}" in answer.text) for answer in answers} == {(503, True)}
        if what != "replaced":
            assert not ws.path.exists()
            shutil.copytree(aside, ws.path)
    assert ws.head == Clone(aside).head
    shutil.rmtree(ws.path), aside.rename(ws.path)
    assert (causes(served), ana.post("/api/items", json={"title": "Back"}).status_code) == ([], 201)


def test_the_first_address_answers_for_every_organization_and_a_deleted_one_stops_cleanly(led, tmp_path):
    beta = Clone.init(tmp_path / "beta")
    beta.do("update_settings", name="Beta")
    with Served(led, str(led.path), str(beta.path)) as server:
        ana = server.http("ana")
        at_work(beta)
        shutil.rmtree(beta.path.rename(tmp_path / "deleted"), ignore_errors=True)
        assert causes(server) == causes(server, "/o/beta/healthz") == ["workspace_gone"]
        assert ana.get("/api/items").status_code == 200
    assert not beta.path.exists()


def test_a_state_that_was_replaced_by_rubbish_is_unhealthy(led):
    with Hosted(led) as server:
        at_work(led)
        state = led.workspace.private / "state.db"
        for file in state.parent.glob("state.db*"):
            file.unlink()
        led.write("../rubbish", "not a database" * 100).rename(state)
        assert causes(server)[:2] == ["state_lost", "state_unreadable"]


@pytest.mark.filterwarnings("ignore::pytest.PytestUnhandledThreadExceptionWarning")
@pytest.mark.parametrize(
    ("part", "loop", "code"),
    [
        (watcher.Watcher, "_watch", "daemon_dead"),
        (Syncer, "_loop", "sync_dead"),
        (Dispatcher, "_loop", "dispatcher_dead"),
    ],
)
def test_a_dead_thread_is_unhealthy(led, monkeypatch, part, loop, code):
    monkeypatch.setattr(part, loop, lambda _: 1 / 0)
    with Hosted(led) as server:
        assert eventually(lambda: causes(server), seconds=10) == [code]


def test_a_daemon_that_waits_for_a_long_write_is_not_failing(led, monkeypatch):
    monkeypatch.setattr(lock_holders, "tries", lambda lock, what, _, real=lock_holders.tries: real(lock, what, 0))
    daemon = watcher.Watcher(led.workspace)
    with write_lock(led.workspace):
        daemon.catch_up()
    assert ("holds the write lock" in daemon.trouble.message, daemon.failing_since) == (True, None)


def test_a_daemon_whose_passes_keep_failing_is_unhealthy_and_one_that_does_not_lead_is_not(team, monkeypatch):
    monkeypatch.setattr(health, "_FAILING_SECONDS", 0)
    is_broken = threading.Event()

    def tick(*args, real=watcher.tick, **options):
        if is_broken.is_set():
            raise sqlite3.IntegrityError("a fault")
        return real(*args, **options)

    monkeypatch.setattr(watcher, "tick", tick)
    with Hosted(team.bo) as server:
        assert causes(server) == []
        is_broken.set(), team.bo.new()
        assert eventually(lambda: causes(server), seconds=10) == ["daemon_failing"]
        is_broken.clear()
