"""What the server knows of the boards' repositories. The repositories themselves hold the truth."""

import json
import sqlite3
from collections.abc import Iterable
from dataclasses import asdict, astuple

from mustered.model.code import Commit, MissingBranch, Pull, Repository
from mustered.store.json_rows import typed
from mustered.store.state.records import Table

REPOSITORIES = Table("repository", Repository)
"""By board key. The secret, if any, is a token for HTTPS."""
MISSING = Table("missing branch", MissingBranch)
"""By board key."""
SEEN = Table("code seen", str)
"""The last commit read of each development branch, and the last update read of a forge's pull requests."""
REVERTED = Table("reverted", int)
"""By `Pull.key`, the number of a revert that has landed, until its task has been handed back."""
_WRITERS = Table("code writer", bool)
"""By an item's id and an agent's: it had a token that could push, under any author's name."""

_OF_ITEMS = "item_id IN (SELECT value FROM json_each(?))"


def save_pull(db: sqlite3.Connection, pull: Pull) -> Pull:
    db.execute(
        "INSERT INTO pulls VALUES (?1, ?2, ?3, ?4) ON CONFLICT DO UPDATE SET state = ?3, data = ?4",
        (pull.repository, pull.number, pull.state, json.dumps(asdict(pull))),
    )
    return pull


def link(db: sqlite3.Connection, pull: Pull, item_id: str, *, approves: bool = False) -> None:
    """With `approves`, the item is the task that asks a person to merge."""
    row = (item_id, pull.repository, pull.number, approves)
    db.execute("INSERT OR IGNORE INTO pull_items VALUES (?, ?, ?, ?)", row)


def unlink(db: sqlite3.Connection, pull: Pull, item_id: str) -> None:
    row = (item_id, pull.repository, pull.number)
    db.execute("DELETE FROM pull_items WHERE item_id = ? AND repository = ? AND number = ?", row)


def get_pull(db: sqlite3.Connection, repository: str, number: int) -> Pull | None:
    return next(iter(_pulls(db, "repository = ? AND number = ?", repository, number)), None)


def open_pulls(db: sqlite3.Connection, repository: str) -> list[Pull]:
    return _pulls(db, "state = 'open' AND repository = ?", repository)


def open_releases(db: sqlite3.Connection, repository: str) -> list[Pull]:
    return _pulls(db, "state = 'open' AND repository = ? AND json_extract(data, '$.is_release')", repository)


def items_with_open_pulls(db: sqlite3.Connection) -> set[str]:
    """Their ids."""
    query = "SELECT item_id FROM pulls CROSS JOIN pull_items USING (repository, number) WHERE state = 'open'"
    return {row[0] for row in db.execute(query)}


def merged_releases(db: sqlite3.Connection, repository: str, limit: int) -> list[Pull]:
    """Newest first."""
    latest = (
        "SELECT number FROM pulls WHERE repository = ?1 AND state = 'merged' AND json_extract(data, '$.is_release')"
    )
    found = _pulls(db, f"repository = ?1 AND number IN ({latest} ORDER BY number DESC LIMIT ?2)", repository, limit)
    return sorted(found, key=lambda pull: -pull.number)


def last_merged(db: sqlite3.Connection, repository: str, limit: int) -> list[Pull]:
    """Those with the highest numbers."""
    latest = "SELECT number FROM pulls WHERE repository = ?1 AND state = 'merged' ORDER BY number DESC LIMIT ?2"
    return _pulls(db, f"repository = ?1 AND number IN ({latest})", repository, limit)


def turned_down(db: sqlite3.Connection, release: Pull) -> list[Pull]:
    """The releases into its base that were closed unmerged since one was last merged. Newest first."""
    same = "repository = ?1 AND json_extract(data, '$.is_release') AND json_extract(data, '$.base') = ?2"
    last = f"SELECT coalesce(max(number), 0) FROM pulls WHERE {same} AND state = 'merged'"
    return _pulls(db, f"{same} AND state = 'closed' AND number > ({last})", release.repository, release.base)


def merged_as(db: sqlite3.Connection, repository: str, after: int, commits: list[str]) -> list[Pull]:
    """Those with a number above `after` that became one of these commits."""
    where = "repository = ? AND number > ? AND json_extract(data, '$.merge_commit') IN (SELECT value FROM json_each(?))"
    return _pulls(db, where, repository, after, json.dumps(commits))


def has_ended_pull(db: sqlite3.Connection, repository: str, head_commit: str) -> bool:
    where = "repository = ? AND state != 'open' AND json_extract(data, '$.head_commit') = ?"
    return bool(_pulls(db, where, repository, head_commit))


def pulls_of(db: sqlite3.Connection, *item_ids: str) -> list[Pull]:
    """Newest first."""
    linked = f"(repository, number) IN (SELECT repository, number FROM pull_items WHERE {_OF_ITEMS})"
    return _pulls(db, linked, json.dumps(item_ids))


def next_number(db: sqlite3.Connection, repository: str) -> int:
    return int(db.execute("SELECT total(1) + 1 FROM pulls WHERE repository = ?", (repository,)).fetchone()[0])


def items_of(db: sqlite3.Connection, pull: Pull, *, approves: bool = False) -> list[str]:
    query = "SELECT item_id FROM pull_items WHERE repository = ? AND number = ? AND approves = ? ORDER BY rowid"
    return [row[0] for row in db.execute(query, (pull.repository, pull.number, approves))]


def is_approval(db: sqlite3.Connection, item_id: str) -> bool:
    return db.execute("SELECT 1 FROM pull_items WHERE item_id = ? AND approves", (item_id,)).fetchone() is not None


def has_unmerged_work(db: sqlite3.Connection, board: str, item_id: str) -> bool:
    """A squashed branch looks unmerged, so a branch counts only until it has a pull request."""
    pulls = pulls_of(db, item_id)
    return any(pull.is_open for pull in pulls) if pulls else has_unmerged_branch(db, board, item_id)


def note_writer(db: sqlite3.Connection, item_id: str, agent_id: str) -> None:
    _WRITERS.put(db, f"{item_id} {agent_id}", True)


def was_writer(db: sqlite3.Connection, item_id: str, agent_id: str) -> bool:
    return bool(_WRITERS.get(db, f"{item_id} {agent_id}"))


def last_seen(db: sqlite3.Connection, repository: str, development: str) -> str | None:
    return SEEN.get(db, f"{repository} refs/heads/{development}")


def save_commit(db: sqlite3.Connection, item_id: str, commit: Commit) -> None:
    query = "INSERT INTO code_commits VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET merged = max(merged, ?6)"
    db.execute(query, (item_id, *astuple(commit)))


def note_merged(db: sqlite3.Connection, commit_id: str) -> None:
    db.execute("UPDATE code_commits SET merged = 1 WHERE id = ?", (commit_id,))


def commits_of(db: sqlite3.Connection, item_ids: Iterable[str], limit: int) -> list[Commit]:
    query = f"SELECT DISTINCT id, subject, author, time, merged FROM code_commits WHERE {_OF_ITEMS}"
    rows = db.execute(f"{query} ORDER BY time DESC, rowid DESC LIMIT ?", (json.dumps(list(item_ids)), limit))
    return [Commit(row[0], row[1], row[2], row[3], bool(row[4])) for row in rows]


def items_by_commit(db: sqlite3.Connection, commit_ids: list[str]) -> dict[str, list[str]]:
    query = "SELECT id, json_group_array(item_id) FROM code_commits WHERE id IN (SELECT value FROM json_each(?))"
    rows = db.execute(f"{query} GROUP BY id", (json.dumps(commit_ids),))
    return {commit: json.loads(item_ids) for commit, item_ids in rows}


def branches(db: sqlite3.Connection, repository: str) -> set[tuple[str, str, str]]:
    """Each as its name, its item's id and its tip."""
    rows = db.execute("SELECT name, item_id, tip FROM code_branches WHERE repository = ?", (repository,))
    return {tuple(row) for row in rows}


def has_unmerged_branch(db: sqlite3.Connection, board: str, item_id: str) -> bool:
    repository = REPOSITORIES.get(db, board)
    query = """SELECT 1 FROM code_branches b JOIN code_commits c ON (c.item_id, c.id) = (b.item_id, b.tip)
        WHERE b.item_id = ? AND b.repository = ? AND NOT c.merged"""
    return bool(repository and db.execute(query, (item_id, repository.id)).fetchone())


def replace_branches(
    db: sqlite3.Connection, repository: str, old: Iterable[tuple[str, str, str]], new: Iterable[tuple[str, str, str]]
) -> None:
    same = "repository = ? AND name = ? AND item_id = ? AND tip = ?"
    db.executemany(f"DELETE FROM code_branches WHERE {same}", [(repository, *branch) for branch in old])
    db.executemany("INSERT INTO code_branches VALUES (?, ?, ?, ?)", [(repository, *branch) for branch in new])


def branches_of(db: sqlite3.Connection, repository: str, item_ids: Iterable[str]) -> dict[str, str]:
    """Each one's tip, by its name."""
    query = f"SELECT name, tip FROM code_branches WHERE {_OF_ITEMS} AND repository = ? ORDER BY name"
    return dict(db.execute(query, (json.dumps(list(item_ids)), repository)).fetchall())


def _pulls(db: sqlite3.Connection, where: str, *params: object) -> list[Pull]:
    rows = db.execute(f"SELECT data FROM pulls WHERE {where} ORDER BY rowid DESC", params)
    return [typed(Pull, json.loads(row[0])) for row in rows]
