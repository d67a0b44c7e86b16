"""Writing a site into a folder, and removing what the export before it wrote there."""

import json
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from mustered.model.errors import Refused
from mustered.store.disk import temporary_folders

LIST = ".mustered-site.json"
"""Names the files that an export wrote in its folder."""
_OWN_NAME = re.compile(r"[A-Za-z0-9-]+(\.board|\.list)?\.html|style\.css|files/[0-9]+/[^/.][^/]*")
_PAGE_NAME = re.compile(r"[A-Z][A-Z0-9]*(-[0-9]+(-.*-[a-z0-9]{6}|-[a-z0-9]{6})?|\.board|\.list)\.html|index\.html")
_PAGE_SIGNS = (b'<body class="site">', b'<span class="meta">Read-only copy of ')
_LINK = re.compile(rb'"(files/[0-9]+/[^"/]+)"')
_ATTACHED = re.compile(r"files/[0-9]+/[a-z0-9-]+-[a-z0-9]{4}(-[a-z0-9]{1,10})?\.(png|jpe?g|gif|webp|txt|zip|bin)")


def require_free(place: Path, force: bool) -> None:
    if not force and os.path.lexists(place):
        raise Refused(f"{place} exists already", hint="name another place, or add --force")


def write(folder: Path, files: Iterable[tuple[str, bytes]], force: bool) -> int:
    """Everything is written aside first, so a refusal or a full disk spoils nothing. Returns how many files went."""
    folder.mkdir(parents=True, exist_ok=True)
    with temporary_folders.folder(folder) as aside:
        drafts = {}
        for n, (name, data) in enumerate(files):
            require_free(folder / name, force)
            drafts[name] = aside / str(n)
            drafts[name].write_bytes(data)
        outdated = {name for name in _written_before(folder) - drafts.keys() if _is_own(folder, name)}
        for name in outdated:
            require_free(folder / name, force)
        _list(folder, aside, outdated | drafts.keys())  # The next export finishes one that is cut off.
        # First, since a disk that ignores letter case may take an old name for a new one.
        for name in outdated:
            (folder / name).unlink()
            for parent in Path(name).parents[:-1]:
                with suppress(OSError):
                    (folder / parent).rmdir()
        for name, draft in drafts.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            draft.replace(folder / name)
        _list(folder, aside, drafts)
    return len(outdated)


def _list(folder: Path, aside: Path, names: Iterable[str]) -> None:
    (aside / LIST).write_text(json.dumps(sorted(names), indent=0) + "\n")
    (aside / LIST).replace(folder / LIST)


def _written_before(folder: Path) -> set[str]:
    with suppress(FileNotFoundError, ValueError, TypeError):
        return {str(name) for name in json.loads((folder / LIST).read_bytes())}
    return set(_recognised(folder))


def _recognised(folder: Path) -> Iterator[str]:
    """A site that came as a zip, or from Mustered 0.1.0, has no list. Its pages are known by their frame."""
    is_site = False
    for page in folder.glob("*.html"):
        text = page.read_bytes() if _PAGE_NAME.fullmatch(page.name) and page.is_file() else b""
        if all(sign in text for sign in _PAGE_SIGNS):
            is_site = True
            yield from (page.name, *map(os.fsdecode, _LINK.findall(text)))
    # No page links to an attachment that an earlier --force left behind. It has the name that `attach` gave it.
    for file in folder.glob("files/*/*") if is_site else ():
        if _ATTACHED.fullmatch(name := file.relative_to(folder).as_posix()):
            yield name


def _is_own(folder: Path, name: str) -> bool:
    """Whatever the list says, nothing goes that an export could not have written, or that a link leads to."""
    file = folder.resolve() / name
    return bool(_OWN_NAME.fullmatch(name)) and "\0" not in name and file.is_file() and file.resolve() == file
