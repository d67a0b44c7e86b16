"""What a task's clone of a large repository costs, in disk and in time."""

import statistics
import subprocess
import time
from random import Random

from benchmarks.speed.boards import run
from mustered.code.mirrors.mirror import Mirror
from mustered.code.task_clones import clean_checkouts
from mustered.machines.machine import Machine
from mustered.store.session import DAEMON, Session
from tests.support.clone import Clone
from tests.support.project import Project

FILES = 50_000
_ROUNDS = 3
_SLACK = 250_000
"""Bytes for the refs, logs and folders that any `.git` has, at a block each, and for the task's own commit."""


def measure(folder):
    """A further clone may take the disk of its files and of git's index, as a `git worktree` does."""
    folder.mkdir()
    origin, ws = _repository(folder / "app.git"), Clone.init(folder / "ws")
    ws.tick()
    ws.do("set_repository", board="WEB", url=str(origin.path))
    project, rounds = Project(ws, origin, None), []
    for number in range(_ROUNDS + 1):
        ref = project.task()
        began = time.perf_counter()
        with project.run("dev", ref) as dev:
            made = time.perf_counter() - began
            assert (dev.note, len(dev.clone.git("ls-files").split("\n"))) == (None, FILES)
            everything = _bytes(dev.clone.path.parents[1])
            checkout = _bytes(dev.clone.path) - _bytes(dev.clone.path / ".git") + _bytes(dev.clone.path / ".git/index")
            dev.write_file(path=f"new{number}.py", text="pass\n")
            committed, pushed = _timed(dev.commit_changes, message="Add a file"), _timed(dev.push_branch)
            rounds.append((everything, made, committed, pushed, _clean_checkout(ws, dev.clone.head)))
    (first, first_made, *_), *further = rounds
    disk = (further[-1][0] - first) / _ROUNDS
    _, made, committed, pushed, checked_out = map(statistics.median, zip(*further, strict=True))
    yield f"the first clone of {FILES:,} files", "", f"{first / 1e6:.0f} MB, {first_made:.1f} s", "", None
    yield (
        f"a further clone of {FILES:,} files",
        "",
        f"{disk / 1e6:.1f} MB, {made:.1f} s",
        f"its checkout alone, {checkout / 1e6:.1f} MB",
        disk <= checkout + _SLACK,
    )
    yield "a commit and a push in it", "", f"{committed:.2f} s and {pushed:.2f} s", "", None
    yield "a clean checkout of it, for the checks", "", f"{checked_out:.1f} s", "", None


def _repository(folder):
    """Each file is 2 kB of seeded digits, which git packs to about half."""
    run("git", "init", "--bare", "--initial-branch=main", folder)
    random = Random(1)
    files = (f"M 644 inline d{n // 100}/f{n}.txt\ndata 2000\n{random.randbytes(1000).hex()}\n" for n in range(FILES))
    stream = f"commit refs/heads/main\ncommitter Ana <ana@example.com> 0 +0000\ndata 5\nStart\n{''.join(files)}"
    subprocess.run(["git", "-C", folder, "fast-import", "--quiet"], input=stream.encode(), check=True)
    return Clone(folder)


def _clean_checkout(ws, commit):
    began = time.perf_counter()
    with (
        Session.open(ws.workspace, DAEMON) as session,
        clean_checkouts.of_commit(Mirror.of(session, "WEB"), Machine(session), commit),
    ):
        return time.perf_counter() - began


def _timed(tool, **arguments):
    began = time.perf_counter()
    tool(**arguments)
    return time.perf_counter() - began


def _bytes(path):
    return int(run("du", "-sk", path).split()[0]) * 1024
