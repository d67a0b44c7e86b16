"""Where the git objects lie that clones share, and which store a clone borrows from.

That is noted beside the clone, out of the sandbox's reach. The clone's own `alternates` could name any folder."""

import re
from pathlib import Path

from mustered.store.disk.locks import read_text


def folder(clones: Path) -> Path:
    return clones / ".shared"


def loan(clone: Path) -> Path:
    """The file that names its store. A clone has it from when it is a draft."""
    return folder(clone.parent) / "loans" / clone.stem


def store_of(clone: Path) -> Path | None:
    name = read_text(loan(clone)) or ""
    return folder(clone.parent) / "stores" / name if re.fullmatch(r"[\w-]+", name) else None


def readable_in(place: Path) -> list[Path]:
    """What a command that works in this folder must be able to read as well."""
    return [store / "objects"] if (store := store_of(place)) else []
