"""The workspace at one commit, as the index holds it."""

import json
import sqlite3
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

from propcache.api import cached_property

from mustered.files.paths import Kind
from mustered.model.boards import Board, Stage
from mustered.model.errors import Ambiguous, Invalid, NotFound, suggest
from mustered.model.frozen import frozen
from mustered.model.items import Comment, Item, LinkKind
from mustered.model.members import Member
from mustered.model.milestones import Milestone, find
from mustered.model.names import as_handle, is_link, leading_ref, link_id, link_ref, link_target
from mustered.model.problems import Fault, Problem
from mustered.model.settings import Settings
from mustered.store import json_rows
from mustered.store.conditions import Condition, having
from mustered.store.disk.sqlite import get_meta

_LONGEST_KEPT = 2000
"""The characters of a condition whose count is remembered."""
FORMERLY = "formerly"
"""The kind under which the table of links holds an item's earlier references."""


@frozen
class File:
    """A file other than an item or a comment."""

    path: str
    key: str
    board: str
    data: str


class Snapshot:
    def __init__(self, db: sqlite3.Connection) -> None:
        self.db = db

    def forget(self) -> None:
        """Call this after the index changed."""
        for name in ("settings", "boards", "members", "departed", "milestones"):
            vars(self).pop(name, None)

    @property
    def head(self) -> str:
        if head := get_meta(self.db, "head"):
            return head
        raise LookupError("the index stands at no commit")

    def files(self, kind: Kind, key: str | None = None) -> list[File]:
        query = "SELECT path, key, board, data FROM files WHERE kind = ?1 AND " + ("key = ?2" if key else "?2 IS NULL")
        return [File(*row) for row in self.db.execute(f"{query} ORDER BY key, path", (kind, key or None))]

    def path_of(self, kind: Kind, key: str, default: str) -> str:
        """Where a file is, in whatever spelling a person gave its name."""
        return next((file.path for file in self.files(kind, key)), default)

    def content(self, kind: Kind, key: str | None = None) -> Any:
        return next((json_rows.load(file.data) for file in self.files(kind, key)), None)

    @cached_property
    def settings(self) -> Settings:
        return Settings(**self.content(Kind.SETTINGS) or {})

    @cached_property
    def boards(self) -> Mapping[str, Board]:
        return {file.key: json_rows.board(file.data) for file in self.files(Kind.BOARD) if file.data != "null"}

    @cached_property
    def members(self) -> Mapping[str, Member]:
        each = "SELECT data FROM files WHERE kind = ? AND data != 'null' ORDER BY key, path"
        texts = self.db.execute(f"SELECT json_group_array(data) FROM ({each})", (Kind.MEMBER,)).fetchone()[0]
        return {member.handle: member for member in json_rows.team(texts)}

    @cached_property
    def departed(self) -> frozenset[str]:
        query = "SELECT key FROM files WHERE kind = ? EXCEPT SELECT key FROM files WHERE kind = ?"
        return frozenset(row[0] for row in self.db.execute(query, (Kind.DEPARTED, Kind.MEMBER)))

    @cached_property
    def milestones(self) -> Mapping[str, Sequence[Milestone]]:
        """By board."""
        found: dict[str, list[Milestone]] = {}
        for file in self.files(Kind.MILESTONE):
            if file.data != "null":
                found.setdefault(file.board, []).append(Milestone(**json_rows.load(file.data)))
        return found

    def milestone(self, board: str | None, typed: str) -> Milestone:
        """With no board named, the one board that has such a milestone."""
        found = self.milestones_called(board, typed)
        if len(found) > 1:
            raise Invalid("say which board", hint=suggest("", [each.board for each in found]))
        return found[0]

    def milestones_called(self, board: str | None, typed: str) -> list[Milestone]:
        """Each board resolves the name for itself."""
        known = [self.milestones.get(key, []) for key in ([self.board(board).key] if board else self.boards)]
        if found := [milestone for each in known if (milestone := find(each, typed))]:
            return found
        titles = dict.fromkeys(milestone.title for each in known for milestone in each)
        hint = suggest(typed, titles) if titles else "add it with: mustered milestone add TITLE"
        raise NotFound(f"there is no milestone “{typed}”", hint=hint)

    def board(self, key: str | None) -> Board:
        """The named board, or the only one."""
        if key is None and len(self.boards) == 1:
            return next(iter(self.boards.values()))
        if key is None:
            hint = suggest("", self.boards) if self.boards else "make one with: mustered board add KEY"
            raise Invalid("say which board", hint=hint)
        if board := self.boards.get(key.strip().upper()):
            return board
        raise NotFound(f"there is no board “{key}”", hint=suggest(key, self.boards))

    def member(self, handle: str) -> Member:
        if member := self.members.get(as_handle(handle)):
            return member
        raise NotFound(f"there is no member “{handle}”", hint=suggest(handle, self.members))

    def member_with_id(self, member_id: str | None) -> Member | None:
        return next((member for member in self.members.values() if member.id == member_id), None)

    def agent(self, handle: str) -> Member:
        member = self.member(handle)
        if not (member.is_agent and member.id):
            agents = [other.handle for other in self.members.values() if other.is_agent and other.id]
            raise Invalid(f"{member.handle} is not an agent, or has no id yet", hint=suggest(handle, agents))
        return member

    def items(self, where: Condition) -> list[Item]:
        """In the order of their references. `lists` has the conditions that are particular to items."""
        return self._items(where.sql, *where.params)

    def _items(self, where: str, *params: object) -> list[Item]:
        query = f"SELECT {json_rows.ITEM_COLUMNS} FROM items WHERE {where}"
        return sorted(
            map(json_rows.item, self.db.execute(query, params)), key=lambda i: (i.board, i.name.number, i.path)
        )

    def count(self, where: Condition) -> int:
        return int(self.db.execute(f"SELECT count(*) FROM items WHERE {where.sql}", where.params).fetchone()[0])

    def item_at(self, path: str) -> Item | None:
        return next(iter(self._items("path = ?", path)), None)

    def matching(self, target: str) -> list[Item]:
        return self._items("ref = ?" if "-" in target else "id = ?", target)

    def resolve(self, link: str) -> Item | None:
        found = self.matching(link_target(link)) if is_link(link) else []
        if link_id(link):
            # Two files share an id only until a copied one is repaired.
            return min(found, key=lambda item: item.ref != link_ref(link), default=None)
        if not found and is_link(link) and not self.was_deleted(ref := link_ref(link)):
            found = self._items("row IN (SELECT row FROM links WHERE target = ? AND kind = ?)", ref, FORMERLY)
        return found[0] if len(found) == 1 else None

    def item(self, typed: str) -> Item:
        """The item that a user means by `WEB-12`, `web-12`, its full name, or `12` where there is one board."""
        link = typed.strip().rpartition("/")[2]
        if link.removeprefix("#").isdigit():
            link = f"{self.board(None).key}-{link.removeprefix('#')}"
        if not is_link(link):
            raise Invalid(f"“{typed}” is not a reference", hint="write the board's key and a number, as WEB-12")
        if item := self.resolve(link):
            return item
        if rivals := self.matching(link_target(link)):
            names = ", ".join(str(rival.name) for rival in rivals)
            hint = "give the full name, or renumber one with: mustered check --fix"
            raise Ambiguous(f"{link_ref(link)} is the number of {len(rivals)} items: {names}", hint=hint)
        if self.was_deleted(link_target(link)):
            raise NotFound(f"{link_ref(link)} was deleted", hint="`mustered log` shows when, and by whom")
        raise NotFound(f"there is no item {link_ref(link)}", hint="find it with: mustered search TEXT")

    def linking(self, item: Item, kind: LinkKind) -> list[Item]:
        unique = "(SELECT count(*) FROM items WHERE ref = ?2) = 1"
        links = f"SELECT row FROM links WHERE kind = ?3 AND target IN (?1, ?2) AND (NOT bare OR {unique})"
        found = self._items(f"row IN ({links})", item.id, item.ref, kind)
        for ref in (ref for ref in item.formerly if (meant := self.resolve(ref)) and meant.id == item.id):
            earlier = self._items("row IN (SELECT row FROM links WHERE target = ? AND kind = ?)", link_ref(ref), kind)
            found += [other for other in earlier if other not in found]
        return found

    def was_deleted(self, target: str) -> bool:
        return bool(self.tombstones(target))

    def tombstones(self, target: str) -> list[File]:
        ref = leading_ref(target) if is_link(target) else None
        where, params = ("board = ? AND number = ?", ref) if ref else ("key = ?", (target,))
        query = f"SELECT path, key, board, data FROM files WHERE {where} AND {'+' if ref else ''}kind = ?"
        return [File(*row) for row in self.db.execute(query, (*params, Kind.TOMBSTONE))]

    def load(self, handle: str) -> int:
        return self.count(having(assignee=handle, stage=(Stage.QUEUED, Stage.WORKING, Stage.UNKNOWN)))

    def comments(self, item_id: str) -> list[Comment]:
        query = "SELECT * FROM comments WHERE item_id = ? ORDER BY created, path"
        return [Comment(**row) for row in self.db.execute(query, (item_id,))]

    def comment_count(self, item_id: str) -> int:
        return int(self.db.execute("SELECT count(*) FROM comments WHERE item_id = ?", (item_id,)).fetchone()[0])

    def problems(self, *, path: str | None = None, code: Fault | None = None, limit: int = -1) -> list[Problem]:
        where = having(path=path or (), code=code or ())
        query = f"SELECT * FROM problems WHERE {where.sql} ORDER BY path, line, message LIMIT ?"
        found = self.db.execute(query, (*where.params, limit))
        return [Problem(row[0], row[1], Fault(row[2]), row[3], row[4]) for row in found]

    def problem_count(self) -> int:
        return int(self.db.execute("SELECT count(*) FROM problems").fetchone()[0])

    def unsettled(self) -> list[Item]:
        """Every item that a rule could have something to do for."""
        reviews = [f"{b.key} {column.id}" for b in self.boards.values() for column in b.columns if column.handoff]
        return self._items(
            "(open AND (assignee IS NULL OR assignee IN (SELECT value FROM json_each(?))))"
            " OR (open AND type = 'question')"
            " OR (handed_off_by IS NOT NULL) != (board || ' ' || status IN (SELECT value FROM json_each(?)))",
            json.dumps(sorted(self.departed)),
            json.dumps(reviews),
        )


class _Unchanging(Snapshot):
    def __init__(self, db: sqlite3.Connection, head: str) -> None:
        super().__init__(db)
        self._head = head
        self._counted = lru_cache(maxsize=100)(super().count)

    @property
    def head(self) -> str:
        return self._head

    def count(self, where: Condition) -> int:
        is_short = len(where.sql) + len(repr(where.params)) < _LONGEST_KEPT
        return (self._counted if is_short else super().count)(where)


_kept = lru_cache(maxsize=16)(_Unchanging)


def for_reading(db: sqlite3.Connection) -> Snapshot:
    """The same one while a connection stands at the same commit, so a server looks up the team and each count once."""
    return _kept(db, Snapshot(db).head)
