"""Jira's CSV export, from Cloud or Data Center. A field with several values repeats its column."""

import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial

from mustered.model.boards import Stage, column_key
from mustered.transfer.imports.csv_tables import Names, Row
from mustered.transfer.imports.earlier_imports import digest
from mustered.transfer.imports.import_inputs import Source
from mustered.transfer.imports.source_records import Batch, Person, Record, Remark
from mustered.transfer.imports.source_values import person
from mustered.transfer.imports.sources import jira_markup
from mustered.transfer.imports.sources.csv import Sheet

_PEOPLE = ("assignee", "author", "creator")
_NAMES: Names = {
    "id": ("Issue key", "Key"),
    "number": ("Issue id",),
    "title": ("Summary",),
    "description": ("Description",),
    "status": ("Status",),
    "category": ("Status Category",),
    "assignee": ("Assignee",),
    "assignee id": ("Assignee Id",),
    "author": ("Reporter", "Creator"),
    "author id": ("Reporter Id", "Creator Id"),
    "creator": ("Creator",),
    "creator id": ("Creator Id",),
    "labels": ("Labels",),
    "priority": ("Priority",),
    "due": ("Due date",),
    "milestone": ("Fix versions", "Fix Version/s"),
    "parent": ("Parent key", "Parent", "Parent id"),
    "epic": ("Custom field (Epic Link)", "Epic Link"),
    "blocked_by": ("Inward issue link (Blocks)",),
    "blocks": ("Outward issue link (Blocks)",),
    "related": ("Outward issue link (Relates)",),
    "duplicate_of": ("Outward issue link (Duplicate)",),
    "comments": ("Comment",),
    "created": ("Created",),
    "closed": ("Resolved",),
    # It changes whenever someone looks, and would make every import an update.
    "viewed": ("Last Viewed",),
}
_STAGES = {"done": Stage.DONE, "inprogress": Stage.WORKING}
_ACCOUNT_ID = re.compile(r"(?:[a-z]+:)?[0-9a-f:-]{24,}")
_CUSTOM = re.compile(r"(?i)custom field \((.+)\)")


def read(source: Source) -> Batch:
    sheet = Sheet(source, _NAMES, needs_ids=True)
    accounts = {row.one(f"{role} id"): row.one(role) for row in sheet.rows for role in _PEOPLE if row.one(role)}
    accounts.pop("", None)
    return sheet.batch("jira", "", [_record(sheet, row, accounts) for row in sheet.rows])


def _record(sheet: Sheet, row: Row, accounts: Mapping[str, str]) -> Record:
    record, category = sheet.record(row), column_key(row.one("category"))
    extra = {_CUSTOM.sub(r"\1", heading): value for heading, value in record.extra.items()}
    extra["other_versions"] = row.all("milestone")[1:]
    extra["creator"] = row.one("creator") if row.one("creator") != row.one("author") else None
    # An attachment's cell is `date;author;name;address`.
    cells = (cell.split(";", 2)[-1].rpartition(";") for cell in _attachments(row))
    markdown = partial(jira_markup.to_markdown, accounts=accounts, files={name: url for name, _, url in cells})
    return replace(
        record,
        description=markdown(record.description),
        stage=_STAGES.get(category) if category else Stage.DONE if record.closed else None,
        comments=[_comment(sheet, row, cell, accounts, markdown) for cell in row.all("comments")],
        extra=extra,
    )


def _comment(sheet: Sheet, row: Row, cell: str, accounts: Mapping[str, str], markdown: Callable[[str], str]) -> Remark:
    """A cell is `date;author;text`. Cloud gives the author's account id, which only other columns can name."""
    written, account, text = (*cell.split(";", 2), "", "")[:3]
    created = sheet.dates.read(written, f"line {row.line}")
    if not created:
        return Remark(digest(cell), markdown(cell))
    name = accounts.get(account := account.strip(), account)
    author = Person(login=name, stranger=True) if _ACCOUNT_ID.fullmatch(name) else person(name)
    return Remark(f"{created:%Y%m%d%H%M} {account}", markdown(text.strip()), author, created)


def _attachments(row: Row) -> list[str]:
    return [cell for heading, cells in row.others.items() if column_key(heading) == "attachment" for cell in cells]
