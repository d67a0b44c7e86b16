"""Linear's CSV export. It holds no comments."""

from dataclasses import replace

from mustered.model.boards import Stage
from mustered.transfer.imports.csv_tables import Row
from mustered.transfer.imports.import_inputs import Source
from mustered.transfer.imports.source_records import Batch, Record
from mustered.transfer.imports.sources.csv import NAMES, Sheet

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
