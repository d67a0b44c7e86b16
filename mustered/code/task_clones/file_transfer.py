"""Copying a file of any size from the server to a worker."""

import base64
from collections.abc import Iterator
from pathlib import Path

from mustered.machines.machine import Here, Machine, operation
from mustered.model.names import new_id
from mustered.store.disk.locks import sync

PIECE_BYTES = 512 * 1024


def send(machine: Machine, file: Path, name: str) -> None:
    """`name` is as `Here.path` takes it, and out of the sandbox's reach. The copy gets it once it is whole."""
    draft = f"{name}.{new_id(8)}"
    for piece in pieces(file):
        machine.do(_append, draft, base64.b64encode(piece).decode())
    machine.do(_finish, draft, name)


def pieces(file: Path) -> Iterator[bytes]:
    with file.open("rb") as opened:
        yield from iter(lambda: opened.read(PIECE_BYTES), b"")


@operation
def _append(here: Here, draft: str, piece: str) -> None:
    (path := here.path(draft)).parent.mkdir(parents=True, exist_ok=True)
    with path.open("ab") as file:
        file.write(base64.b64decode(piece))


@operation
def _finish(here: Here, draft: str, name: str) -> None:
    sync(here.path(draft))
    here.path(draft).replace(here.path(name))
