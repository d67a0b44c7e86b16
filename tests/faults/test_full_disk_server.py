"""A disk that fills under a running server, and is then cleared."""

import io
import logging
import sqlite3
import subprocess
import threading
from contextlib import ExitStack, closing, contextmanager
from importlib import import_module
from pathlib import Path

import pytest

from mustered.daemon import dispatcher, syncer
from mustered.store import disk_refusals
from mustered.store.disk import sqlite
from mustered.store.disk.disk_errors import DiskFailed
from mustered.store.disk.locks import locked
from mustered.store.state import state
from mustered.tracker.sync import leadership
from tests.faults.namespaces import cases_apart, fork_for_each_case
from tests.faults.soundness import assert_sound
from tests.support import routines
from tests.support.clone import Clone, eventually, git
from tests.support.commands import shell
from tests.support.full_disks import fill
from tests.support.hosted import Hosted
from tests.support.processes import sleepers
from tests.support.services import call, model_service


def it_goes_on_syncing_and_running_agents(folder, ws, log):
    def agent(turn):
        mid_run.set(), is_full.wait(60)
        return [call("update_item", ref=turn.ref, status="Review")]

    remote, mid_run, is_full = Clone(folder / "remote.git"), threading.Event(), threading.Event()
    git(folder, "init", "-q", "--bare", remote.path)
    ws.git("remote", "add", "origin", remote.path), ws.do("sync", yes=True)
    with model_service(agent) as model, Hosted(ws) as served:
        connect(ws, model)
        ana, ref = served.http("ana"), ws.new(assignee="dev")
        assert mid_run.wait(60)
        with full(ws):
            is_full.set()
            assert "is full" in ana.post("/api/items", json={"title": "Refused"}).json()["error"]["message"]
            assert ana.get(f"/api/items/{ref}").json()["status"] == "todo"
            eventually(lambda: "sync: the disk" in log.getvalue() and "after the run" in log.getvalue())
        assert ana.post("/api/items", json={"title": "Accepted", "assignee": "ana"}).json()["ref"] == "WEB-2"
        eventually(lambda: ws.get(ref)["status"] == "review" and remote.head == ws.head)
    runs = ws.runs(agent="dev")
    assert [(run["status"], run["steps"], bool(run["tokens"])) for run in runs] == [
        ("interrupted", 1, True),
        ("completed", 1, True),
    ]


def an_agent_that_gives_up_waits_for_room_and_runs_again(_folder, ws, _log):
    def agent(turn):
        mid_run.set(), is_full.wait(60)
        return [call("end_run")] if turn.number else [call("update_item", ref=turn.ref, status="Review")]

    mid_run, is_full = threading.Event(), threading.Event()
    with model_service(agent) as model, Hosted(ws):
        connect(ws, model)
        ref = ws.new(assignee="dev")
        assert mid_run.wait(60)
        with full(ws, log_has_room=True):
            is_full.set()
            eventually(lambda: "the server's disk is full" in ws.why(ref))
            assert statuses(ws) == ["interrupted", "queued"]
        eventually(lambda: ws.get(ref)["status"] == "review")
    assert statuses(ws) == ["interrupted", "completed"]


def a_routine_that_finishes_meanwhile_runs_once_and_keeps_its_reply(folder, ws, log):
    shell(ws, f"echo sent >> {folder}/invoices; {pause(folder, 1)}; echo Sent them.")
    with Hosted(ws):
        routines.add(ws), ws.do("run_routine", name="digest")
        eventually((folder / "at-1").exists)
        with full(ws):
            (folder / "past-1").touch()
            eventually(lambda: "after the run" in log.getvalue())
            ws.wait(hours=8)  # Far past its time limit.
            eventually(lambda: "runs cannot be started" in log.getvalue())
        ws.tick()
        (run,) = eventually(lambda: statuses(ws) != ["running"] and ws.runs(agent="dev"))
    assert (run["status"], run["reply"], (folder / "invoices").read_text()) == ("completed", "Sent them.", "sent\n")
    assert "lacks 1 of its lines" in ws.transcript(run)


def a_routine_that_finishes_meanwhile_runs_once_though_the_server_is_restarted_first(folder, ws, log):
    shell(ws, f"echo sent >> {folder}/invoices; {pause(folder, 1)}; echo Sent them.")
    with ExitStack() as first:
        first.enter_context(Hosted(ws))
        routines.add(ws), ws.do("run_routine", name="digest")
        eventually((folder / "at-1").exists)
        with full(ws):
            (folder / "past-1").touch()
            eventually(lambda: "after the run" in log.getvalue())
            first.close()
    ws.wait(hours=8), ws.tick(), ws.do("pause"), ws.do("resume")
    with Hosted(ws):
        (run,) = eventually(lambda: statuses(ws) != ["running"] and ws.runs(agent="dev"))
        eventually(lambda: not any(ws.workspace.private.glob("endings/*")))
    assert (run["status"], run["reply"], (folder / "invoices").read_text()) == ("completed", "Sent them.", "sent\n")


def a_failure_and_a_refused_write_are_known_after_a_restart(folder, ws, log):
    shell(ws, f"{pause(folder, 1)}; mustered comment $MUSTERED_ITEM Done; true")
    shell(ws, f"{pause(folder, 2)}; exit 3", agent="qa")
    with ExitStack() as first:
        first.enter_context(Hosted(ws))
        ws.new(assignee="dev"), ws.new(assignee="qa")
        eventually((folder / "at-1").exists), eventually((folder / "at-2").exists)
        with full(ws):
            (folder / "past-1").touch(), (folder / "past-2").touch()
            eventually(lambda: log.getvalue().count("after the run") == 2)
            first.close()
    disk_refusals._refused.clear()  # As in a new process.
    with Hosted(ws):
        assert [run["note"] for run in ws.ended(2)[:2]] == ["The server's disk was full or failing."] * 2


def a_pulling_agent_that_gives_up_gets_its_item_again(_folder, ws, _log):
    ws.do("connect_agent", handle="dev", runtime="mcp")
    ref = ws.new(assignee="dev")
    ws.work("dev")
    with full(ws, log_has_room=True):
        with pytest.raises(DiskFailed):
            ws.do("update_item", by="dev", ref=ref, status="Review")
        assert (ws.do("end_run", by="dev")["status"], ws.work("dev")["run"]) == ("interrupted", None)
    assert ws.work("dev")["run"]["ref"] == ref
    assert ws.do("end_run", by="dev")["status"] == "completed"


def a_command_whose_write_was_refused_runs_again_though_room_was_made_before_it_ended(folder, ws, _log):
    shell(ws, f"{pause(folder, 1)}; mustered comment $MUSTERED_ITEM Done 2> {folder}/said; {pause(folder, 2)}")
    with Hosted(ws):
        ws.new(assignee="dev"), eventually((folder / "at-1").exists)
        with full(ws):
            (folder / "past-1").touch(), eventually((folder / "at-2").exists)
        (folder / "past-2").touch()
        eventually(lambda: statuses(ws) == ["failed", "queued"])
        assert "is full" in (folder / "said").read_text()


def a_mention_that_was_answered_before_is_not_answered_twice(folder, ws, log):
    shell(ws, f"mustered comment $MUSTERED_ITEM 42; {pause(folder, 1)}")
    with Hosted(ws):
        ws.say(ws.new(assignee="ana"), "@dev what is it?"), eventually((folder / "at-1").exists)
        with full(ws):
            (folder / "past-1").touch(), eventually(lambda: "after the run" in log.getvalue())
        eventually(lambda: statuses(ws) != ["running"])
    assert statuses(ws) == ["completed"]


def a_command_is_still_stopped_at_its_time_limit(folder, ws, _log):
    shell(ws, "sleep 999")
    with Hosted(ws):
        routines.add(ws), ws.do("run_routine", name="digest"), eventually(sleepers)
        with full(ws):
            ws.wait(hours=1), eventually(lambda: not sleepers())
        eventually(lambda: statuses(ws) != ["running"])
    assert statuses(ws) == ["expired"]


def an_event_stream_that_cannot_go_on_ends_in_good_order(_folder, ws, _log):
    with Hosted(ws) as served, (ana := served.http("ana")).stream("GET", "/events") as events:
        lines = events.iter_lines()
        assert next(lines) == "retry: 1000"
        commit = ws.git("commit-tree", "-p", "HEAD", "-m", "Landed as the disk filled", "HEAD^{tree}")
        with full(ws), (ws.workspace.git_dir / ws.workspace.ref).open("r+", buffering=1) as branch:
            for index in ws.workspace.private.glob("index-*"):
                index.rename(ws.path.parent / index.name)
            branch.write(f"{commit}\n")
            assert all(line in ("retry: 1000", "data: changed", "") for line in lines)
        assert ana.get("/api/items").json()["total"] == 0


CASES = {
    case.__name__: case
    for case in (
        it_goes_on_syncing_and_running_agents,
        an_agent_that_gives_up_waits_for_room_and_runs_again,
        a_routine_that_finishes_meanwhile_runs_once_and_keeps_its_reply,
        a_routine_that_finishes_meanwhile_runs_once_though_the_server_is_restarted_first,
        a_failure_and_a_refused_write_are_known_after_a_restart,
        a_pulling_agent_that_gives_up_gets_its_item_again,
        a_command_whose_write_was_refused_runs_again_though_room_was_made_before_it_ended,
        a_mention_that_was_answered_before_is_not_answered_twice,
        a_command_is_still_stopped_at_its_time_limit,
        an_event_stream_that_cannot_go_on_ends_in_good_order,
    )
}


@pytest.fixture(scope="module")
def apart():
    with cases_apart(__file__, "--mount") as run:
        yield run


@pytest.mark.parametrize("case", CASES)
def test_making_room_is_all_that_a_server_needs(apart, tmp_path, case):
    apart(tmp_path, case)


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(sqlite, "_WAIT_SECONDS", 1)
    monkeypatch.setattr(dispatcher, "_AFTER_A_FAULT_SECONDS", 0.1)


def test_an_ending_is_recorded_after_the_state_was_held_for_too_long(led, tmp_path, caplog, impatient):
    shell(led, pause(tmp_path, 1))
    with Hosted(led), closing(sqlite3.connect(state.file(led.workspace), timeout=60)) as other:
        led.new(assignee="dev"), eventually((tmp_path / "at-1").exists)
        other.execute("BEGIN IMMEDIATE"), (tmp_path / "past-1").touch()
        eventually(lambda: "after the run" in caplog.text)
        other.rollback()
        assert eventually(lambda: led.runs(agent="dev")[0]["ended"] and statuses(led)) == ["completed"]


def test_a_server_that_cannot_take_back_the_runs_of_the_last_tries_again(led, caplog, impatient):
    led.do("connect_agent", handle="dev", runtime="mcp"), led.new(assignee="dev"), led.work("dev")
    with closing(state.connect(led.workspace)) as other, ExitStack() as last_server:
        other.execute("PRAGMA busy_timeout = 60000"), other.execute("UPDATE runs SET runtime = 'command'")
        last_server.enter_context(locked(leadership.dispatch_lock(led.workspace)))
        with Hosted(led):
            other.execute("BEGIN IMMEDIATE"), last_server.close()
            eventually(lambda: "runs cannot be started" in caplog.text)
            other.rollback()
            eventually(lambda: statuses(led) == ["interrupted", "queued"])


def connect(ws, model):
    ws.do("add_provider", name="llm", kind="openai", url=f"{model.url}/v1", key="sk-test-0123456789abcdef")
    ws.do("connect_agent", handle="dev", runtime="builtin", provider="llm", model="gpt-4o")


def pause(folder, n):
    return f"touch {folder}/at-{n}; until [ -e {folder}/past-{n} ]; do sleep 0.05; done"


def statuses(ws):
    return [run["status"] for run in ws.runs(agent="dev")]


@contextmanager
def full(ws, *, log_has_room=False):
    """The state's log is written again from its start, so after a while it takes writes on a full disk too."""
    with closing(state.connect(ws.workspace)) as db, ExitStack() as held:
        for index in ws.workspace.private.glob("index-*/*.db"):  # Its last user would make room, by deleting its log.
            held.enter_context(closing(sqlite.connect(index)))
        if log_has_room:
            db.execute("REPLACE INTO meta VALUES ('padding', ?)", ("x" * 2_000_000,))
        checkpoint = f"PRAGMA wal_checkpoint({'RESTART' if log_has_room else 'TRUNCATE'})"
        eventually(lambda: not db.execute(checkpoint).fetchone()[0])
        fill(ws.path.parent, 0)
        yield
        (ws.path.parent / "filler").unlink()


def on_a_small_disk(folder, case):
    logging.basicConfig(stream=(log := io.StringIO()))
    syncer.FETCH_SECONDS = dispatcher._AFTER_A_FAULT_SECONDS = 0.1
    (disk := folder / "disk").mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=16m", "tmpfs", disk], check=True)
    ws = Clone.init(disk / "ws")
    ws.do("update_settings", quiet_period=0)
    case(folder, ws, log)
    assert "Traceback" not in log.getvalue(), log.getvalue()
    assert_sound(ws)


if __name__ == "__main__":
    import_module("mustered.runtimes.models.calls")  # Or each case with a model would import litellm.
    fork_for_each_case(lambda folder, case: on_a_small_disk(Path(folder), CASES[case]))
