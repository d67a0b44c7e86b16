"""Linear's CSV export. It holds no comments."""

from dataclasses import replace

from mustered.integrations.importing.csv import NAMES, Sheet
from mustered.integrations.importing.kinds import Source
from mustered.integrations.importing.records import Batch, Record
from mustered.integrations.importing.tables import Row
from mustered.model.boards import Stage

_NAMES = {**NAMES, "milestone": ("Project Milestone",), "canceled": ("Canceled",), "archived": ("Archived",)}


def read(source: Source) -> Batch:
    sheet = Sheet(source, _NAMES, needs_ids=True)
    return sheet.batch("linear", "", [_record(sheet, row) for row in sheet.rows])


def _record(sheet: Sheet, row: Row) -> Record:
    """A team names its own statuses, so the dates say which of them mean done."""
    record = sheet.record(row)
    closed = record.closed or sheet.dates.read(row.one("canceled"), f"line {row.line}")
    extra = {**record.extra, "canceled": row.one("canceled"), "archived": row.one("archived")}
    if not closed and (closed := sheet.dates.read(row.one("archived"), f"line {row.line}")):
        record, extra["archived_from"] = replace(record, status="Archived"), record.status
    return replace(record, closed=closed, stage=Stage.DONE if closed else None, extra=extra)
