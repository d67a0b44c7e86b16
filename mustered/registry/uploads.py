"""A file that a caller sends as it is, and that waits on disk. In base64 it would be in memory several times over."""

import hashlib
import threading
from collections.abc import Iterator
from pathlib import Path
from tempfile import SpooledTemporaryFile, gettempdir
from typing import IO
from weakref import finalize

from mustered.store.disk.disk_errors import explained

MEDIA_TYPE = "application/octet-stream"
PIECE_BYTES = 256 * 1024


class Spool:
    """Bytes in a temporary file that has no name, and so goes with this object or its process. A few stay in memory."""

    def __init__(self) -> None:
        self.file: IO[bytes] = SpooledTemporaryFile(PIECE_BYTES)  # noqa: SIM115
        self.size = 0
        self._digest = hashlib.sha256()
        self._position = threading.Lock()
        finalize(self, self.file.close)

    def write(self, piece: bytes) -> int:
        self._digest.update(piece)
        with self._position, explained(Path(gettempdir())):
            self.file.seek(self.size)
            self.size += self.file.write(piece)
            self.file.flush()
        return len(piece)

    def flush(self) -> None:
        """A zip file's writer asks for this, and each write has done it."""

    def read_at(self, start: int, size: int) -> bytes:
        with self._position:
            self.file.seek(start)
            return self.file.read(size)

    def __iter__(self) -> Iterator[bytes]:
        return (self.read_at(start, PIECE_BYTES) for start in range(0, self.size, PIECE_BYTES))

    def __repr__(self) -> str:
        return f"sha256:{self._digest.hexdigest()}"


class Upload(str):
    """Stands in for an argument in base64. As text it is the file's digest, which tells one request from another."""

    spool: Spool

    @classmethod
    def of(cls, spool: Spool) -> "Upload":
        upload = cls(repr(spool))
        upload.spool = spool
        return upload
