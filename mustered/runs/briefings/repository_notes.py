"""What a repository tells coding agents in its CLAUDE.md and AGENTS.md.

They are read from the development branch in the server's mirror. So every runtime gets the same text, no link can lead
to a file of the machine, and the author of a change cannot instruct its reviewer with them."""

import posixpath

import pygit2
from pygit2.enums import FileMode

from mustered.model.errors import MusteredError
from mustered.store.git import mirror_branches
from mustered.store.git.objects import Objects
from mustered.store.session import Session
from mustered.store.state.repositories import REPOSITORIES

MOST_CHARS = 16_000
_MOST_LINKS, _LINK_CHARS = 8, 4096
_FILES = ("AGENTS.md", "CLAUDE.md", ".claude/CLAUDE.md")
_ABOUT = """\
These are from the development branch. Follow them where your hard limits and the guidelines do not say otherwise. \
In them, `@path` names another file to read, and a folder that you work in may have such files of its own."""


def of_board(session: Session, board: str) -> str | None:
    repository = REPOSITORIES.get(session.state, board)
    if not (repository and (mirror := mirror_branches.folder_of(session.workspace, repository.id)).exists()):
        return None
    try:
        tip = mirror_branches.read(mirror).get(repository.development)
        texts = _texts(Objects(mirror), tip) if tip else {}
    except (MusteredError, pygit2.GitError, KeyError):
        return None  # A mirror that is broken says so where the run first needs it.
    parts, room = {}, MOST_CHARS
    for left, name in zip(range(len(texts), 0, -1), sorted(texts, key=lambda name: len(texts[name])), strict=True):
        kept = texts[name][: room // left]
        parts[name] = kept if kept == texts[name] else f"{kept}\n\n(Cut to fit; the file has the rest.)"
        room -= len(kept)
    files = [f"### {name}\n\n{parts[name]}" for name in texts]
    return "\n\n".join((_ABOUT, *files)) if files else None


def _texts(objects: Objects, commit: str) -> dict[str, str]:
    """Each text once, since one file is often a link to another."""
    found: dict[str, str] = {}
    for name in _FILES:
        if (text := (objects.text(commit, _followed(objects, commit, name)) or "").strip()) and "\0" not in text:
            found.setdefault(text, name)
    return {name: text for text, name in found.items()}


def _followed(objects: Objects, commit: str, path: str) -> str:
    """The path without its symbolic links, or none where they go round or out of the repository."""
    walked, ahead, links = "", path.split("/"), 0
    while ahead:
        step = posixpath.normpath(posixpath.join(walked, ahead.pop(0) or "."))
        if step == ".." or links > _MOST_LINKS:
            return ""
        blob = None if step == "." else objects.blob(commit, step)
        if blob and blob.mode == FileMode.LINK:
            target = objects.data(blob).decode(errors="replace")
            if target.startswith("/") or len(target) > _LINK_CHARS:
                return ""
            ahead, links = target.split("/") + ahead, links + 1
        else:
            walked = step
    return walked
