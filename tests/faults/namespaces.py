"""Running a test's module as a program, with mounts or a network of its own."""

import gc
import json
import os
import shutil
import subprocess
import sys
import threading
from contextlib import contextmanager
from pathlib import Path

import pygit2
import pytest


def run_apart(file, namespace, *arguments):
    assert subprocess.run([*_program(file, namespace), *arguments], env=_environment()).returncode == 0


@contextmanager
def cases_apart(file, namespace):
    """For a module that calls `fork_for_each_case`, and so imports only once. Yields a function that runs a case."""

    def run(*arguments):
        request = json.dumps([os.environ["HOME"], *map(str, arguments)])
        program.stdin.write(f"{request}\n")
        assert program.stdout.readline() == f"{request} ended with 0\n"

    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
    with subprocess.Popen(_program(file, namespace), env=_environment(), **pipes) as program:
        try:
            yield run
        finally:
            program.kill()


def fork_for_each_case(run):
    assert threading.active_count() == 1, "an import started a thread, which a fork would lose"
    gc.freeze()
    for request in sys.stdin:
        if not (pid := os.fork()):
            os.dup2(2, 1)
            home, *arguments = json.loads(request)
            os.environ["HOME"] = pygit2.settings.search_path[pygit2.enums.ConfigLevel.GLOBAL] = home
            run(*arguments)
            return
        status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
        print(request.strip(), "ended with", status, flush=True)  # noqa: T201


def _program(file, namespace):
    unshare = "unshare", "--map-root-user", namespace
    if not (shutil.which("unshare") and shutil.which("ip")) or subprocess.run([*unshare, "true"]).returncode:
        pytest.skip("needs Linux's unprivileged user namespaces, and: apt install util-linux iproute2")
    return [*unshare, sys.executable, "-P", file]


def _environment():
    return {**os.environ, "PYTHONPATH": str(Path(__file__).parents[2])}
