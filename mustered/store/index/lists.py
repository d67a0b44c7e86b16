"""Filtered pages of items."""

import json
import sqlite3
from collections.abc import Iterable, Mapping, Sequence
from enum import Enum
from functools import reduce
from typing import Literal

from mustered.files.paths import Kind
from mustered.model import item_fields
from mustered.model.boards import Board, Column
from mustered.model.errors import Invalid, suggest
from mustered.model.item_fields import FieldKind, PlainField
from mustered.model.items import PLAN_HOLD, Item, ItemShape
from mustered.model.members import Member
from mustered.model.milestones import Milestone, find
from mustered.model.names import as_handle
from mustered.store import json_rows
from mustered.store.conditions import Condition, among, blank, filled, having
from mustered.store.index.snapshot import Snapshot

_URGENCY = "CASE priority WHEN 'urgent' THEN 0 WHEN 'high' THEN 1 WHEN 'low' THEN 3 ELSE 2 END"


class Order(Enum):
    PLAN = "board, place"
    NUMBER = "board, number"
    LAST_FILED = "number DESC"
    COLUMN = "board, status, coalesce(rank, place)"
    NEWEST = "board DESC, status DESC, coalesce(rank, place) DESC"
    URGENCY = f"{_URGENCY}, coalesce(rank, place), board"
    INBOX = f"type != 'question', state = 'backlog', state = 'waiting', {_URGENCY}, board, place"


OPEN = Condition("open = 1")
OPEN_QUESTIONS = Condition("open AND type = 'question'")
"""Unlike `OPEN`, this form lets SQLite choose the small index of questions."""
HELD_FOR_A_PLAN = Condition(
    f"row IN (SELECT row FROM items INDEXED BY items_plans WHERE json_extract(data, '$.hold') = '{PLAN_HOLD}' AND open)"
)
PLAN_FIRST = Condition("json_extract(data, '$.plan_first')") | HELD_FOR_A_PLAN
WITH_BARE_LINKS = Condition("row IN (SELECT row FROM links WHERE bare)")
WITH_TOMBSTONE = Condition("id IN (SELECT key FROM files WHERE kind = ?)", (Kind.TOMBSTONE,))
_SOURCE = "json_extract(data, '$.source')"


def matching(field: PlainField, typed: str) -> Condition:
    """Items with this value in a plain field. For a field of one value, `none` finds those without."""
    if field.kind is FieldKind.WORDS:
        return Condition(f"row IN (SELECT row FROM {field.key} WHERE word = ?)", (typed.casefold(),))
    return Condition(f"{field.key} IS ?", (field.read(typed),))


def labelled(label: str) -> Condition:
    return matching(item_fields.PLAIN["labels"], label)


def under(parent: Item) -> Condition:
    links = "SELECT row FROM links WHERE kind = 'parent' AND target IN (?, ?)"
    return Condition(f"row IN ({links})", (parent.id, parent.ref))


def picked(by: Literal["id", "ref"], values: Iterable[str]) -> Condition:
    """Those few items. SQLite starts from them, whatever other conditions they are joined with."""
    wanted = among(by, values)
    return Condition(f"row IN (SELECT row FROM items WHERE {wanted.sql})", wanted.params)


def ref_starting(typed: str) -> Condition:
    return Condition("ref LIKE ?", (f"{typed}%",))


def linking_to(target: str) -> Condition:
    return Condition("row IN (SELECT row FROM links WHERE target = ?)", (target,))


def held_since(hold: str, created: str) -> Condition:
    """The items on that hold that were filed then or later."""
    return Condition("json_extract(data, '$.hold') = ? AND json_extract(data, '$.created') >= ?", (hold, created))


def from_sources(board: str, sources: Iterable[str]) -> Condition:
    return having(board=board) & among(_SOURCE, sources)


def source_starting(board: str, prefix: str) -> Condition:
    return having(board=board) & Condition(f"instr({_SOURCE}, ?) = 1", (prefix,))


def sharing_a_source(board: str) -> Condition:
    shared = f"SELECT {_SOURCE} FROM items WHERE board = ? GROUP BY 1 HAVING count(*) > 1"
    return having(board=board) & Condition(f"{_SOURCE} IN ({shared})", (board,))


def in_column(view: Snapshot, typed: str, board_key: str | None = None) -> Condition:
    """Each board resolves the name for itself."""
    boards = [view.board(board_key)] if board_key else list(view.boards.values())
    found = [within(b, column) for b in boards if (column := b.find(typed))]
    if not found:
        names = dict.fromkeys(column.name for board in boards for column in board.columns)
        raise Invalid(f"there is no column “{typed}”", hint=suggest(typed, names))
    return Condition(" OR ".join(f"({one.sql})" for one in found), sum((one.params for one in found), ()))


def naming(view: Snapshot, milestone: Milestone) -> Condition:
    """The items whose own file names a milestone, in any spelling."""
    query = "SELECT DISTINCT milestone FROM items WHERE board = ? AND milestone IS NOT NULL"
    known = view.milestones[milestone.board]
    spellings = [row[0] for row in view.db.execute(query, (milestone.board,)) if find(known, row[0]) == milestone]
    return having(board=milestone.board) & filled("milestone") & among("milestone", spellings)


def planned_for(view: Snapshot, milestone: Milestone) -> Condition:
    """Those items, and their tasks and questions that name none."""
    return _with_tasks(naming(view, milestone))


def _with_tasks(own: Condition) -> Condition:
    issues = f"SELECT id FROM items WHERE {own.sql} UNION ALL SELECT ref FROM items WHERE {own.sql}"
    tasks = f"row IN (SELECT row FROM links WHERE kind = 'parent' AND target IN ({issues})) AND milestone IS NULL"
    return own | Condition(tasks, own.params * 2)


def in_milestone(view: Snapshot, typed: str, board_key: str | None = None) -> Condition:
    """A name or title, or `none`."""
    if typed.strip().lower() == "none":
        return ~_with_tasks(filled("milestone"))
    return reduce(Condition.__or__, (planned_for(view, each) for each in view.milestones_called(board_key, typed)))


def assigned_to(view: Snapshot, typed: str, me: Member | None) -> Condition:
    """A handle, or `me`, `agents`, `people`, `unassigned` or `anyone`."""
    who = as_handle(typed)
    if who == "anyone" and who not in view.members:
        return Condition()
    if who in ("unassigned", "none"):
        return blank("assignee")
    if who in ("agents", "people"):
        handles = [m.handle for m in view.members.values() if m.is_agent == (who == "agents")]
        return among("assignee", handles)
    if who == "me" and me:
        return having(assignee=me.handle)
    return having(assignee=who if who in view.departed else view.member(who).handle)


def page(view: Snapshot, where: Condition, order: Order, limit: int, offset: int = 0) -> Sequence[Item]:
    """A limit of 0 gives them all."""
    return [json_rows.item(row) for row in _select(view, json_rows.ITEM_COLUMNS, where, order, limit, offset)]


def summaries(view: Snapshot, where: Condition, order: Order, limit: int, offset: int = 0) -> Sequence[ItemShape]:
    return [json_rows.summary(row[0]) for row in _select(view, "summary", where, order, limit, offset)]


def latest_first(
    view: Snapshot, where: Condition, ages: Iterable[Mapping[str, int]], limit: int
) -> Sequence[ItemShape]:
    """Those with an age by their id, youngest first, and then the others. Each of `ages` is older than the last."""
    aged = "(SELECT key, value AS age FROM json_each(?)) CROSS JOIN items INDEXED BY items_id ON id = key"
    ranked = f"SELECT row FROM {aged} WHERE {where.sql} ORDER BY age, {Order.NEWEST.value}, path LIMIT ?"
    first: list[int] = []
    for known in ages:
        first += [row[0] for row in view.db.execute(ranked, (json.dumps(known), *where.params, limit - len(first)))]
        if len(first) == limit:
            break
    query = "SELECT summary FROM json_each(?) AS wanted CROSS JOIN items ON row = wanted.value ORDER BY wanted.key"
    found = [json_rows.summary(row[0]) for row in view.db.execute(query, (json.dumps(first),))]
    if len(found) == limit:
        return found
    others = where & ~among("row", first)
    return [*found, *summaries(view, others, Order.NEWEST, limit - len(found))]


def _select(view: Snapshot, columns: str, where: Condition, order: Order, limit: int, offset: int) -> list[sqlite3.Row]:
    query = f"SELECT {columns} FROM items WHERE {where.sql} ORDER BY {order.value}, path LIMIT ? OFFSET ?"
    return view.db.execute(query, (*where.params, limit or -1, offset)).fetchall()


def positions(view: Snapshot, where: Condition) -> list[tuple[str, float]]:
    """The path and sort position of each item, in the order that a column has."""
    query = f"SELECT path, coalesce(rank, place) FROM items WHERE {where.sql} ORDER BY 2, 1"
    return [(row[0], row[1]) for row in view.db.execute(query, where.params)]


def ids(view: Snapshot, where: Condition) -> list[str]:
    return [row[0] for row in view.db.execute(f"SELECT id FROM items WHERE {where.sql}", where.params)]


def ids_by_ref(view: Snapshot, where: Condition) -> dict[str, str]:
    return dict(view.db.execute(f"SELECT ref, id FROM items WHERE {where.sql}", where.params).fetchall())


def openness(view: Snapshot) -> dict[str, bool]:
    """Whether each item is open, by its id."""
    return {row[0]: bool(row[1]) for row in view.db.execute("SELECT id, open FROM items")}


def boards_in_use(view: Snapshot) -> set[str]:
    """The keys that items have, even where the board's own file is gone."""
    return {row[0] for row in view.db.execute("SELECT DISTINCT board FROM items")}


def statuses_as_written(view: Snapshot, board: str) -> dict[str, str]:
    """By path, those that are not the id of a column."""
    named = "SELECT path, written_status FROM items WHERE board = ? AND (written_status != status OR stage = 'unknown')"
    return dict(view.db.execute(named, (board,)))


def labels(view: Snapshot, limit: int) -> list[str]:
    return [row[0] for row in view.db.execute("SELECT DISTINCT word FROM labels ORDER BY word LIMIT ?", (limit,))]


def label_count(view: Snapshot) -> int:
    return int(view.db.execute("SELECT count(DISTINCT word) FROM labels").fetchone()[0])


def first_created(view: Snapshot) -> str | None:
    """When the oldest item was filed."""
    created: str | None = view.db.execute("SELECT min(created) FROM items").fetchone()[0]
    return created


def within(board: Board, column: Column) -> Condition:
    return having(board=board.key, status=column.id)
