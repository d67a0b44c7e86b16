"""What the index works out from several files: columns, summaries, order, search text and cross-file problems."""

import json
import sqlite3
from collections.abc import Iterable
from dataclasses import dataclass, field

from mustered.files.paths import Kind
from mustered.model.boards import Stage
from mustered.model.errors import suggest
from mustered.model.items import Item
from mustered.model.problems import REPAIR_HINT, Fault, Problem
from mustered.rules.audit import audit, audit_recurring, audit_team
from mustered.rules.board_queries import children, parent_of
from mustered.rules.plan import in_dependency_order
from mustered.store import json_rows
from mustered.store.index import recurring_tasks, reviews
from mustered.store.index.search_text import searchable
from mustered.store.index.snapshot import File, Snapshot
from mustered.store.index.summaries import summary
from mustered.store.progress import counted

_EACH = "(SELECT value FROM json_each(?1))"


@dataclass
class Touched:
    """What changed since the last derivation."""

    targets: set[str] = field(default_factory=set)
    """Ids and references of changed items and of their issues."""
    texts: set[str] = field(default_factory=set)
    """Ids of items whose text, comments or reviews changed."""
    boards: set[str] = field(default_factory=set)
    members: set[str] = field(default_factory=set)
    settings: bool = False
    loose: bool = False
    """A file that awaits adoption was added."""
    everything: bool = False


def add_problems(db: sqlite3.Connection, problems: Iterable[Problem]) -> None:
    for problem in problems:
        db.execute("INSERT INTO problems VALUES (:path, :line, :code, :message, :fix)", vars(problem))


def derive(view: Snapshot, touched: Touched) -> None:
    restaged = _resolve_statuses(view, touched)
    affected = _affected(view, touched, restaged)
    query = f"SELECT row, lines, {json_rows.ITEM_COLUMNS} FROM items WHERE row IN {_EACH}"
    issues: dict[str, Item] = {}
    found = view.db.execute(query, (json.dumps(sorted(affected)),))
    for _, row in zip(counted("Checking the items", range(len(affected))), found, strict=True):
        item = json_rows.item(row)
        parent = parent_of(view, item)
        if parent:
            issues[parent.path] = parent
        shape, update = summary(view, item), "UPDATE items SET state = ?, summary = ?, place = number WHERE row = ?"
        view.db.execute(update, (shape.state, json_rows.dump_summary(shape), row["row"]))
        own = (Fault.UNREADABLE, Fault.BAD_VALUE)
        view.db.execute("DELETE FROM problems WHERE path = ? AND code NOT IN (?, ?)", (item.path, *own))
        add_problems(view.db, audit(view, item, json_rows.load(row["lines"])))
        if item.id in touched.texts:
            _index_text(view, row["row"], item)
    for issue in issues.values():
        _place_tasks(view, issue)
    _find_orphans(view, touched)
    _audit_recurring(view)
    if touched.members:
        view.db.execute("DELETE FROM problems WHERE code = ?", (Fault.TEAM,))
        add_problems(view.db, audit_team(view, {file.key: file.path for file in view.files(Kind.MEMBER)}))
    if touched.boards or touched.loose or view.problems(code=Fault.BAD_LINK, limit=1):
        _find_homeless(view)


def _audit_recurring(view: Snapshot) -> None:
    """They are few, and a change to any board, member or item can affect them."""
    if tasks := recurring_tasks.recurring(view):
        query = f"DELETE FROM problems WHERE path IN {_EACH} AND code != ?2"
        view.db.execute(query, (json.dumps(list(tasks)), Fault.UNREADABLE))
        add_problems(view.db, audit_recurring(view, tasks))


def _resolve_statuses(view: Snapshot, touched: Touched) -> bool:
    """Give each written status its column. Returns whether a board change moved any item."""
    db, changed = view.db, False
    scopes = [(f"id IN {_EACH}", json.dumps(sorted(touched.texts))), *(("board = ?1", key) for key in touched.boards)]
    for scope, param in [("?1", "1")] if touched.everything else scopes:
        for key, written in db.execute(
            f"SELECT DISTINCT board, written_status FROM items WHERE {scope}", (param,)
        ).fetchall():
            board = view.boards.get(key)
            column = board.find(written) if board else None
            stage = board.stage(column) if board else Stage.UNKNOWN
            update = (
                "UPDATE items SET status = ?2, stage = ?3, open = ?4 "
                f"WHERE {scope} AND +board = ?5 AND written_status = ?6 AND (status IS NOT ?2 OR stage IS NOT ?3)"
            )
            values = (param, column.id if column else written, stage, stage is not Stage.DONE, key, written)
            changed |= db.execute(update, values).rowcount > 0 and param in touched.boards
    return changed


def _affected(view: Snapshot, touched: Touched, restaged: bool) -> set[int]:
    def select(where: str, values: Iterable[str] = ()) -> set[int]:
        params = (json.dumps(sorted(values)),) if "?1" in where else ()
        return {row[0] for row in view.db.execute(f"SELECT row FROM items WHERE {where}", params)}

    if touched.everything or restaged:
        return select("1")
    found = select(f"id IN {_EACH}", touched.targets | touched.texts) | select(f"ref IN {_EACH}", touched.targets)
    found |= select(f"row IN (SELECT row FROM links WHERE target IN {_EACH})", touched.targets)
    found |= select("path IN (SELECT path FROM problems WHERE code = 'cycle')")
    if touched.boards or touched.members:
        found |= select("assignee IS NULL AND open")
        found |= select(f"assignee IN {_EACH} AND stage != 'done'", touched.members)
        found |= select("path IN (SELECT path FROM problems)")
    return found


def _place_tasks(view: Snapshot, issue: Item) -> None:
    """Lists show an issue's tasks right after it, in dependency order."""
    tasks = [task for task in in_dependency_order(view, children(view, issue)) if task.board == issue.board]
    places = [(issue.name.number + n / (len(tasks) + 1), task.path) for n, task in enumerate(tasks, start=1)]
    view.db.executemany("UPDATE items SET place = ? WHERE path = ?", places)


def _index_text(view: Snapshot, row: int, item: Item) -> None:
    said = (*(each.body for each in view.comments(item.id)), *(each.text for each in reviews.of_items(view, [item.id])))
    comments = "\n\n".join(said)
    other = " ".join((item.ref, f"#{item.name.number}", *item.formerly, item.source or "", *item.labels))
    texts = map(searchable, (item.title, item.description, comments, other))
    view.db.execute(
        "REPLACE INTO search (rowid, title, description, comments, other) VALUES (?, ?, ?, ?, ?)", (row, *texts)
    )


def _find_orphans(view: Snapshot, touched: Touched) -> None:
    ids = (json.dumps(sorted(touched.texts)),)
    reviews = f"SELECT path, key FROM files WHERE kind = '{Kind.REVIEW}' AND key IN {_EACH}"
    comments = f"SELECT path FROM (SELECT path, item_id FROM comments WHERE item_id IN {_EACH} UNION ALL {reviews})"
    view.db.execute(f"DELETE FROM problems WHERE code = '{Fault.ORPHAN_COMMENT}' AND path IN ({comments})", ids)
    orphans = view.db.execute(f"{comments} WHERE item_id NOT IN (SELECT id FROM items)", ids).fetchall()
    message = "this comment's item was deleted"
    add_problems(view.db, [Problem(row[0], 1, Fault.ORPHAN_COMMENT, message, REPAIR_HINT) for row in orphans])


def _find_homeless(view: Snapshot) -> None:
    """A new file waits to be filed only if its board, or for a comment its item, exists."""
    for file in (*view.files(Kind.LOOSE_ITEM), *view.files(Kind.LOOSE_COMMENT)):
        if view.problems(path=file.path, code=Fault.UNREADABLE):
            continue
        problem = unfiled(file.path)
        if file.board not in view.boards:
            fix = f"{suggest(file.board, view.boards)}; or: mustered board add {file.board}"
            problem = Problem(file.path, 1, Fault.BAD_LINK, f"there is no board {file.board}", fix)
        elif "-" in file.key and not (view.matching(file.key) or view.resolve(file.key)):
            problem = Problem(file.path, 1, Fault.BAD_LINK, f"there is no item {file.key}", "rename the folder")
        view.db.execute("DELETE FROM problems WHERE path = ?", (file.path,))
        add_problems(view.db, [problem])
    for file in view.files(Kind.LOOSE_REVIEW):
        _place_review(view, file)


def _place_review(view: Snapshot, file: File) -> None:
    """In a folder that names no board or item, it is the repository's own file."""
    is_known = view.matching(file.key) or view.resolve(file.key)
    is_ours = is_known or file.key.rpartition("-")[0] in view.boards or view.was_deleted(file.key)
    if is_ours and view.problems(path=file.path, code=Fault.UNREADABLE):
        return
    view.db.execute("DELETE FROM problems WHERE path = ?", (file.path,))
    homeless = Problem(file.path, 1, Fault.BAD_LINK, f"there is no item {file.key}", "rename the folder")
    add_problems(view.db, [unfiled(file.path) if is_known else homeless] if is_ours else [])


def unfiled(path: str) -> Problem:
    return Problem(path, 1, Fault.UNFILED, "this file is not filed yet", REPAIR_HINT)
