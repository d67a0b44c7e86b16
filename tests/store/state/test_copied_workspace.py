"""A copy of the leader's folder does not lead. One that was only moved does."""

import os
import shutil
import subprocess
from pathlib import Path
from unittest import mock

import pytest

from mustered.machines import run_cleanup
from mustered.store.state import state
from mustered.tracker.sync.leadership import NotLeader
from tests.support.clone import Clone, eventually
from tests.support.hosted import Hosted


def copy(ws, name="copy"):
    subprocess.run(["cp", "-a", ws.path, ws.path.with_name(name)], check=True)
    return Clone(ws.path.with_name(name))


def rename(ws, name="renamed"):
    return Clone(ws.path.rename(ws.path.with_name(name)))


def leads(ws):
    try:
        return bool(ws.tick())
    except NotLeader:
        return False


def lose_the_home(home):
    """As in a new container, or on another machine."""
    shutil.rmtree(home / ".local", ignore_errors=True)


def test_a_served_copy_says_that_it_is_one_and_leaves_the_originals_work_alone(team):
    ws = team.ana
    ws.do("connect_agent", handle="dev", runtime="command", command=["touch", str(ran := ws.path.parent / "ran")])
    ws.new(assignee="dev"), ws.new(assignee="dev"), ws.tick(), ws.do("sync")
    run = ws.runs()[0]["id"]
    with state.opened(ws.workspace) as db:
        db.execute("UPDATE runs SET status = 'running', runtime = 'command', started = queued WHERE id = ?", (run,))
    refs, twin = team.remote.git("for-each-ref"), copy(ws)
    with subprocess.Popen(["sleep", "600"], env={**os.environ, run_cleanup.MARK: run}) as agent:
        try:
            with Hosted(twin) as server:
                eventually(lambda: twin.runs("interrupted"))
                page = server.http().get(twin.do("create_signin_link")["url"], follow_redirects=True).text
            twin.cli("tick", code=1)
            assert (agent.poll(), ran.exists(), team.remote.git("for-each-ref")) == (None, False, refs)
        finally:
            agent.kill()
    assert ("is a copy of" in page, "is a copy of" in twin.cli("doctor").stdout, leads(ws)) == (True, True, True)

    twin.tick(take_over=True), ws.do("sync")
    assert (leads(twin), leads(ws), "is a copy of" in twin.cli("doctor").stdout) == (True, False, False)


def test_a_renamed_workspace_leads_on_also_where_its_home_is_new(led, home):
    assert leads(moved := rename(led))
    lose_the_home(home)
    assert leads(moved := rename(moved, "again"))
    assert (leads(copy(moved)), leads(moved)) == (False, True)


def test_a_workspace_that_was_moved_to_another_disk_leads_on(led):
    moved = copy(led)
    shutil.rmtree(led.path)
    assert leads(moved)


@pytest.mark.parametrize("name", ["copy", "ws"])
def test_a_copy_on_another_machine_does_not_lead_even_at_the_same_path(led, home, name):
    twin = copy(led, "travelling")
    original = rename(led)
    lose_the_home(home)
    assert (leads(rename(twin, name)), leads(original)) == (False, True)


@pytest.mark.parametrize("name", ["copy", "ws"])
@pytest.mark.parametrize("copy_is_first", [False, True])
def test_only_one_leads_where_the_original_was_moved_too(led, name, copy_is_first):
    twin, original = copy(led, "travelling"), rename(led)
    both = [rename(twin, name), original][:: 1 if copy_is_first else -1]
    assert [leads(ws) for ws in both * 2] == [True, False] * 2


def test_a_state_that_never_noted_its_place_leads_on_and_its_copy_does_not(led, home):
    with state.opened(led.workspace) as db:
        db.execute("DELETE FROM meta WHERE key = 'place'")
    lose_the_home(home)
    twin = copy(led)
    assert (leads(led), leads(twin), leads(led)) == (True, False, True)


def test_a_workspace_leads_where_its_home_cannot_be_written(ws, home):
    (home / ".local").write_text("Not a folder")
    assert (leads(ws), leads(moved := rename(ws)), leads(copy(moved)), leads(moved)) == (True, True, False, True)


def renew_inodes(ws):
    """As a new mount does on a file system that makes its inode numbers up."""
    old = (ws.path / ".git").rename(ws.path / "old")
    (ws.path / ".git").mkdir()
    for entry in old.iterdir():
        entry.rename(ws.path / ".git" / entry.name)
    old.rmdir()


def test_a_container_leads_on_with_new_inodes_and_a_new_home(led, home):
    renew_inodes(led), lose_the_home(home)
    assert (leads(led), leads(led), leads(copy(led))) == (True, True, False)


def test_a_workspace_that_was_moved_to_another_disk_leads_on_where_its_note_cannot_be_changed(led):
    moved = copy(led)
    shutil.rmtree(led.path)
    with mock.patch.object(Path, "write_text", side_effect=PermissionError):
        assert (leads(moved), leads(moved)) == (True, True)
