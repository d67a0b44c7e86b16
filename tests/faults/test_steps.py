"""Each step of a write fails in turn. The answer must be true, and the board all old or all new.

`EVERY_CALL=1` fails every system call that touches the disk, where the quick form takes a seeded few.
`EVERY_CALL=mkdir` fails each call of that name."""

import errno
import itertools
import json
import os
import re
import shutil
import subprocess
import sys
from collections import Counter
from random import Random
from unittest import mock

import pytest

from mustered.model.errors import MusteredError
from mustered.registry.action import Call
from mustered.store import write_groups
from mustered.store.git import checkout_updates, publish
from mustered.store.session import Caller
from tests.faults.soundness import assert_sound, needs_groups, needs_strace
from tests.support.clone import MUSTERED, Clone
from tests.support.features import ACTIONS


@pytest.fixture
def copies(either, tmp_path):
    """Makes copies of a workspace whose item, in a checkout, has an uncommitted edit."""
    either.new(assignee="dev"), either.tick()
    if either.workspace.git_dir != either.path:
        either.type("WEB-1", title="Uncommitted")

    def copy():
        shutil.rmtree(tmp_path / "copy", ignore_errors=True)
        return Clone(shutil.copytree(either.path, tmp_path / "copy"))

    return copy


def check(ws, answer):
    """`answer` is "done", an error's code, or None from a process that was killed."""
    added = len(ws.refs()) - 1
    item, is_bare = ws.get("WEB-1"), ws.workspace.git_dir == ws.path
    assert len(item["blocked_by"]) == added
    assert answer is None or added == (answer in ("done", "unfinished")), answer
    assert_sound(ws, f" M {item['path']}")
    assert is_bare or ws.git("diff", "--numstat").split()[:2] == ["1", "1"]
    return added


def alone(workspace):
    try:
        return ACTIONS["ask"].perform(workspace, Caller("dev"), {"ref": "WEB-1", "question": "Why?"}) and "done"
    except MusteredError as error:
        assert "Input/output error" in error.message
        return error.code


def in_a_group(workspace):
    """Its second job changes nothing."""
    question = Call(ACTIONS["ask"], workspace, Caller("dev"), {"ref": "WEB-1", "question": "Why?"})
    outcome = write_groups.run(workspace, [(question.caller, question.work), (Caller("dev"), lambda _: None)]).get(0)
    return "disk_failed" if outcome is None else getattr(outcome, "code", "done")


@pytest.mark.parametrize("ask", [alone, pytest.param(in_a_group, marks=needs_groups)])
def test_an_error_at_each_step(copies, ask):
    answers = set()
    for step in itertools.count():
        ws, calls = copies(), itertools.count()
        workspace = ws.workspace

        def failing(real, calls=calls, step=step):
            def call(*args, **options):
                if next(calls) == step:
                    raise OSError(errno.EIO, os.strerror(errno.EIO))
                return real(*args, **options)

            return call

        steps = {name: failing(getattr(os, name)) for name in ("fsync", "link", "replace", "rename")}
        with mock.patch.multiple(os, **steps), mock.patch("subprocess.run", failing(subprocess.run)):
            answer = ask(workspace)
        check(ws, answer)
        answers.add(answer)
        if next(calls) <= step:
            break
    assert answers == {"disk_failed", "unfinished", "done"}


@needs_strace
@pytest.mark.timeout(3600)
def test_an_error_or_a_kill_at_system_calls(copies, tmp_path):
    """These reach inside libgit2 and SQLite."""

    def ask(ws, *options):
        command = [MUSTERED, "-C", ws.path, "--json", "ask", "WEB-1", "Why?", "--as", "dev"]
        traced = ["strace", "-o", tmp_path / "trace", "-y", "-e", "trace=/sync|link|rename|mkdir|write|truncate"]
        return subprocess.run([*traced, *options, *command], capture_output=True, text=True)

    ask(copies()), ask(copies())  # The first may write bytecode.
    seen, calls = Counter(), []
    for name, arguments in re.findall(r"(?m)^(\w+)\((.*)", (tmp_path / "trace").read_text()):
        seen[name] += 1
        if str(tmp_path / "copy") in arguments:
            calls.append((name, seen[name]))
    # A full disk stays full, so that error is also given to all later calls of its kind.
    faults = ("error=EIO:when={}", "error=ENOSPC:when={}+", "signal=KILL:when={}")
    cases = [f"inject={name}:{fault.format(n)}" for name, n in calls for fault in faults]
    cases = [case for case in cases if not re.match(r"inject=write:.*\+", case)]  # That would silence the answer too.
    assert len(cases) > 100
    only = os.environ.get("EVERY_CALL")
    for case in [c for c in cases if only in ("1", c.partition(":")[0][7:])] if only else Random(0).sample(cases, 2):
        result = ask(ws := copies(), "-e", case)
        assert "Traceback" not in result.stderr, case
        answer = None if result.returncode < 0 else json.loads(result.stdout).get("error", {"code": "done"})["code"]
        assert (result.returncode == 0) == (answer == "done"), case
        print(case, answer, check(ws, answer))  # noqa: T201


def test_a_write_is_not_called_recorded_when_only_the_repair_before_it_is(ws, tmp_path):
    ref = ws.new()
    stale = shutil.copy(ws.path / ".git/index", tmp_path / "stale")
    ws.update(ref, priority="high")
    shutil.copy(stale, ws.path / ".git/index")
    ws.git("commit", "-qm", "Stalled")
    with mock.patch.object(checkout_updates, "replace_index", side_effect=OSError(errno.EIO, os.strerror(errno.EIO))):
        answer = alone(ws.workspace)
    assert (answer, ws.refs(), ws.get(ref)["priority"]) == ("disk_failed", [ref], "high")


@needs_strace
def test_a_commit_that_cannot_be_stored_is_an_error(ws, tmp_path):
    """With its tree stored already, the commit is the only object to write."""
    script = (
        "import datetime, pathlib, sys; from mustered.store.git.objects import Identity, Objects; "
        "objects = Objects(pathlib.Path(sys.argv[1])); tree = str(objects.commit(sys.argv[2]).tree_id); "
        "print(objects.build_commit(tree, [], 'Lost', Identity('Ana', 'ana@example.com'), datetime.datetime.now()))"
    )
    failing = ["strace", "-o", tmp_path / "trace", "-e", "trace=fsync", "-e", "inject=fsync:error=ENOSPC"]
    done = subprocess.run([*failing, sys.executable, "-c", script, ws.path / ".git", ws.head], capture_output=True)
    assert (done.stdout, b"No space left on device" in done.stderr) == (b"", True)


def test_a_write_whose_locks_cannot_be_given_back_says_that_it_will_land(copies):
    ws, failure = copies(), OSError(errno.EIO, os.strerror(errno.EIO))
    failing = dict.fromkeys(("_prepare", "_release"), mock.Mock(side_effect=failure))
    with mock.patch.multiple(publish, **failing):
        answer = alone(ws.workspace)
    assert (answer, check(ws, answer)) == ("unfinished", 1)
