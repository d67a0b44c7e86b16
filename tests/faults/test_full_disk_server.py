"""A disk that fills under a running server, and is then cleared."""

import io
import logging
import subprocess
import sys
import threading
from contextlib import closing
from pathlib import Path

from mustered.daemon import dispatcher, syncer
from mustered.store import state
from tests.faults.namespaces import run_apart
from tests.faults.soundness import assert_sound
from tests.faults.test_full_disk import fill
from tests.support.clone import Clone, eventually, git
from tests.support.hosted import Hosted
from tests.support.services import call, model_service


def test_a_server_goes_on_syncing_and_running_agents_once_there_is_room_again(tmp_path):
    (tmp_path / "disk").mkdir()
    run_apart(__file__, "--mount", tmp_path)


def fill_and_clear(folder):
    def agent(turn):
        mid_run.set(), is_full.wait(60)
        return [call("update_item", ref=turn.ref, status="Review")]

    disk, remote, mid_run, is_full = folder / "disk", Clone(folder / "remote.git"), threading.Event(), threading.Event()
    logging.basicConfig(stream=(log := io.StringIO()))
    syncer.FETCH_SECONDS = dispatcher._AFTER_A_FAULT_SECONDS = 0.1
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=16m", "tmpfs", disk], check=True)
    git(folder, "init", "-q", "--bare", remote.path)
    ws = Clone.init(disk / "ws")
    ws.git("remote", "add", "origin", remote.path), ws.do("update_settings", quiet_period=0), ws.do("sync", yes=True)
    with model_service(agent) as model, Hosted(ws) as served:
        ws.do("add_provider", name="llm", kind="openai", url=f"{model.url}/v1", key="sk-test-0123456789abcdef")
        ws.do("connect_agent", handle="dev", runtime="builtin", provider="llm", model="gpt-4o")
        ana, ref = served.http("ana"), ws.new(assignee="dev")
        assert mid_run.wait(60)
        with closing(state.connect(ws.workspace)) as db:  # Or the state would still have room in its log.
            eventually(lambda: not db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0])
        fill(disk, 0), is_full.set()

        assert "is full" in ana.post("/api/items", json={"title": "Refused"}).json()["error"]["message"]
        assert ana.get(f"/api/items/{ref}").json()["status"] == "todo"
        eventually(lambda: "sync: the disk" in log.getvalue() and "after the run" in log.getvalue())
        (disk / "filler").unlink()

        assert ana.post("/api/items", json={"title": "Accepted", "assignee": "ana"}).json()["ref"] == "WEB-2"
        eventually(lambda: ws.get(ref)["status"] == "review" and remote.head == ws.head)
    assert [run["status"] for run in ws.runs(agent="dev")] == ["interrupted", "completed"]
    assert "Traceback" not in log.getvalue(), log.getvalue()
    assert_sound(ws)


if __name__ == "__main__":
    fill_and_clear(Path(sys.argv[1]))
