"""Telling a workspace that was copied from one that was only moved. A copy must not pass for the same installation.

The state notes two things that no copy keeps: the inodes of its folders, and the time at which an empty file beside it
last changed. Either will do, since some mounts make their inodes up and a `chown` changes the time. A move to another
disk changes both. So a witness, a file outside the workspace, says where on this machine the installation is: a state
for which both are new was moved only if its witness knows it, and it is gone from there."""

import json
import os
import sqlite3
from contextlib import closing, suppress
from pathlib import Path

from mustered.model.names import new_id
from mustered.store.disk.sqlite import connect_to_read, delete_meta, file_of, get_meta, set_meta

_PLACE = "place"
_MARK = "mark"
COPY_OF = "copy of"
"""The state's note of the installation that it was copied from."""
_INHERITED = "inherited runs"


def is_copy(db: sqlite3.Connection, file: Path, name: str) -> bool:
    noted = _noted(db)
    witnessed = _read(noted["witness"] if noted else _witness(name))
    if witnessed is None:
        return bool(noted) and not _describes(noted, file)
    there, is_vouched_for = Path(witnessed["file"]), _describes(witnessed, file)
    if _holds(there, name, besides=file):
        return not is_vouched_for or _is_snapshot(file, there)
    # While this one was away, a copy may have been taken for it.
    return bool(noted) and not is_vouched_for and witnessed["inodes"] != noted["inodes"]


def is_settled(db: sqlite3.Connection, file: Path) -> bool:
    """The everyday case: nothing has changed since `settle`."""
    noted = _noted(db)
    return bool(noted and noted == _place(file, noted["witness"]) == _read(noted["witness"]))


def settle(db: sqlite3.Connection, file: Path, name: str) -> None:
    """Note that the installation is here."""
    with suppress(OSError):
        file.with_name(_MARK).touch(exist_ok=False)
        os.utime(file.with_name(_MARK), (0, 0))
    noted = _noted(db)
    place = _place(file, noted["witness"] if noted and _read(noted["witness"]) else _witness(name))
    try:
        _write(place)
    except OSError:  # An outdated witness would speak against it. Without one, a move to another disk is a copy.
        place["witness"] = ""
    if place != noted:
        set_meta(db, _PLACE, json.dumps(place))


def start_anew(db: sqlite3.Connection, name: str) -> None:
    """For a new name. A backup's state, outside any workspace, has no place until it is restored."""
    delete_meta(db, _PLACE)
    delete_meta(db, COPY_OF)
    if is_in_a_workspace(file := file_of(db)):
        settle(db, file, name)


def disown(db: sqlite3.Connection, original: str) -> None:
    from mustered.store.state import runs  # Every command loads this module, and a read needs no runs.

    set_meta(db, COPY_OF, original)
    set_meta(db, _INHERITED, " ".join(runs.unended_ids(db)))


def inherited_runs(db: sqlite3.Connection) -> list[str]:
    """They had not ended when the copy was made, so a process that carries such an id may be the original's."""
    return (get_meta(db, _INHERITED) or "").split()


def is_in_a_workspace(file: Path) -> bool:
    return file.parts[-2:] == ("mustered", "state.db") and (file.parents[1] / "HEAD").exists()


def _place(file: Path, witness: str) -> dict[str, str]:
    return {"file": str(file), "inodes": _inodes(file), "mark": _mark(file), "witness": witness}


def _describes(place: dict[str, str], file: Path) -> bool:
    return place["inodes"] == _inodes(file) or place.get("mark") == (_mark(file) or "none")


def _mark(file: Path) -> str:
    """Empty on a file system that gives the time of writing instead, which a copy can keep."""
    with suppress(OSError):
        found = file.with_name(_MARK).stat()
        return str(found.st_ctime_ns) if found.st_ctime_ns != found.st_mtime_ns else ""
    return ""


def _inodes(file: Path) -> str:
    """Without the device's number, which can change at a reboot."""
    return " ".join(str(folder.stat().st_ino) for folder in file.parents[:2])


def _is_snapshot(file: Path, original: Path) -> bool:
    """One that the file system took looks like its original."""
    with suppress(OSError):
        return _describes(_place(original, ""), file)
    return False


def _noted(db: sqlite3.Connection) -> dict[str, str]:
    return dict(json.loads(get_meta(db, _PLACE) or "{}"))


def _witness(name: str) -> str:
    from platformdirs import user_state_path

    return str(user_state_path("mustered") / "installations" / name)


def _read(witness: str) -> dict[str, str] | None:
    with suppress(OSError, ValueError):
        return dict(json.loads(Path(witness).read_bytes()))
    return None


def _write(place: dict[str, str]) -> None:
    """In one step, or a process that starts just then would find no witness."""
    witness = Path(place["witness"])
    witness.parent.mkdir(parents=True, exist_ok=True)
    draft = witness.with_name(f".{new_id()}")
    try:
        draft.write_text(json.dumps(place))
        draft.replace(witness)
    finally:
        draft.unlink(missing_ok=True)


def _holds(other: Path, name: str, *, besides: Path) -> bool:
    try:
        if other.samefile(besides):
            return False
        with closing(connect_to_read(other)) as db:
            return get_meta(db, "installation") == name
    except (FileNotFoundError, NotADirectoryError):
        return False
    except (OSError, sqlite3.Error):
        return True  # Something is there, and two leaders are worse than none.
