"""A file for each run that the server hosts, which holds its ending until the state does.

It takes its room as the run starts, so that an ending outlasts a restart on a disk that has filled since."""

import json
import os
import zlib
from contextlib import suppress
from pathlib import Path
from typing import Any

from mustered.store.disk import locks
from mustered.store.workspace import Workspace

_BYTES = 256 * 1024


def reserve(workspace: Workspace, run_id: str) -> None:
    """Zeros would take no room on a disk that compresses."""
    _folder(workspace).mkdir(mode=0o700, exist_ok=True)
    (_folder(workspace) / run_id).write_bytes(b"\0" + os.urandom(_BYTES))


def write(workspace: Workspace, run_id: str, ending: dict[str, Any]) -> None:
    """Over its own bytes. A disk that copies on write, such as a Mac's, has room only once it has those back."""
    path, data = _folder(workspace) / run_id, zlib.compress(json.dumps(ending).encode())
    for mode in ("r+b", "wb"):
        with suppress(OSError):
            with path.open(mode) as file:
                file.write(data)
            locks.sync(path)
            return


def read(workspace: Workspace, run_id: str) -> dict[str, Any] | None:
    try:
        return dict(json.loads(zlib.decompressobj().decompress((_folder(workspace) / run_id).read_bytes())))
    except (FileNotFoundError, zlib.error, ValueError):
        return None


def run_ids(workspace: Workspace) -> list[str]:
    return [path.name for path in _folder(workspace).glob("*")]


def remove(workspace: Workspace, run_id: str) -> None:
    with suppress(OSError):  # The next server tries again.
        (_folder(workspace) / run_id).unlink()


def _folder(workspace: Workspace) -> Path:
    return workspace.private / "endings"
