"""Trying the sandbox for real. An engine that answers may still be unable to share a folder or to let a command out."""

import socket
import sqlite3
import subprocess
import threading
from contextlib import suppress

from mustered.machines import run_folders
from mustered.machines.network.address_rules import Place
from mustered.machines.sandbox import command_line, outbound_traffic
from mustered.machines.sandbox.command_line import Cell
from mustered.machines.sandbox.engines import Sandbox
from mustered.store.disk import temporary_folders
from mustered.store.workspace import Workspace

_SECONDS = 60
_SCRIPT = """
import pathlib, shutil, socket, sys
for program in sys.argv[2:]:
    shutil.which(program) or sys.exit(f"it has no {program}")
pathlib.Path("written").touch()
socket.create_connection(("127.0.0.1", int(sys.argv[1])), 20).recv(1) or sys.exit("it cannot reach Mustered")
"""


def fault(workspace: Workspace, db: sqlite3.Connection, sandbox: Sandbox) -> str | None:
    """A command writes in its folder, and reaches a port of ours through the proxy."""
    (root := run_folders.root(db)).mkdir(parents=True, exist_ok=True)
    with temporary_folders.folder(root) as folder, socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=_greet, args=(listener,), daemon=True).start()
        port, programs = listener.getsockname()[1], ("git", "timeout") if sandbox.is_container else ()
        with outbound_traffic.opened(workspace, db, sandbox, Cell(folder), [Place("127.0.0.1", port)]) as (prefix, _):
            argv = [*prefix, *command_line.python(sandbox), "-c", _SCRIPT, str(port), *programs]
            try:
                done = subprocess.run(argv, input=b"", capture_output=True, timeout=_SECONDS, check=False)
            except subprocess.TimeoutExpired:
                return f"it did not end within {_SECONDS} seconds"
        if done.returncode:
            return done.stderr.decode(errors="replace").strip().rpartition("\n")[2] or f"status {done.returncode}"
        return None if (folder / "written").exists() else f"what it writes does not reach {root}"


def _greet(listener: socket.socket) -> None:
    listener.settimeout(_SECONDS)
    with suppress(OSError), listener.accept()[0] as connection:
        connection.sendall(b"+")
