"""Running a git that may hang. When it has to end, so does all that it started: ssh, a remote helper, a filter.

It stays in this process's group, where Ctrl-C reaches it and ssh can ask for a passphrase."""

import subprocess
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from time import monotonic, sleep

_LOOK_SECONDS = 0.1
_TIDYING_SECONDS = 1.0
_running: set[int] = set()
_exiting = threading.Event()
_changing = threading.RLock()
"""Held while a git starts or is being ended. Once it has died, its children can no longer be found through it."""


def run(
    argv: Sequence[str], stdin: bytes, env: Mapping[str, str], is_over: Callable[[], bool]
) -> subprocess.CompletedProcess[bytes] | None:
    """None where the wait was over first."""
    pipe, outputs = subprocess.PIPE, []
    with _changing:
        if _exiting.is_set():
            return None
        process = subprocess.Popen(argv, stdin=pipe, stdout=pipe, stderr=pipe, env=env)
        _running.add(process.pid)
    # In a thread, since `communicate` does not go on with its input once it has timed out.
    talk = threading.Thread(target=lambda: outputs.append(process.communicate(stdin)), name="git", daemon=True)
    try:
        talk.start()
        talk.join(_LOOK_SECONDS)
        while talk.is_alive() and not is_over():
            talk.join(_LOOK_SECONDS)
        return subprocess.CompletedProcess(argv, process.returncode, *outputs[0]) if outputs else None
    finally:
        if process.poll() is None:
            with _changing:
                _end([process.pid])
        _running.discard(process.pid)


def end_all() -> None:
    with _changing:
        if _running:
            _end([*_running])


def end_for_good() -> None:
    """For a process that is about to exit. A thread that is still at work starts no other git."""
    _exiting.set()
    end_all()


def _end(pids: Iterable[int]) -> None:
    """SIGTERM comes first, since git then removes its lock files."""
    import psutil

    def is_there(process: psutil.Process) -> bool:
        with suppress(psutil.Error):
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
        return False

    doomed: list[psutil.Process] = []
    for pid in pids:
        with suppress(psutil.Error):
            doomed.append(psutil.Process(pid))
    for process in doomed:  # It grows. Each is suspended first, so that it starts nothing unseen.
        with suppress(psutil.Error):
            process.suspend()
            doomed += process.children()
    for process in doomed:
        with suppress(psutil.Error):
            process.terminate()
            process.resume()
    deadline = monotonic() + _TIDYING_SECONDS
    while any(map(is_there, doomed)) and monotonic() < deadline:
        sleep(0.01)
    for process in filter(is_there, doomed):
        with suppress(psutil.Error):
            for each in (*process.children(recursive=True), process):
                each.kill()
