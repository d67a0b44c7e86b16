"""A spreadsheet with one item a row. Jira's and Linear's exports are this, with headings of their own."""

import posixpath
import re
from collections.abc import Sequence
from typing import Any
from zoneinfo import ZoneInfo

from mustered.model import item_fields
from mustered.model.boards import Stage
from mustered.model.item_fields import FieldKind
from mustered.model.items import ItemType
from mustered.model.names import as_skill, one_line, optional_word
from mustered.model.times import parse_stamp
from mustered.rules.change_descriptions import shorten
from mustered.transfer.imports import csv_tables, source_values
from mustered.transfer.imports.csv_tables import Names, Row
from mustered.transfer.imports.dates import Dates
from mustered.transfer.imports.earlier_imports import digest
from mustered.transfer.imports.import_inputs import Source
from mustered.transfer.imports.source_records import Batch, Note, Record, Remark
from mustered.transfer.imports.source_values import Leftovers, person

NAMES: Names = {
    "id": ("ID", "Ref", "Key", "Issue key", "Task ID", "Issue ID", "Item ID", "Number", "No", "#"),
    "title": ("Title", "Summary", "Name", "Task name", "Task", "Subject", "Issue", "Item"),
    "description": ("Description", "Body", "Details", "Notes"),
    "status": ("Status", "State", "Column", "Stage", "List"),
    "assignee": ("Assignee", "Assignees", "Assigned to", "Owner"),
    "author": ("Created by", "Reporter", "Creator", "Author"),
    "labels": ("Labels", "Label", "Tags", "Tag"),
    **{key: (field.label,) for key, field in item_fields.INPUTS.items()},
    "due": ("Due", "Due date", "Due on", "Deadline"),
    "parent": ("Parent", "Parent ID", "Parent task", "Parent issue"),
    "blocked_by": ("Blocked by", "Depends on", "Dependencies"),
    "blocks": ("Blocks", "Blocking"),
    "related": ("Related", "Related to"),
    "duplicate_of": ("Duplicate of",),
    "comments": ("Comments", "Comment"),
    "created": ("Created", "Created at", "Created on", "Created date", "Date created"),
    "closed": ("Closed", "Closed at", "Completed", "Completed at", "Resolved"),
}
_SAID_BY = {
    **{key: (key,) for key in ("description", "status", "assignee", "labels", *item_fields.INPUTS)},
    **{key: (key,) for key in ("related", "duplicate_of", "created", "closed")},
    "created_by": ("author",),
    "parent": ("parent", "epic"),
    "blocked_by": ("blocked_by", "blocks"),
}
"""The fields of a row that each key of an item comes from."""
_DATES = (*(key for key, field in item_fields.INPUTS.items() if field.kind is FieldKind.DAY), "created", "closed")
_TICKS = dict.fromkeys(("true", "yes", "x"), True) | dict.fromkeys(("false", "no"), False)
_ID_CHARS = 100
_SIGNED = re.compile(r"(\d{4}-\d\d-\d\dT[\d:.]+Z);([^;\n]+);(.*)", re.DOTALL)


def read(source: Source) -> Batch:
    sheet = Sheet(source, NAMES)
    origin = posixpath.splitext(posixpath.basename(source.name))[0]
    return sheet.batch("csv", origin, [sheet.record(row) for row in sheet.rows])


class Sheet:
    def __init__(self, source: Source, names: Names, *, needs_ids: bool = False) -> None:
        self.unread: list[Note] = []
        self.notes: list[Note] = []
        rows = csv_tables.read(source_values.text_of(source.data, source.name), names, self.unread)
        self.rows = [row for row in rows if self._is_whole(row, names, needs_ids)]
        samples = (text for row in self.rows for field in _DATES for text in row.all(field))
        self.dates = Dates(ZoneInfo(source.session.view.settings.timezone), source.dates, samples)
        # A link may give a title, or Jira's number for the issue.
        self._ids = {
            row.one(field).casefold(): id_of(row) for field in ("title", "number", "id") for row in reversed(self.rows)
        }
        self._blockers: dict[str, list[str]] = {}
        for row in self.rows:
            for blocked in self._links(row, "blocks"):
                self._blockers.setdefault(blocked, []).append(id_of(row))

    def _is_whole(self, row: Row, names: Names, needs_ids: bool) -> bool:
        for field in ("title", "id") if needs_ids else ("title",):
            if not row.one(field):
                self.unread.append(Note(f"line {row.line}", f"it has no {names[field][0]}"))
                return False
        return True

    def _links(self, row: Row, field: str) -> list[str]:
        found = []
        for cell in row.all(field):
            parts = [cell] if cell.casefold() in self._ids else re.split(r"[,;\n]", cell)
            for part in filter(None, map(optional_word, parts)):
                words = [word.casefold().removeprefix("#") for word in part.split()]
                if part.casefold() not in self._ids and all(word in self._ids for word in words):
                    found += [self._ids[word] for word in words]
                else:
                    found.append(self._ids.get(part.casefold(), part))
        return found

    def record(self, row: Row) -> Record:
        key, left = id_of(row), Leftovers(f"line {row.line}", self.dates, self.notes)
        left.extra = {heading: cells[0] if len(cells) == 1 else cells for heading, cells in row.others.items()}
        left.extra["blocks"] = [other for other in self._links(row, "blocks") if other.casefold() not in self._ids]
        kind = next((each for each in ItemType if left.extra.get("type") == each), None)
        skill = str(left.extra.pop("skill", "")) if kind else ""
        left.extra |= {"type": None} if kind else {}
        is_ticked = _TICKS.get(row.one("closed").casefold())
        closed = left.moment("closed", row.one("closed")) if is_ticked is None else None
        names = (name for cell in row.all("assignee") for name in _names(cell))
        plain: dict[str, Any] = {key: left.field(field, row.one(key)) for key, field in item_fields.INPUTS.items()}
        return Record(
            id=key,
            title=row.one("title"),
            description="\n\n".join(row.all("description")),
            status=row.one("status"),
            stage=Stage.DONE if (closed or is_ticked) and not row.one("status") else None,
            assignee=left.assignee(map(person, names)),
            author=person(row.one("author")),
            labels=[label for cell in row.all("labels") for label in re.split(r"[;\n]", cell)],
            parent=next(iter(self._links(row, "parent") or self._links(row, "epic")), None),
            blocked_by=[*self._links(row, "blocked_by"), *self._blockers.get(key, ())],
            related=self._links(row, "related"),
            duplicate_of=next(iter(self._links(row, "duplicate_of")), None),
            comments=[_comment(cell) for cell in row.all("comments")],
            created=left.moment("created", row.one("created")),
            closed=closed,
            extra=left.extra,
            unsaid=[key for key, fields in _SAID_BY.items() if row.fields.keys().isdisjoint(fields)],
            type=kind if kind is ItemType.QUESTION else None,
            skill=as_skill(skill) or None,
            **plain,
        )

    def batch(self, kind: str, origin: str, records: Sequence[Record]) -> Batch:
        return Batch(kind, origin, records, self.unread, self.notes, origin_is_a_guess=True)


def id_of(row: Row) -> str:
    return one_line(row.one("id")) or shorten(row.one("title"), _ID_CHARS)


def _comment(cell: str) -> Remark:
    """Mustered's export writes `time;author;text`."""
    if (match := _SIGNED.fullmatch(cell)) and (created := parse_stamp(match[1])):
        return Remark(f"{match[1]} {match[2]}", match[3], person(match[2]), created)
    return Remark(digest(cell), cell)


def _names(cell: str) -> list[str]:
    """`Silva, Ana` is one person, and `ana, ben` two."""
    return [cell] if re.fullmatch(r"[^\W\da-z][\w'-]+, [^\W\da-z][\w'-]+", cell) else re.split(r"[,;\n]", cell)
