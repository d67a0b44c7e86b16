"""A change's files as a tree of folders."""

from collections.abc import Sequence
from itertools import groupby

from mustered.code.diffs.changes import File
from mustered.model.frozen import frozen

_DEEPEST = 16
"""Below this, the rest of a path counts as the file's name."""


@frozen
class Entry:
    name: str
    path: str
    file: File | None = None
    entries: Sequence["Entry"] = ()


def entries(files: Sequence[File], folder: str = "", depth: int = 0) -> list[Entry]:
    """The files are in a tree's order already. A folder that holds only another shares its row."""

    def subfolder(file: File) -> str:
        name, slash, _ = file.path.removeprefix(folder).partition("/")
        return name if slash and depth < _DEEPEST else ""

    found = []
    for name, group in groupby(files, subfolder):
        if not name:
            found += [Entry(file.path.removeprefix(folder), file.path, file) for file in group]
            continue
        first, *others = inner = entries(list(group), f"{folder}{name}/", depth + 1)
        if others or first.file:
            found.append(Entry(name, f"{folder}{name}/", entries=inner))
        else:
            found.append(Entry(f"{name}/{first.name}", first.path, entries=first.entries))
    return found
