"""A backup's file: a gzipped tar with a manifest, the state, a bundle of the board, and tasks' unpushed work."""

import gzip
import json
import os
import tarfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath

from mustered.model.errors import Invalid, Refused
from mustered.model.frozen import frozen
from mustered.store.disk import temporary_folders
from mustered.store.disk.locks import sync
from mustered.store.json_rows import typed

FORMAT = 1
MANIFEST, STATE, BOARD, NUMBERS, CLONES = "manifest.json", "state.db", "board.bundle", "numbers.json", "clones"
CODE = "code"


@frozen
class Manifest:
    format: int
    created: str
    installation: str
    branch: str
    head: str
    remote: str | None
    """The address that the board was synced with."""
    is_move: bool
    """The installation did nothing after this backup."""
    remote_branch: str | None = None
    """The branch there, where its name is not the board's own."""


@contextmanager
def writing(file: Path) -> Iterator[tarfile.TarFile]:
    """The file appears once it is whole and on the disk. Only its owner can read it."""
    refusal = Refused(f"{file} exists already", hint="name a new file, or a folder")
    if file.exists():
        raise refusal
    with temporary_folders.folder(file.parent) as aside:
        (draft := aside / "draft").touch(mode=0o600)
        with tarfile.open(draft, mode="w:gz", compresslevel=3) as tar:
            yield tar
        sync(draft)
        try:
            os.link(draft, file)
        except FileExistsError:
            raise refusal from None
        sync(file.parent)


def _confined(tar: tarfile.TarFile) -> Iterator[tarfile.TarInfo]:
    """Only a clone's own files may be links. Elsewhere one would have the restore read, change or move its target."""
    files: set[PurePosixPath] = set()
    links: set[PurePosixPath] = set()
    for entry in tar:
        path = PurePosixPath(entry.name)
        is_inside = not path.is_absolute() and ".." not in path.parts and links.isdisjoint((path, *path.parents))
        is_link = entry.issym() or (entry.islnk() and PurePosixPath(entry.linkname) in files)
        in_a_clone = len(path.parts) > 2 and path.parts[0] == CLONES and path.parts[1][0] != "." and path not in files
        if not (is_inside and (entry.isfile() or entry.isdir() or (is_link and in_a_clone))):
            raise ValueError(f"{entry.name} leads outside it")
        (links if entry.issym() else files).add(path)
        yield entry


@contextmanager
def reading(file: Path) -> Iterator[tuple[Manifest, Path]]:
    """Yields the manifest, and a private folder with the contents."""
    with temporary_folders.folder() as folder:
        try:
            with gzip.open(file) as stream, tarfile.open(fileobj=stream, mode="r|") as tar:
                tar.extraction_filter = getattr(tarfile, "tar_filter", None)  # Python has it from 3.11.4.
                tar.extractall(folder, _confined(tar))
                stream.read()  # The checksum comes last.
            stated = json.loads((folder / MANIFEST).read_bytes())
            if stated["format"] > FORMAT:
                raise Refused(f"{file} was written by a newer Mustered", hint="upgrade Mustered")
            manifest = typed(Manifest, stated)
        except (
            tarfile.TarError,
            gzip.BadGzipFile,
            zlib.error,
            EOFError,
            FileNotFoundError,
            ValueError,
            KeyError,
            TypeError,
        ) as error:
            raise Invalid(f"{file} is damaged, or is no backup of Mustered's: {error}") from None
        yield manifest, folder
