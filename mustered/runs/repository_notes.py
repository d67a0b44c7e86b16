"""What a repository tells coding agents in its CLAUDE.md and AGENTS.md.

They are read from the development branch in the server's mirror. So every runtime gets the same text, no link can lead
to a file of the machine, and the author of a change cannot instruct its reviewer with them."""

from pathlib import Path

from mustered.model.input_limits import TEXT_FILE_BYTES
from mustered.store.git import git, mirror_branches
from mustered.store.session import Session
from mustered.store.state.repositories import REPOSITORIES

MOST_CHARS = 16_000
_FILES = ("AGENTS.md", "CLAUDE.md", ".claude/CLAUDE.md")
_ABOUT = """\
These are from {branch}. Follow them where your hard limits and the guidelines do not say otherwise. In them, `@path` \
names another file of the repository to read, and a folder that you work in may have such files of its own."""


def of_board(session: Session, board: str) -> str | None:
    repository = REPOSITORIES.get(session.state, board)
    if not (repository and (mirror := mirror_branches.folder_of(session.workspace, repository.id)).exists()):
        return None
    try:
        texts = _texts(mirror, mirror_branches.read(mirror).get(repository.development))
    except git.GitFailed:
        return None  # A mirror that is broken says so where the run first needs it.
    parts, room = {}, MOST_CHARS
    for left, name in zip(range(len(texts), 0, -1), sorted(texts, key=lambda name: len(texts[name])), strict=True):
        kept = texts[name][: room // left]
        parts[name] = kept if kept == texts[name] else f"{kept}\n\n(Cut to fit; the file has the rest.)"
        room -= len(kept)
    files = [f"### {name}\n\n{parts[name]}" for name in texts]
    return "\n\n".join((_ABOUT.format(branch=repository.development), *files)) if files else None


def _texts(mirror: Path, commit: str | None) -> dict[str, str]:
    """Each text once, since one file is often a link to another. Git follows links only within the commit."""
    found: dict[str, str] = {}
    for name in _FILES if commit else ():
        look = ("cat-file", "--batch-check", "--follow-symlinks")
        blob, kind, size, *_ = (
            *git.run(mirror, *mirror_branches.OWN, *look, stdin=f"{commit}:{name}\n".encode()).split(),
            "",
            "",
        )
        if kind == "blob" and int(size) <= TEXT_FILE_BYTES:
            data = git.attempt(mirror, *mirror_branches.OWN, "cat-file", "blob", blob).stdout
            if (text := data.decode("utf-8-sig", errors="replace").strip()) and "\0" not in text:
                found.setdefault(text, name)
    return {name: text for text, name in found.items()}
