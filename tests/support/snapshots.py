"""A folder of repositories and databases as it was at one moment, to go back to under a running server."""

import os
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

_LEFT_ALONE = ("-wal", "-shm", ".lock")
_NO_NEWS = ("replies", "sqlite_sequence")


def _walk(folder):
    """Git's objects only ever add up, so they can stay."""
    for parent, folders, names in os.walk(folder):
        folders[:] = (name for name in folders if name != "objects")
        yield parent
        yield from (f"{parent}/{name}" for name in names if not name.endswith(_LEFT_ALONE))


def _stamp(path):
    found = os.lstat(path)
    return found.st_mtime_ns, found.st_size, found.st_ino


def rows(file):
    with closing(sqlite3.connect(file)) as db:
        tables = [name for (name,) in db.execute("SELECT name FROM sqlite_master WHERE type = 'table'")]
        return {(name, *row) for name in tables if name not in _NO_NEWS for row in db.execute(f"SELECT * FROM {name}")}


class Snapshot:
    def __init__(self, folder):
        self.folder, self.folders, self.files, self.databases, self._stamps = folder, set(), {}, {}, {}
        for path in _walk(folder):
            if Path(path).is_dir():
                self.folders.add(path)
            elif path.endswith(".db"):
                self.databases[path] = sqlite3.connect(":memory:", check_same_thread=False)
                with closing(sqlite3.connect(path)) as db:
                    db.backup(self.databases[path])
            else:
                self.files[path], self._stamps[path] = Path(path).read_bytes(), _stamp(path)

    def restore(self):
        found = set(_walk(self.folder))
        for path in sorted(found - {*self.folders, *self.files, *self.databases}, reverse=True):
            if Path(path).is_dir():
                shutil.rmtree(path)
            elif not path.endswith(".db"):
                Path(path).unlink()
        for path in self.folders - found:
            Path(path).mkdir(parents=True, exist_ok=True)
        for path, data in self.files.items():
            if path not in found or (_stamp(path) != self._stamps[path] and Path(path).read_bytes() != data):
                Path(f"{path}.new").write_bytes(data)
                Path(f"{path}.new").replace(path)
            self._stamps[path] = _stamp(path)
        for path, kept in self.databases.items():
            with closing(sqlite3.connect(path, timeout=60)) as db:
                kept.backup(db)
