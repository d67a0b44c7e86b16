"""A file that a caller sends as it is, and that waits on disk. In base64 it would be in memory several times over."""

import hashlib
import os
from collections.abc import Iterator
from tempfile import TemporaryFile
from typing import IO
from weakref import finalize

MEDIA_TYPE = "application/octet-stream"
PIECE_BYTES = 256 * 1024


class Spool:
    """Bytes in a temporary file that has no name, and so goes with this object or its process."""

    def __init__(self) -> None:
        self.file: IO[bytes] = TemporaryFile()  # noqa: SIM115
        self.size = 0
        self._digest = hashlib.sha256()
        finalize(self, self.file.close)

    def write(self, piece: bytes) -> int:
        self._digest.update(piece)
        self.size += self.file.write(piece)
        return len(piece)

    def flush(self) -> None:
        self.file.flush()

    def read_at(self, start: int, size: int) -> bytes:
        """Any number of readers may do this at once."""
        self.flush()
        return os.pread(self.file.fileno(), size, start)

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
