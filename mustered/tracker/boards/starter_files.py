"""The files that a new workspace and each new board start with."""

from collections.abc import Mapping

from mustered.bundled import DATA
from mustered.files import layouts, paths
from mustered.files.document import Document
from mustered.files.yaml_values import Value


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
