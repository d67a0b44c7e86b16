"""`mustered` processes that are forked from one which has done the importing, the larger part of a server's start."""

import asyncio
import atexit
import gc
import os
import re
import signal
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import ExitStack
from functools import cache
from importlib import import_module
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from multiprocessing.reduction import recv_handle, send_handle
from pathlib import Path
from types import SimpleNamespace

import pygit2
import uvicorn.server
from flask import Flask
from jinja2 import FileSystemBytecodeCache
from werkzeug.routing import Rule

_SHARED = ("anyio.", "mustered.", "uvicorn.")
"""Packages whose modules can be imported in any order. Not litellm, which Mustered sets up first."""
_turn = threading.Lock()


class Forked:
    """Runs `mustered ARGS` in this process's folder and environment. It is used like a `subprocess.Popen`."""

    def __init__(self, *args, stderr=None, stdout=None, imports=(), env=None):
        """Without a file for `stdout`, it gets a pipe. Without one for `stderr`, it shares this process's.

        `imports` names modules that it would import later, at a cost that its siblings can share."""
        self.args, self.returncode = ["mustered", *map(str, args)], None
        read, write = (None, os.dup(stdout.fileno())) if stdout else os.pipe()
        ignores_hang_up = signal.getsignal(signal.SIGHUP) is signal.SIG_IGN
        request = (imports, self.args, Path.cwd(), {**os.environ, **(env or {})}, ignores_hang_up)
        self.pid = _ask(request, write, stderr.fileno() if stderr else 2)
        os.close(write)
        self.stdout = None if stdout else os.fdopen(read)

    def poll(self):
        if self.returncode is None:
            self.returncode = _ask(self.pid)
        return self.returncode

    def wait(self, timeout=None):
        started = time.monotonic()
        while self.poll() is None:
            if timeout is not None and time.monotonic() - started > timeout:
                raise subprocess.TimeoutExpired(self.args, timeout)
            time.sleep(0.01)
        return self.returncode

    def send_signal(self, number):
        if self.poll() is None:
            os.kill(self.pid, number)

    def terminate(self):
        self.send_signal(signal.SIGTERM)

    def kill(self):
        self.send_signal(signal.SIGKILL)


def at_once(ws, commands):
    """Runs each command in a process of its own, all together. Returns each one's exit status and errors.

    On a busy machine some also say whom they wait for, which is left out."""
    with ExitStack() as files:
        logs = [files.enter_context(tempfile.TemporaryFile("w+")) for _ in commands]
        ignored = files.enter_context(tempfile.TemporaryFile("w+"))
        started = {
            Forked("-C", ws.path, *command, stdout=ignored, stderr=log): log
            for command, log in zip(commands, logs, strict=True)
        }
        ended = [(process.wait(), os.pread(log.fileno(), 10**6, 0).decode()) for process, log in started.items()]
    return [(status, re.sub(r"(?m)^Waiting for .*\n", "", errors)) for status, errors in ended]


def share_compiled_templates(folder):
    """Otherwise each server compiles them again."""
    Flask.jinja_options = {"bytecode_cache": FileSystemBytecodeCache(folder)}


def put_off_url_builders():
    """Most of making a Flask app is compiling two functions for each route, which only `url_for` would call."""
    compiled = Rule._compile_builder
    Rule._compile_builder = lambda _, *how: lambda rule, **values: compiled(rule, *how)(rule, **values)


def hurry_uvicorn():
    """It stops in steps of a tenth of a second, two or three of them for each server."""
    uvicorn.server.asyncio = SimpleNamespace(**vars(asyncio) | {"sleep": lambda seconds: asyncio.sleep(seconds / 5)})


def _ask(request, *descriptors):
    with _turn:
        connection, parent = _parent()
        connection.send(request)
        for descriptor in descriptors:
            send_handle(connection, descriptor, parent.pid)
        return connection.recv()


@cache
def _parent():
    ours, theirs = Pipe()
    folder = tempfile.TemporaryDirectory(prefix="mustered-forks-")
    with theirs:
        command = [sys.executable, "-P", __file__, str(theirs.fileno()), folder.name]
        # A fork keeps this sys.stdout, which remembers whether it can seek.
        parent = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, pass_fds=[theirs.fileno()])
    atexit.register(lambda: (ours.close(), parent.wait(), parent.stdout.close(), folder.cleanup()))
    return ours, parent


def _fork_on_request(connection, folder):
    """A request is a command to start, or the id of a process whose exit status is wanted."""
    wanted, inherited, ended = folder / "modules", dict(os.environ), {}
    wanted.write_text("mustered.cli.main mustered.cli.commands.server mustered.server.serve ")
    share_compiled_templates(str(folder))
    put_off_url_builders()
    hurry_uvicorn()
    while True:
        try:
            request = connection.recv()
        except EOFError:
            return
        if isinstance(request, int):
            if request not in ended and (found := os.waitpid(request, os.WNOHANG))[0]:
                ended[request] = os.waitstatus_to_exitcode(found[1])
            connection.send(ended.get(request))
            continue
        outputs = recv_handle(connection), recv_handle(connection)
        for name in (*wanted.read_text().split(), *request[0]):
            import_module(name)
        import_module("mustered.server.rest").action_routes()
        assert threading.active_count() == 1, "an import started a thread, which a fork would lose"
        gc.freeze()
        if not (pid := os.fork()):
            connection.close()
            # What an import put in the environment stays, since that import does not run again.
            _become(*request[1:], outputs, dict(os.environ.items() - inherited.items()), wanted)
        for descriptor in outputs:
            os.close(descriptor)
        ended.pop(pid, None)
        connection.send(pid)


def _become(argv, folder, environment, ignores_hang_up, outputs, set_by_imports, wanted):
    for standard, descriptor in enumerate(outputs, 1):
        os.dup2(descriptor, standard)
        os.close(descriptor)
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment | set_by_imports)
    pygit2.settings.search_path[pygit2.enums.ConfigLevel.GLOBAL] = environment["HOME"]
    signal.signal(signal.SIGHUP, signal.SIG_IGN if ignores_hang_up else signal.SIG_DFL)
    sys.argv, loaded = argv, set(sys.modules)

    def tell_what_was_imported(number, _frame):
        with wanted.open("a") as file:
            file.writelines(f"{name} " for name in sorted({*sys.modules} - loaded) if name.startswith(_SHARED))
        signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)

    # uvicorn raises the signal again once it has stopped. Later forks then start with all that this one needed.
    signal.signal(signal.SIGTERM, tell_what_was_imported)
    import_module("mustered.cli.main").main()


if __name__ == "__main__":
    _fork_on_request(Connection(int(sys.argv[1])), Path(sys.argv[2]))
