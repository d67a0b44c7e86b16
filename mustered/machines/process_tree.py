"""Killing a process with its descendants.

Run as `process_tree.py ARGV…`, it is the parent of a run's command, so that no child can detach from the run."""

import ctypes
import os
import signal
import subprocess
import sys
from collections.abc import Iterable
from contextlib import suppress

import psutil

_PR_SET_CHILD_SUBREAPER = 36


def kill_trees(roots: Iterable[psutil.Process]) -> None:
    """All are stopped before any is killed, so that none forks or is orphaned unseen. This process is spared."""
    me = psutil.Process()
    seen: set[psutil.Process] = set()
    fresh = set(roots)
    while fresh:
        for process in fresh - {me}:
            with suppress(psutil.Error):
                process.suspend()
        seen |= fresh
        fresh = {process for process in psutil.process_iter() if _is_child(process, seen)} - seen
    for process in seen - {me}:
        with suppress(psutil.Error):
            process.kill()


def _is_child(process: psutil.Process, parents: set[psutil.Process]) -> bool:
    with suppress(psutil.Error):
        return process.parent() in parents
    return False


def _keep(argv: list[str]) -> int:
    if sys.platform == "linux":
        # An orphan below this process becomes its child, not init's.
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: None)  # A script may signal its whole group, with `kill 0`.
    try:
        command = subprocess.Popen(argv)
    except OSError as error:
        sys.exit(f"{argv[0]} cannot be started: {error.strerror}")
    os.closerange(0, 2)
    while (ended := os.wait())[0] != command.pid:
        pass
    kill_trees([psutil.Process()])
    status = os.waitstatus_to_exitcode(ended[1])
    return status if status >= 0 else 128 - status


if __name__ == "__main__":
    sys.exit(_keep(sys.argv[1:]))
