"""What only history knows: files that a person deleted without a tombstone, and tombstones edited by a merge."""

from dataclasses import dataclass

from mustered.files import paths
from mustered.files.paths import Kind
from mustered.store import messages
from mustered.store.database import get_meta, set_meta
from mustered.store.objects import Delta, Objects
from mustered.store.snapshot import Snapshot

# Mustered's own commits leave no trail unless they were rebased or amended, so old ones are passed over.
_RECENT_COMMITS = 200


@dataclass(frozen=True)
class Trace:
    path: str
    key: str
    commit: str


def follow(view: Snapshot, objects: Objects) -> None:
    """Read the commits since the last call. The first call in a clone reads the whole history."""
    head, scanned = view.head, get_meta(view.db, "scanned")
    if scanned == head:
        return
    known = [scanned] if scanned and objects.is_ancestor(scanned, head) else []
    if not known:
        view.db.execute("DELETE FROM trail")
    commits = objects.commits(head, *known)
    for n, commit in enumerate(commits):
        if n >= len(commits) - _RECENT_COMMITS or not messages.own_action(commit.message):
            for parent in objects.parents(str(commit.id)):
                for delta in objects.diff(parent, str(commit.id)):
                    _note(view, delta, parent)
    set_meta(view.db, "scanned", head)


def _note(view: Snapshot, delta: Delta, parent: str) -> None:
    place = paths.classify(delta.path) if delta.old else None
    if place and place.kind in ((Kind.TOMBSTONE,) if delta.new else (Kind.ITEM, Kind.MEMBER)):
        board, number = paths.claimed_number(delta.path, place) or (None, None)
        # The first sighting is the deletion itself; a later one is a merge that brought it along.
        row = (delta.path, place.kind, place.key, board, number, parent)
        view.db.execute("INSERT OR IGNORE INTO trail VALUES (?, ?, ?, ?, ?, ?)", row)
    elif delta.new and not delta.old:
        view.db.execute("DELETE FROM trail WHERE path = ?", (delta.path,))


def vanished_items(view: Snapshot) -> list[Trace]:
    """Each with the last commit that held it."""
    present = (
        "SELECT 1 FROM items WHERE id = trail.key UNION "
        "SELECT 1 FROM files WHERE kind IN ('tombstone', 'loose_item') AND key = trail.key"
    )
    return _traces(view, Kind.ITEM, f"NOT EXISTS ({present})")


def vanished_members(view: Snapshot) -> list[Trace]:
    present = "SELECT 1 FROM files WHERE kind IN ('member', 'departed') AND key = trail.key"
    return _traces(view, Kind.MEMBER, f"NOT EXISTS ({present})")


def edited_tombstones(view: Snapshot) -> list[Trace]:
    return _traces(view, Kind.TOMBSTONE, "EXISTS (SELECT 1 FROM files WHERE path = trail.path)")


def _traces(view: Snapshot, kind: Kind, where: str) -> list[Trace]:
    query = f"SELECT path, key, commit_id, max(rowid) FROM trail WHERE kind = ? AND {where} GROUP BY key ORDER BY path"
    return [Trace(row[0], row[1], row[2]) for row in view.db.execute(query, (kind,))]
