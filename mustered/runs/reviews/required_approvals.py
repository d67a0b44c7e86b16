"""Whether a board requires a person's approval of a pull request, and whom it asks."""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

from mustered.model.code import Pull, Repository
from mustered.model.items import Item
from mustered.model.members import Member
from mustered.model.words import some_of
from mustered.rules import merge_rights
from mustered.rules.board_queries import parent_of
from mustered.store.session import Session
from mustered.store.state.merge_queue import APPROVALS
from mustered.store.state.repositories import REPOSITORIES

_PATHS_NAMED = 3


def reason(session: Session, pull: Pull) -> str | None:
    """None where none is required. A release is a person's to merge in any case."""
    if pull.is_release:
        return None
    if any(each.always_needs_approval for each in _settings(session, pull)):
        return "this board requires one for every merge"
    approval = APPROVALS.get(session.state, pull.key)
    when_merged = approval.guarded if approval and approval.head == pull.head_commit else ()
    paths = guarded(session, pull, pull.base_commit, pull.head_commit) or when_merged
    return f"it changes {some_of(paths, _PATHS_NAMED)}" if paths else None


def guarded(session: Session, pull: Pull, before: str, after: str) -> Sequence[str]:
    """The named paths that differ between two commits. A renamed file differs under both of its names."""
    lists = tuple(each.approval_paths for each in _settings(session, pull) if each.approval_paths)
    if not lists:
        return ()
    from mustered.store.git import mirror_branches  # A plain read does without git's library.

    try:
        return _guarded(mirror_branches.folder_of(session.workspace, pull.repository), before, after, lists)
    except KeyError:
        return ["files that have not been fetched yet"]


def asked(session: Session, item: Item) -> Member | None:
    """Whoever filed its issue, or else the board's creator. Any other person's approval counts as well."""
    issue = parent_of(session.view, item) or item
    return merge_rights.approver_for(session.view, issue, issue.created_by, ships=True)


def _settings(session: Session, pull: Pull) -> list[Repository]:
    """Of every board that merges into its branch, since a commit can move an item to another board."""
    attached = REPOSITORIES.all(session.state).values()
    return [each for each in attached if each.id == pull.repository and each.development == pull.base]


@lru_cache(1024)
def _guarded(mirror: Path, before: str, after: str, lists: tuple[tuple[str, ...], ...]) -> tuple[str, ...]:
    from mustered.rules import approval_paths
    from mustered.store.git.objects import Objects

    if not mirror.exists():
        raise KeyError(after)
    changed = [delta.path for delta in Objects(mirror).diff(before, after)]
    return tuple(sorted({path for patterns in lists for path in approval_paths.matching(patterns, changed)}))
