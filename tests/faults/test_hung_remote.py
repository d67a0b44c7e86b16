"""A remote that takes the connection and never answers."""

import os
import time

import psutil
import pytest

from mustered.store.disk.locks import locked
from mustered.store.git import git
from mustered.tracker.sync import leadership
from tests.support.clone import eventually
from tests.support.served import Served


class Hang:
    """git starts a program, as it starts ssh, and that one starts another which ignores SIGTERM."""

    def __init__(self, ws):
        self.pids = ws.path.parent / "hanging"
        self.pids.touch()
        script = ws.write("../hang", f"#!/bin/sh\n(trap '' TERM; exec sleep 600) &\necho $$ $! >> {self.pids}\nwait\n")
        script.chmod(0o755)
        for program in ("uploadpack", "receivepack"):
            ws.git("config", f"remote.origin.{program}", str(script))

    def started(self):
        return [int(pid) for pid in self.pids.read_text().split()]

    def running(self):
        found = (process for process in psutil.process_iter(["status"]) if process.pid in self.started())
        return [process for process in found if process.info["status"] != psutil.STATUS_ZOMBIE]

    def assert_over(self):
        assert self.started()
        eventually(lambda: not self.running(), seconds=10)


@pytest.fixture
def hang(team):
    yield (hang := Hang(team.ana))
    for process in hang.running():
        process.kill()


def test_a_git_that_times_out_ends_with_all_that_it_started(team, hang):
    with pytest.raises(git.GitFailed, match="no answer within"):
        git.run(team.ana.path, "fetch", "origin", timeout=1)
    hang.assert_over()


def test_pause_and_resume_wait_neither_for_the_remote_nor_for_a_sync(team, hang, monkeypatch):
    monkeypatch.setattr(leadership, "_ASKING_SECONDS", 1)
    assert "paused all agents on this clone only" in team.ana.cli("pause", code=1).stderr
    hang.assert_over()
    with locked(team.ana.workspace.private / "sync.lock"):
        assert "resumed all agents on this clone only" in team.ana.cli("resume", code=1).stderr
    assert team.ana.do("list_agents")["items"][0]["paused"] is None


def test_a_terminated_command_leaves_no_git(team, hang):
    with team.ana.spawn("sync") as process:
        eventually(hang.started)
        process.terminate()
    hang.assert_over()


def test_a_stopped_server_gives_up_on_the_remote_and_leaves_no_git(team, hang):
    with Served(team.ana) as server:
        eventually(lambda: len(hang.started()) >= 4)  # The sync and the heartbeat.
        server.process.terminate(), server.process.wait(60)
        assert ("was not waited for" in server.logged(), "stopped" in server.logged()) == (False, True)
    hang.assert_over()


@pytest.mark.parametrize(("age", "is_removed"), [(3600, True), (0, False)])
def test_the_lock_file_of_a_killed_git_does_not_stop_sync_for_good(team, age, is_removed):
    team.bo.new(), team.bo.do("sync")
    lock = team.ana.write(".git/refs/remotes/origin/main.lock", "")
    os.utime(lock, (time.time() - age,) * 2)
    team.ana.cli("sync", code=0 if is_removed else 1)
    assert (lock.exists(), team.ana.refs()) == (not is_removed, ["WEB-1"] * is_removed)
