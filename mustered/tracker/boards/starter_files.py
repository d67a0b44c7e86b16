"""The files that a new workspace and each new board start with."""

from collections.abc import Mapping
from hashlib import sha256

from mustered.bundled import DATA
from mustered.files import layouts, paths
from mustered.files.document import Document, clean_body
from mustered.files.yaml_values import Value

_EARLIER = {
    "guidelines/organization.md": {"060c1e13952e7605"},
    "skills/architecture.md": {"7c1f6d18cac3df1a"},
    "skills/backend.md": {"f7bb1401bae38cc8"},
    "skills/db.md": {"964ef17275fea296"},
    "skills/frontend.md": {"3eb3a49764d69d37"},
    "skills/product.md": {"df9e4a8df3939613"},
    "skills/qa.md": {"bbf51a0c99f97d8b"},
    "skills/review.md": {"52f2a4bf8aaf468e", "9737c12e6151bafa"},
}
"""Digests of the texts that were shipped before. Add the outgoing one when you change such a file."""


def board_files(key: str, name: str, creator: str) -> dict[str, bytes]:
    board = Document.parse(_bundled("boards/starter/board.md"), layouts.BOARD)
    return {
        paths.board(key): board.updated({"name": name, "created_by": creator}).to_bytes(),
        paths.values(key): _bundled("boards/starter/values.md"),
        paths.guidelines(key): template(),
        paths.template(key): template(),
    }


def template() -> bytes:
    return _bundled("guidelines/pipeline.md")


def shared_files(key: str) -> dict[str, bytes]:
    """The README shows its examples with the first board's key."""
    return {
        ".gitattributes": _bundled("hooks/gitattributes"),
        "README.md": _bundled("boards/starter/README.md").replace(b"WEB", key.encode()),
        paths.guidelines(paths.ORGANIZATION): _bundled("guidelines/organization.md"),
        **{paths.skill(file.stem): file.read_bytes() for file in sorted((DATA / "skills").glob("*.md"))},
    }


def successors(texts: Mapping[str, str]) -> dict[str, bytes]:
    """The newest version of each shared file that is still, word for word, an earlier release's."""
    digests = {path: sha256(clean_body(text).encode()).hexdigest()[:16] for path, text in texts.items()}
    return {path: _bundled(path) for path, digest in digests.items() if digest in _EARLIER.get(path, ())}


def team() -> dict[str, Document]:
    files = sorted((DATA / "boards/starter/team").glob("*.md"))
    return {file.stem: Document.parse(file.read_bytes(), layouts.MEMBER) for file in files}


def settings(fields: Mapping[str, Value]) -> bytes:
    return (
        Document.parse(_bundled("boards/starter/mustered.yml"), layouts.SETTINGS, fenced=False)
        .updated(fields)
        .to_bytes()
    )


def _bundled(path: str) -> bytes:
    return (DATA / path).read_bytes()
