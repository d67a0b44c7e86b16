"""A writer that dies at any step leaves the board all old or all new, and nothing to clean up."""

import itertools
import subprocess
import sys

import pytest

from tests.support.clone import Clone, git
from tests.support.forks import at_once

# Dies just before the Nth call that changes the disk or starts git, as a `kill -9` would.
# Each line of input is an N, and gets the exit status of a fork, which has nothing left to import.
DYING_WRITER = """
import os, sys
from mustered import features
from mustered.cli.main import main
features.catalog()
def count(event, args):
    global left
    if event in ("os.link", "os.rename", "os.remove") or (event == "subprocess.Popen" and "-index" in str(args[1])):
        left -= 1
        if left < 0:
            os._exit(9)
for left in map(int, sys.stdin.buffer):
    if not os.fork():
        os.dup2(2, 1)
        sys.addaudithook(count)
        main()
    print(os.waitstatus_to_exitcode(os.wait()[1]), flush=True)
"""


@pytest.fixture
def die_at(tmp_path):
    command = [sys.executable, "-Bc", DYING_WRITER, "-C", tmp_path / "ws", "ask", "WEB-1", "Why?", "--as", "dev"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, bufsize=1) as writer:
        yield lambda step: writer.stdin.write(f"{step}\n") and int(writer.stdout.readline())


@pytest.mark.parametrize("bare", [False, True], ids=["checkout", "bare"])
def test_dying_at_each_step_of_a_write(tmp_path, bare, die_at):
    if bare:
        git(tmp_path, "init", "-q", "--bare", "ws")
    ws = Clone.init(tmp_path / "ws")
    ref, outcomes = ws.new(assignee="dev"), set()
    if not bare:
        ws.type(ref, title="Uncommitted")
    for step in itertools.count():
        before = len(ws.refs())
        code = die_at(step)
        added = len(ws.refs()) - before
        assert len(ws.get(ref)["blocked_by"]) == before - 1 + added
        assert [*ws.workspace.git_dir.glob("*.lock"), *ws.workspace.git_dir.glob("refs/**/*.lock")] == []
        if not bare:
            assert ws.git("status", "--porcelain") == f" M {ws.get(ref)['path']}"
            assert ws.git("diff", "--numstat").split()[:2] == ["1", "1"]
        if code == 0:
            break
        assert code == 9
        outcomes.add(added)
    assert outcomes == {0, 1}
    ws.git("fsck", "--strict")


def test_sixteen_parallel_writers_on_one_item_all_land(ws):
    ref = ws.new()
    commands = [("comment", ref, f"c{n}") if n % 2 else ("edit", ref, "--label", f"l{n}") for n in range(16)]
    assert at_once(ws, commands) == [(0, "")] * 16
    item = ws.get(ref)
    assert {*item["labels"], *(comment["body"] for comment in item["comments"])} == {c[-1] for c in commands}
    assert (ws.git("rev-list", "--count", "HEAD"), ws.git("status", "--porcelain")) == ("18", "")


def test_sixteen_parallel_claims_have_one_winner_and_the_rest_are_told_who(ws):
    handles = [ws.add(f"agent{n}", agent=True)["handle"] for n in range(16)]
    ref = ws.new(status="backlog")
    claims = dict(zip(handles, at_once(ws, [("claim", ref, "--as", handle) for handle in handles]), strict=True))
    (winner,) = [handle for handle, (status, _) in claims.items() if status == 0]
    assert ws.get(ref)["assignee"] == winner
    assert all(f"is held by {winner}\n" in text for handle, (_, text) in claims.items() if handle != winner)


def test_parallel_filers_in_a_clone_with_no_index_get_distinct_numbers(ws, tmp_path):
    fresh = ws.clone(tmp_path / "fresh")
    assert at_once(fresh, [("new", "Same title"), ("list",)] * 4) == [(0, "")] * 8
    assert fresh.refs() == ["WEB-1", "WEB-2", "WEB-3", "WEB-4"]
