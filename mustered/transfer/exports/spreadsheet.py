"""An export as CSV, one row an item. A spreadsheet takes every cell of it for text."""

import csv
import io
import re
from collections.abc import Mapping
from typing import Any

from mustered.model import item_fields

_COLUMNS = (
    *("ref", "title", "type", "status", "assignee", *item_fields.PLAIN),
    *("parent", "blocked_by", "related", "duplicate_of", "created_by", "created", "description"),
)
_SPECIAL = re.compile(r"[-+=@'#＝＋－＠\s]|(?:true|false)\s*\Z", re.IGNORECASE)
_MONTH = r"(?:jan|feb|m[aä]r|apr|ma[yi]|ju[nl]|aug|sep|o[ck]t|nov|de[cz])[a-z]{0,6}"
_DAY = r"(?:mon|tue|wed|thu|fri|sat|sun)[a-z]{0,6}"
_NUMBER_OR_DATE = re.compile(rf"(?=\D*\d)(?:[\W\d]|{_MONTH}|{_DAY}|[ap]m|[etz])*+", re.IGNORECASE)


def render(export: Mapping[str, Any]) -> bytes:
    columns = {(board["key"], c["id"]): c["name"] for board in export["boards"] for c in board["columns"]}
    most = max((len(item["comments"]) for item in export["items"]), default=0)
    text = io.StringIO()
    rows = csv.writer(text, quoting=csv.QUOTE_ALL)
    rows.writerow([*_COLUMNS, *["comment"] * most])
    for item in export["items"]:
        shown = item | {"status": columns.get((item["board"], item["status"]), item["status"])}
        cells = [item_fields.as_text(shown[key]) for key in _COLUMNS]
        comments = [f"{each['created']};{each['author']};{each['body']}" for each in item["comments"]]
        rows.writerow(map(as_text, [*cells, *comments, *[""] * (most - len(comments))]))
    # Without the mark, Excel reads UTF-8 as the system's code page.
    return text.getvalue().encode("utf-8-sig")


def as_text(cell: str) -> str:
    """An apostrophe goes before what a spreadsheet would compute or convert. Quotes stop neither."""
    return f"'{cell}" if _needs_apostrophe(cell) else cell


def as_typed(cell: str) -> str:
    """Takes that apostrophe off again, and no other."""
    return cell[1:] if cell.startswith("'") and _needs_apostrophe(cell[1:]) else cell


def _needs_apostrophe(cell: str) -> bool:
    return bool(_SPECIAL.match(cell) or _NUMBER_OR_DATE.fullmatch(cell))
