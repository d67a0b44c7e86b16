"""Bringing a batch of records onto a board, inside one transaction."""

import posixpath
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import UTC, timedelta
from functools import cache, partial
from typing import TypeVar

from mustered.files import layouts, paths
from mustered.files.document import Document
from mustered.files.items import BLANK, written
from mustered.files.yaml_values import Bare, Value
from mustered.model import item_fields
from mustered.model.boards import Column, column_key
from mustered.model.errors import Invalid, Refused
from mustered.model.items import Item, ItemType, LinkKind
from mustered.model.members import Role
from mustered.model.names import ItemName, as_handle, new_id, slugify
from mustered.model.times import stamp
from mustered.rules.board_queries import children
from mustered.rules.permissions import require_over
from mustered.store.git.commit_messages import Line
from mustered.store.index import lists
from mustered.store.progress import Progress, unwatched
from mustered.store.transaction import Transaction
from mustered.tracker.boards import milestones
from mustered.tracker.items import edits
from mustered.transfer.imports import earlier_imports, record_checks, reimport, statuses
from mustered.transfer.imports.earlier_imports import Entry
from mustered.transfer.imports.import_inputs import Choices
from mustered.transfer.imports.people import People
from mustered.transfer.imports.record_links import Links
from mustered.transfer.imports.reimport import BODY
from mustered.transfer.imports.source_records import IMPORTED, Batch, Note, Record, Tally

T = TypeVar("T")
_OWN_KEYS = frozenset((*layouts.ITEM.order, "closed", "name", BODY))
_TICK, _MINUTE = timedelta(milliseconds=1), timedelta(minutes=1)


def apply(
    tx: Transaction, batch: Batch, board: str | None, choices: Choices | None = None, progress: Progress = unwatched
) -> Tally:
    """Create the items that are new, and merge the source's changes into the others. A batch may be partial."""
    return _Import(tx, batch, board, choices or Choices()).run(progress)


def imported_items(tx: Transaction, board: str, kind: str, origin: str) -> dict[str, Item]:
    """The items that committed imports of a source made and that are still there, by the record's id."""
    entries = earlier_imports.read(tx.objects, tx.base, board, kind, origin, tx.view).entries
    return {key: item for key, entry in entries.items() for item in tx.view.matching(entry.item)}


class _Import:
    def __init__(self, tx: Transaction, batch: Batch, board: str | None, choices: Choices) -> None:
        self.tx, self.batch, self.board = tx, batch, tx.view.board(board)
        self.tally = Tally(self.board.key, skipped=list(batch.unread), notes=list(batch.notes))
        self.was = was = earlier_imports.read(tx.objects, tx.base, self.board.key, batch.kind, batch.origin, tx.view)
        self.now = replace(
            was,
            entries=dict(was.entries),
            people=dict(was.people),
            milestones=dict(was.milestones),
            columns=was.columns | {column_key(s): self.board.column(c).id for s, c in choices.columns.items()},
            chosen=was.chosen | {as_handle(name): self._member(handle) for name, handle in choices.people.items()},
        )
        self.people = People(tx, self.now)
        self.files: dict[str, bytes | None] = {}
        self.unfit_titles: set[str] = set()

    def _member(self, handle: str) -> str:
        member = self.tx.view.member(handle)
        require_over(self.tx.actor, member, "import in others' names", identity=member.role is Role.OWNER)
        return member.handle

    def run(self, progress: Progress) -> Tally:
        tx, tally = self.tx, self.tally
        records = record_checks.vetted(self.batch, self.was.entries, tx.mask, tally)
        earlier = self._earlier(records)
        gone = {record.id for record in records if record.id in self.was.entries and record.id not in earlier}
        tally.skipped += [Note(record.id, "it was deleted here") for record in records if record.id in gone]
        records = [record for record in records if record.id not in gone]
        names = {key: item.name for key, item in earlier.items()}
        names |= self._new_names([record for record in records if record.id not in earlier])
        column_for = cache(partial(statuses.column_for, self.board, self.now.columns))
        columns = {record.id: column_for(record.status, record.stage) for record in records}
        links = Links(records, names, earlier, tally)
        links.break_cycles([record for record in records if columns[record.id] != self.board.done])
        for n, record in enumerate(records):
            progress("Converting", n, len(records))
            fields = self._fields(record, columns[record.id], links)
            if item := earlier.get(record.id):
                self._update(item, record, fields)
            else:
                self._create(names[record.id], record, fields)

        tx.write(self.people.files() | self.files, lambda done, total: progress("Indexing", done, total))
        earlier_imports.write(tx, self.was, self.now)
        tally.members = list(self.people.added)
        tally.notes += self.people.notes
        self._announce()
        return tally

    def _announce(self) -> None:
        tx, batch, tally = self.tx, self.batch, self.tally
        counts = {"new": tally.created, "updated": tally.updated}
        summary = ", ".join(f"{count} {word}" for word, count in counts.items() if count) or "no item changed"
        source = f"{batch.kind} {batch.origin}".strip()
        tx.lines.insert(0, Line(self.board.key, f"import from {source} ({summary})"))
        if batch.quiet:
            tx.keep_quiet(batch.kind)
            tx.settle_all = False

    def _earlier(self, records: Sequence[Record]) -> dict[str, Item]:
        """An item that the ledger does not know, as after a move to another workspace, is found by its `source`."""
        view, entries = self.tx.view, self.was.entries
        named = (key for r in records for key in (r.id, r.parent, r.duplicate_of, *r.blocked_by, *r.related) if key)
        wanted, found = list(dict.fromkeys(named)), {}
        for key in wanted:
            for item in view.matching(entries[key].item) if key in entries else ():
                found[key] = item
        unknown = {self.batch.source(key): key for key in wanted if key not in entries}
        if unknown and self.batch.trusts_source:
            for item in view.items(lists.from_sources(self.board.key, unknown)):
                found[unknown[item.source or ""]] = item
        # A task's issue is needed too, since tasks go one level deep.
        keys = {entry.item: key for key, entry in entries.items()}
        issues = [issue for item in found.values() if item.parent and (issue := view.resolve(item.parent))]
        return found | {keys[issue.id]: issue for issue in issues if issue.id in keys}

    def _new_names(self, records: Sequence[Record]) -> dict[str, ItemName]:
        tx, key = self.tx, self.board.key
        names: dict[str, ItemName] = {}
        ids: set[str] = set()
        for record in records:
            number = tx.numbers.take(key)
            while (name := edits.fresh_name(tx, key, number, record.title)).id in ids:
                continue
            ids.add(name.id)
            names[record.id] = name
        return names

    def _fields(self, record: Record, column: Column, links: Links) -> dict[str, Value]:
        """The item as the source would have it."""
        linked = links.fields(record)
        if record.status:
            self.tally.columns[record.status] = column.name
        fields: dict[str, Value] = {
            "title": record.title,
            "status": column.id,
            "assignee": self.people.assignee(record.assignee),
            **{key: written(field, getattr(record, key)) for key, field in item_fields.PLAIN.items()},
            "milestone": self._milestone(record),
            "type": record.type or (ItemType.TASK if linked["parent"] else ItemType.ISSUE),
            "created_by": self.people.handle(record.author),
            "created": Bare(stamp(record.created)) if record.created else None,
            "closed": Bare(stamp(record.closed)) if record.closed and column == self.board.done else None,
            "source_status": record.status if record.status and self.board.find(record.status) != column else None,
            **linked,
            BODY: record.description,
        }
        for heading, value in record.extra.items():
            key = stem = re.sub(r"\W+", "_", heading.lower()).strip("_") or "field"
            while value and (key in _OWN_KEYS or fields.get(key)):
                key = f"source_{stem}" if key == stem else f"{key}_"
            fields |= {key: value} if value else {}
        return fields

    def _milestone(self, record: Record) -> str | None:
        """One that was retitled here is still the same, and one that was removed here stays removed."""
        title, names = record.milestone, self.now.milestones
        if title and title not in names and title not in self.unfit_titles:
            try:
                names[title] = milestones.ensure(self.tx, self.board, title, self.batch.milestones.get(title))
            except (Invalid, Refused) as error:
                self.unfit_titles.add(title)
                self.tally.notes.append(Note(record.id, f"milestone “{title}”: {error.message}"))
        name = names.get(title or "")
        return name if name and any(m.name == name for m in self.tx.view.milestones.get(self.board.key, ())) else None

    def _create(self, name: ItemName, record: Record, fields: Mapping[str, Value]) -> None:
        hold = record.hold if fields["status"] != self.board.done.id else None
        born = {"created_by": self.tx.actor.handle, "created": Bare(stamp(self.tx.now))}
        given = {key: value for key, value in fields.items() if value and key != BODY}
        keys = {**BLANK, **born, "hold": hold, "source": self.batch.source(record.id), **given}
        self.files[paths.item(name)] = Document.fresh(layouts.ITEM, keys, record.description)
        self.now.entries[record.id] = Entry(name.id, reimport.marks(fields), self._comments(name, record, None))
        self.tally.created += 1
        self.tally.links += _count_links(fields)

    def _update(self, item: Item, record: Record, fields: Mapping[str, Value]) -> None:
        entry, marks, before = self.was.entries.get(record.id), reimport.marks(fields), len(self.files)
        base = entry.fields if entry else marks
        unsaid = _unsaid(record, fields, base)
        marks = _without(marks, unsaid) | {key: base[key] for key in base if key in unsaid}
        if base != marks:
            try:
                self._merge(item, record, _without(base, unsaid), _without(fields, unsaid))
            except (Invalid, Refused) as error:
                self.tally.skipped.append(Note(record.id, f"{item.ref} cannot be changed: {error.message}"))
                return
        self.now.entries[record.id] = Entry(item.id, marks, self._comments(item.name, record, entry, is_new=False))
        self.tally.updated += len(self.files) > before
        self.tally.unchanged += len(self.files) == before

    def _merge(self, item: Item, record: Record, base: reimport.Marks, fields: Mapping[str, Value]) -> None:
        doc = self.tx.document(item.path)
        changes, clashes = reimport.merge(item, doc, base, fields)
        if changes.get("parent") and any(child.source is None for child in children(self.tx.view, item)):
            clashes.append("parent")
            changes = {key: value for key, value in changes.items() if key not in ("parent", "type")}
        if unfit := self._unfit_elsewhere(item, changes):
            reason = f"{item.ref} is on another board now, and keeps its {' and '.join(sorted(unfit - {'type'}))}"
            self.tally.notes.append(Note(record.id, reason))
            changes = _without(changes, unfit)
        changes |= self._consequences(item, record, changes)
        if changes:
            self.files[item.path] = reimport.revised(self.tx, doc, changes)
        if clashes:
            both = f"{', '.join(clashes)} changed on both sides, and {item.ref} keeps its own"
            self.tally.notes.append(Note(record.id, both))

    def _unfit_elsewhere(self, item: Item, changes: Mapping[str, Value]) -> set[str]:
        """Columns, milestones and parents are one board's."""
        if item.board == self.board.key:
            return set()
        keys = {key for key in ("status", "milestone", "parent") if changes.get(key)}
        home = self.tx.view.boards.get(item.board)
        if home and home.find(str(changes.get("status"))):
            keys.discard("status")
        return keys | {"type"} if "parent" in keys else keys

    def _consequences(self, item: Item, record: Record, changes: Mapping[str, Value]) -> dict[str, Value]:
        """An item that is reopened, or quietly moved or assigned, is held again: the rules have not seen it."""
        found: dict[str, Value] = {"rank": None} if "status" in changes else {}
        if self.batch.quiet and "status" in changes:
            found["handed_off_by"] = None
        if changes.get("status", item.status) == self.board.done.id:
            return found | ({"hold": None} if "status" in changes and item.hold == IMPORTED else {})
        if not item.hold and (not item.is_open or (self.batch.quiet and changes.keys() & {"status", "assignee"})):
            found["hold"] = record.hold
        return found | ({"closed": None} if "closed" in changes else {})

    def _comments(self, name: ItemName, record: Record, entry: Entry | None, *, is_new: bool = True) -> dict[str, str]:
        """Writes those that are new or were edited at the source only. Returns the marks of all that were ever seen."""
        known = dict(entry.comments) if entry else {}
        here = [] if is_new or not record.comments else self.tx.view.comments(name.id)
        folder = posixpath.dirname(here[0].path) if here else paths.item_folder(name)
        by_id, texts = {comment.id: comment for comment in here}, {comment.body for comment in here if not entry}
        last = None
        for remark in record.comments:
            comment_id = new_id(source=f"{name.id} {remark.id}".encode())
            moment = remark.created or last or record.created or self.tx.now
            # Comments are shown by time, which many sources give only to the minute.
            last = moment = last + _TICK if last and last - _MINUTE < moment <= last else moment
            was, known[comment_id] = known.get(comment_id), earlier_imports.digest(remark.body)
            if comment := by_id.get(comment_id):
                if was == earlier_imports.digest(comment.body) != known[comment_id]:
                    self.files[comment.path] = self.tx.revised(self.tx.document(comment.path), {}, remark.body)
            elif was is None and remark.body not in texts:
                author = self.people.handle(remark.author) or f"someone@{self.batch.kind}"
                path = paths.comment(folder, moment.astimezone(UTC), slugify(author, "someone"), comment_id)
                fields = {"author": author, "created": Bare(stamp(moment, "milliseconds"))}
                self.files[path] = Document.fresh(layouts.COMMENT, fields, remark.body)
                self.tally.comments += 1
        return known


def _unsaid(record: Record, fields: Mapping[str, Value], base: reimport.Marks) -> set[str]:
    """An export of fewer columns or rows says nothing of what it leaves out."""
    keys = set(record.unsaid or ())
    if record.unsaid is not None:
        keys |= {key for key in base if key not in fields and not key.startswith("source_")}
    if "parent" in base and not fields["parent"] and ("parent" in keys or record.parent):
        keys |= {"parent", "type", "related"}
    elif fields["related"]:
        keys.discard("related")
    return keys | {f"source_{key}" for key in keys}


def _without(values: Mapping[str, T], keys: set[str]) -> dict[str, T]:
    return {key: value for key, value in values.items() if key not in keys}


def _count_links(fields: Mapping[str, Value]) -> int:
    return sum(len(fields[kind] or ()) if kind.is_list else bool(fields[kind]) for kind in LinkKind)
