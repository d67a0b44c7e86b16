"""`/healthz` says 200 only while the server can do its job."""

import shutil
import sqlite3
import threading

import pytest

from mustered.daemon import chores, watcher
from mustered.daemon.dispatcher import Dispatcher
from mustered.daemon.syncer import Syncer
from mustered.registry.feature import Chore
from mustered.server import health
from mustered.store.disk import lock_holders, moved_workspace
from mustered.store.git.publish import write_lock
from tests.support.clone import Clone, eventually
from tests.support.hosted import Hosted
from tests.support.served import Served


def causes(server, path="/healthz"):
    answer = server.http().get(path)
    assert answer.status_code == (503 if "causes" in answer.json() else 200)
    assert [word for word in (str(server.ws.path.parent), "acme", "WEB", "ana") if word in answer.text] == []
    return [cause["code"] for cause in answer.json().get("causes", [])]


def test_a_moved_or_replaced_workspace_is_the_answer_at_every_door_until_it_is_back(served):
    ws, ana, browser = served.ws, served.http("ana"), served.http()
    browser.get(served.signin)
    assert causes(served) == []
    other = ws.path.with_name("other")
    ws.git("clone", "--quiet", ".", str(other)), (other / ".git/mustered").mkdir()
    aside = ws.path.rename(ws.path.with_name("aside"))
    for what in ("moved or deleted", "replaced"):
        assert causes(served) == ["workspace_gone"]
        answers = [ana.get("/api/items"), ana.post("/api/items", json={"title": "Lost"}), ana.post("/mcp", json={})]
        answers += [ana.get("/metrics"), browser.get("/"), browser.get("/events")]
        assert {(answer.status_code, f"workspace was {what}" in answer.text) for answer in answers} == {(503, True)}
        if what != "replaced":
            assert not ws.path.exists()
            other.rename(ws.path)
    assert ws.head == Clone(aside).head
    ws.path.rename(other), aside.rename(ws.path)
    assert (causes(served), ana.post("/api/items", json={"title": "Back"}).status_code) == ([], 201)


def test_the_first_address_answers_for_every_organization_and_a_deleted_one_stops_cleanly(led, tmp_path):
    beta = Clone.init(tmp_path / "beta")
    beta.do("update_settings", name="Beta")
    with Served(led, str(led.path), str(beta.path)) as server:
        ana = server.http("ana")
        shutil.rmtree(beta.path.rename(tmp_path / "deleted"), ignore_errors=True)
        assert causes(server) == causes(server, "/o/beta/healthz") == ["workspace_gone"]
        assert ana.get("/api/items").status_code == 200
    assert not beta.path.exists()


@pytest.mark.parametrize("loop", ["chore", "pass"])
def test_a_workspace_that_goes_in_the_middle_of_a_step_is_named_as_the_cause(led, tmp_path, monkeypatch, loop):
    workspace, daemon = led.workspace, watcher.Watcher(led.workspace)

    def step(*_, **__):
        led.path.rename(tmp_path / "aside")
        (workspace.private / "index").mkdir()

    with moved_workspace.watching(workspace.git_dir, workspace.private):
        if loop == "chore":
            with pytest.raises(moved_workspace.Gone):
                chores.do(workspace, Chore(step))
        else:
            monkeypatch.setattr(watcher, "tick", step)
            daemon.catch_up()
            assert daemon.trouble.code == "workspace_gone"


def test_a_state_that_was_replaced_by_rubbish_is_unhealthy(led):
    with Hosted(led) as server:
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
    monkeypatch.setattr(part, loop, lambda *_: 1 / 0)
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
