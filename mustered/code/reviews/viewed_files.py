"""Which files of a pull request a person has read. A mark is on the file's content, so a change to that ends it."""

from collections.abc import Iterable
from typing import Annotated

from mustered.code.diffs import changes
from mustered.code.diffs.changes import File
from mustered.code.mirrors.mirror import Mirror
from mustered.code.pulls import pull_requests
from mustered.code.pulls.pull_requests import Number
from mustered.code.reviews import threads
from mustered.model.code import Pull
from mustered.model.errors import NotFound, suggest
from mustered.model.frozen import frozen
from mustered.model.words import counted
from mustered.registry.action import Doc, action
from mustered.rules.permissions import Permission
from mustered.store.disk.sqlite import atomic
from mustered.store.session import Session
from mustered.store.state import repositories
from mustered.store.state.records import Table
from mustered.tracker.shapes import Done


@frozen
class Marks:
    blobs: dict[str, str]
    """By path."""


MARKS = Table("viewed files", Marks)
"""By `Pull.key` and a member's id."""


@action(Permission.PERSON, "PUT /items/{ref}/pull/viewed", command="pr viewed REF PATH")
def mark_viewed(
    session: Session,
    ref: str,
    path: str,
    viewed: Annotated[bool, Doc("Whether to set the mark or take it away.")] = True,
    commit: Annotated[str | None, Doc("The commit that you read. The latest, unless given.")] = None,
    number: Number = None,
) -> Done:
    """Mark a file of a pull request as viewed by you. It stays so until the file changes."""
    item = session.view.item(ref)
    mirror, pull = Mirror.of(session, item.board), pull_requests.of_item(session, item, number)
    version = threads.version_of(session, pull, commit)
    files = changes.between(mirror, version.base, version.commit).files if version else ()
    file = next((each for each in files if each.path == path), None)
    if file is None:
        raise NotFound(f"{pull.name} does not change “{path}”", hint=suggest(path, [each.path for each in files]))
    with atomic(session.state):
        _forget_ended(session, but=pull)
        others = {name: blob for name, blob in _marks(session, pull).blobs.items() if name != path}
        MARKS.put(session.state, _key(session, pull), Marks(others | ({path: file.blob} if viewed else {})))
    progress = f"{len(among(session, pull, files))} of {counted(len(files), 'file')}"
    return Done(f"Marked {path} as {'viewed' if viewed else 'not viewed'}. You have viewed {progress}.")


def among(session: Session, pull: Pull, files: Iterable[File]) -> set[str]:
    """The paths of those that the caller has viewed as they are."""
    blobs = _marks(session, pull).blobs
    return {file.path for file in files if blobs.get(file.path) == file.blob}


def _key(session: Session, pull: Pull) -> str:
    return f"{pull.key} {session.actor.id}"


def _marks(session: Session, pull: Pull) -> Marks:
    return MARKS.get(session.state, _key(session, pull)) or Marks({})


def _forget_ended(session: Session, but: Pull) -> None:
    """Only the caller's, since someone else may be reading a pull request that has ended."""
    for key in MARKS.keys(session.state) - {_key(session, but)}:
        repository, number, member_id = key.split()
        if member_id == session.actor.id:
            pull = repositories.get_pull(session.state, repository, int(number))
            if not (pull and pull.is_open):
                MARKS.delete(session.state, key)
