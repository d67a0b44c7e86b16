"""What only history knows: when it began, files deleted by hand with no tombstone, and tombstones edited by a merge."""

from datetime import UTC, datetime
from functools import lru_cache
from itertools import islice

from mustered.files import paths
from mustered.files.paths import Kind
from mustered.model.frozen import frozen
from mustered.store.disk.sqlite import get_meta, set_meta
from mustered.store.git import commit_messages, file_history
from mustered.store.git.objects import Delta, Objects
from mustered.store.index.snapshot import FORMERLY, Snapshot
from mustered.store.progress import counted
from mustered.store.workspace import Workspace

# Mustered's own commits leave no trail unless they were rebased or amended, so old ones are passed over.
_RECENT_COMMITS = 200
_MISSED = (Kind.ITEM, Kind.MEMBER, Kind.LOOSE_ITEM, Kind.SETTINGS, Kind.BOARD, Kind.VALUES, Kind.GUIDELINES)


@frozen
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
    # A shallow clone may be deepened, and its earlier commits are not read then.
    before = get_meta(view.db, "began") if known else "" if objects.repo.is_shallow else commits[0].commit_time
    set_meta(view.db, "began", str(min(int(before), *(c.commit_time for c in commits))) if before else "")
    for n, commit in enumerate(counted("Reading the history", commits)):
        if n >= len(commits) - _RECENT_COMMITS or not commit_messages.own_action(commit.message):
            parents = objects.parents(str(commit.id))
            for parent in parents:
                for delta in objects.diff(parent, str(commit.id)):
                    _note(view, delta, parent, in_merge=len(parents) > 1)
    set_meta(view.db, "scanned", head)


def pass_over(view: Snapshot) -> None:
    """For commits that were made just now on top of those followed, and remove no file."""
    set_meta(view.db, "scanned", view.head)


def began(view: Snapshot, workspace: Workspace) -> datetime:
    """The time of the earliest commit. Only a clone that is shallow, or has not followed the trail, has to look."""
    return datetime.fromtimestamp(int(get_meta(view.db, "began") or _earliest(workspace)), UTC)


@lru_cache
def _earliest(workspace: Workspace) -> int:
    return min(commit.commit_time for commit in Objects(workspace.git_dir).repo.walk(workspace.head()))


def _note(view: Snapshot, delta: Delta, parent: str, *, in_merge: bool) -> None:
    place = paths.classify(delta.path) if delta.old else None
    if place and place.kind in ((Kind.TOMBSTONE,) if delta.new else _MISSED):
        board, number = (place.name.key, place.name.number) if place.name else (None, None)
        # A merge usually only brings along a deletion that was seen in its own commit.
        row = (delta.path, place.kind, place.key, board, number, parent)
        view.db.execute(f"INSERT OR {'IGNORE' if in_merge else 'REPLACE'} INTO trail VALUES (?, ?, ?, ?, ?, ?)", row)


def vanished_items(view: Snapshot) -> list[Trace]:
    """Each with the last commit that held it."""
    present = (
        "SELECT 1 FROM items WHERE id = trail.key UNION "
        "SELECT 1 FROM files WHERE kind IN ('tombstone', 'loose_item') AND key = trail.key"
    )
    return _traces(view, Kind.ITEM, f"NOT EXISTS ({present})")


def renumbered_items(view: Snapshot) -> list[tuple[str, Trace]]:
    """Each reference that an item once had in its file's name and does not list as a former one."""
    query = (
        "SELECT trail.board || '-' || trail.number AS old, trail.path, key, commit_id "
        "FROM trail JOIN items ON id = key WHERE trail.kind = ? AND old != ref "
        "AND NOT EXISTS (SELECT 1 FROM links WHERE target = old AND kind = ? AND row = items.row) "
        "GROUP BY key, old ORDER BY trail.rowid"
    )
    return [(row[0], Trace(*row[1:])) for row in view.db.execute(query, (Kind.ITEM, FORMERLY))]


def vanished_members(view: Snapshot) -> list[Trace]:
    present = "SELECT 1 FROM files WHERE kind IN ('member', 'departed') AND key = trail.key"
    return _traces(view, Kind.MEMBER, f"NOT EXISTS ({present})")


def last_holder(view: Snapshot, path: str) -> str | None:
    """The last commit that held a file before it was adopted or removed."""
    row = view.db.execute("SELECT commit_id FROM trail WHERE path = ?", (path,)).fetchone()
    return row[0] if row else None


def edited_tombstones(view: Snapshot, objects: Objects) -> list[Trace]:
    """Git takes a deletion for a rename, so an edit made meanwhile lands in the tombstone."""

    def was_edited(path: str) -> bool:
        for version in islice(file_history.of(objects, view.head, path), 1):
            had_it = [objects.blob(parent, path) is not None for parent in objects.parents(version.made_in)]
            return any(had_it) and (len(had_it) == 1 or not all(had_it))
        return False

    candidates = _traces(view, Kind.TOMBSTONE, "EXISTS (SELECT 1 FROM files WHERE path = trail.path)")
    return [trace for trace in candidates if was_edited(trace.path)]


def _traces(view: Snapshot, kind: Kind, where: str) -> list[Trace]:
    query = f"SELECT path, key, commit_id, max(rowid) FROM trail WHERE kind = ? AND {where} GROUP BY key ORDER BY path"
    return [Trace(row[0], row[1], row[2]) for row in view.db.execute(query, (kind,))]
