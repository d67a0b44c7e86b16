"""Putting changed files into the index."""

import json
import sqlite3
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice
from typing import TypeVar

from mustered.files import content, paths
from mustered.files.content import Content
from mustered.files.errors import Unreadable
from mustered.files.items import ItemFile, placeholder
from mustered.files.paths import Kind, Place
from mustered.model import item_fields
from mustered.model.boards import Board
from mustered.model.errors import Invalid
from mustered.model.items import Comment, LinkKind
from mustered.model.names import link_id, link_ref, link_target
from mustered.model.problems import Fault, Problem
from mustered.rules.audit import audit_milestones
from mustered.store import json_rows
from mustered.store.disk.sqlite import get_meta, set_meta
from mustered.store.git import last_readable
from mustered.store.git.objects import Blob, Objects, blob_id
from mustered.store.index import routines
from mustered.store.index.derived_values import Touched, add_problems, derive, unfiled
from mustered.store.index.snapshot import FORMERLY, Snapshot
from mustered.store.progress import counted

T = TypeVar("T")
_BATCH = 50
_TABLES = ("meta", "items", *item_fields.LISTS, "links", "comments", "files", "problems", "trail", "search")
_COPIED = (
    *("path", "id", "ref", "board", "rank", "type", "assignee", "handed_off_by", "created", "created_by"),
    *item_fields.SINGLES,
)
"""The columns that hold an item's attribute as it is."""


class Indexer:
    def __init__(self, db: sqlite3.Connection, objects: Objects) -> None:
        self.db = db
        self.objects = objects
        self.view = Snapshot(db)
        self._touched = Touched()
        self._touches_routines = False
        self._touches_milestones = False

    def move_to(self, commit: str) -> None:
        """Apply the difference between the indexed commit and this one, in either direction."""
        indexed = get_meta(self.db, "head")
        if indexed == commit:
            return
        if indexed is None or not self.objects.has(indexed):
            indexed = None
            self._touched.everything = True
            for table in _TABLES:
                self.db.execute(f"DELETE FROM {table}")
        deltas = counted("Indexing the board", list(self.objects.diff(indexed, commit)))
        self.load(commit, ((delta.path, delta.new) for delta in deltas))
        set_meta(self.db, "head", commit)
        self.finish()

    def load(self, commit: str, files: Iterable[tuple[str, Blob | None]]) -> None:
        """Index committed files, however broken."""
        readings = (
            (path, place, blob, blob and last_readable.read(self.objects, commit, path, place, blob))
            for path, blob in files
            if (place := _place_of(path))
        )
        for path, place, blob, reading in _in_batches(readings):
            self._drop(path, place)
            if blob and reading:
                self._add_reading(path, place, blob, reading)

    def _add_reading(self, path: str, place: Place, blob: Blob, reading: last_readable.Reading) -> None:
        value, error = reading.content, reading.error
        if reading.unfinished and place.kind is Kind.ITEM:
            place = replace(place, kind=Kind.LOOSE_ITEM)
        elif reading.unfinished:
            add_problems(self.db, [unfiled(path)])
        if error:
            self._add_unreadable(path, error)
            value = _marked_broken(value or (placeholder(path, place) if place.kind is Kind.ITEM else None))
        self._add(path, place, value, blob.id)

    def put(self, path: str, data: bytes | None) -> None:
        """Index a file that an action writes. Raises Unreadable, so that no action writes such a file."""
        if place := _place_of(path):
            value = None if data is None else content.read(path, place, data)
            self._drop(path, place)
            if data is not None:
                self._add(path, place, value, blob_id(data))

    def reject(self, path: str, error: Invalid) -> None:
        """Record that a file which awaits adoption cannot be adopted."""
        self.db.execute("DELETE FROM problems WHERE path = ?", (path,))
        line = error.line if isinstance(error, Unreadable) else 1
        self._add_unreadable(path, Unreadable(line, error.message, error.hint or "correct it"))

    def finish(self) -> None:
        touched, self._touched = self._touched, Touched()
        replanned, self._touches_milestones = self._touches_milestones, False
        if touched.boards or touched.members or touched.settings or replanned:
            self.view.forget()
        if replanned:
            planned = self.db.execute("SELECT id, ref FROM items WHERE milestone IS NOT NULL")
            touched.targets.update(name for row in planned for name in row)
        if replanned or touched.boards:
            self._audit_milestones()
        derive(self.view, touched)
        if self._touches_routines:
            routines.audit(self.view)
            self._touches_routines = False

    def _audit_milestones(self) -> None:
        query = "DELETE FROM problems WHERE path IN (SELECT path FROM files WHERE kind = ?) AND code != ?"
        self.db.execute(query, (Kind.MILESTONE, Fault.UNREADABLE))
        add_problems(self.db, audit_milestones(self.view, {f.path: f.key for f in self.view.files(Kind.MILESTONE)}))

    def _add_unreadable(self, path: str, error: Unreadable) -> None:
        add_problems(self.db, [Problem(path, error.line, Fault.UNREADABLE, error.message, error.fix)])

    def _add(self, path: str, place: Place, value: Content, version: str) -> None:
        if isinstance(value, ItemFile):
            self._add_item(value, version)
        elif isinstance(value, Comment):
            self.db.execute("INSERT INTO comments VALUES (:path, :id, :item_id, :author, :created, :body)", vars(value))
        else:
            board, number = paths.claimed_number(path, place) or (place.board, None)
            row = (path, place.kind, place.key, board, number, json_rows.dump(value))
            self.db.execute("INSERT INTO files VALUES (?, ?, ?, ?, ?, ?)", row)
            self._touched.loose |= place.kind in (Kind.LOOSE_ITEM, Kind.LOOSE_COMMENT, Kind.LOOSE_REVIEW)

    def _add_item(self, file: ItemFile, version: str) -> None:
        item = file.item
        columns = {
            **{key: getattr(item, key) for key in _COPIED},
            "number": item.name.number,
            "place": item.name.number,
            "written_status": item.status,
            "lines": json.dumps(file.lines),
            "data": json_rows.dump_item(item, version),
        }
        query = f"INSERT INTO items ({', '.join(columns)}) VALUES ({', '.join('?' * len(columns))})"
        row = self.db.execute(query, tuple(columns.values())).lastrowid
        for key in item_fields.LISTS:
            words = [(word.casefold(), row) for word in getattr(item, key)]
            self.db.executemany(f"INSERT OR IGNORE INTO {key} VALUES (?, ?)", words)
        links: list[tuple[str, str, int | None, bool]] = [
            (link_target(link), kind, row, not link_id(link)) for kind in LinkKind for link in item.links(kind)
        ]
        links += [(link_ref(ref), FORMERLY, row, False) for ref in item.formerly]
        self._touched.targets.update(map(link_ref, item.formerly))
        self.db.executemany("INSERT OR IGNORE INTO links VALUES (?, ?, ?, ?)", links)
        self._touched.targets.update(link_target(link) for link in item.links(LinkKind.PARENT))
        add_problems(self.db, file.problems)

    def _drop(self, path: str, place: Place) -> None:
        self._touch(place)
        if self._touched.everything:
            return
        for old in self.db.execute("SELECT row FROM items WHERE path = ?", (path,)).fetchall():
            query = "SELECT target FROM links WHERE row = ? AND kind IN (?, ?)"
            self._touched.targets.update(link[0] for link in self.db.execute(query, (*old, LinkKind.PARENT, FORMERLY)))
            for table in ("items", *item_fields.LISTS, "links"):
                self.db.execute(f"DELETE FROM {table} WHERE row = ?", tuple(old))
            self.db.execute("DELETE FROM search WHERE rowid = ?", tuple(old))
        for table in ("comments", "files", "problems"):
            self.db.execute(f"DELETE FROM {table} WHERE path = ?", (path,))

    def _touch(self, place: Place) -> None:
        touched = self._touched
        self._touches_routines |= place.kind in (Kind.ROUTINE, Kind.MEMBER, Kind.SKILL)
        match place.kind:
            case Kind.ITEM | Kind.TOMBSTONE if place.name:
                touched.targets.update((place.name.id, place.name.ref))
                touched.texts.add(place.key)
            case Kind.COMMENT | Kind.REVIEW:
                touched.texts.add(place.key)
            case Kind.BOARD:
                touched.boards.add(place.key)
            case Kind.MILESTONE:
                self._touches_milestones = True
            case Kind.MEMBER | Kind.DEPARTED:
                touched.members.add(place.key)
            case Kind.SETTINGS:
                touched.settings = True


def _marked_broken(value: Content) -> Content:
    if isinstance(value, ItemFile):
        return ItemFile(replace(value.item, broken=True), value.lines)
    return replace(value, broken=True) if isinstance(value, Board) else value


def _place_of(path: str) -> Place | None:
    """Receipts have an index of their own."""
    place = paths.classify(path)
    return place if place and place.kind is not Kind.RECEIPT else None


def _in_batches(elements: Iterable[T]) -> Iterator[T]:
    """The same elements, made a batch at a time. Each step of a long job then stays in the processor's caches."""
    rest = iter(elements)
    while batch := list(islice(rest, _BATCH)):
        yield from batch
