"""What earlier imports of a source said: the base of the merge when it is imported again.

Each import adds one file under `imports/` with what it changed. So the ledger is in every clone, never conflicts, and
undoing an import takes back exactly its part.
"""

import hashlib
import json
import posixpath
from dataclasses import dataclass, field
from typing import Any

from mustered.files.yaml_values import Value
from mustered.model import item_fields
from mustered.model.errors import Invalid
from mustered.model.frozen import frozen
from mustered.model.names import new_id, slugify
from mustered.store.git.objects import Objects
from mustered.store.index.snapshot import Snapshot
from mustered.store.transaction import Transaction

_LISTS = (*item_fields.LISTS, "blocked_by", "related")
_TABLES = ("people", "milestones", "columns", "chosen")


@frozen
class Entry:
    item: str
    """The item's permanent id."""
    fields: dict[str, str | list[str]]
    comments: dict[str, str]
    """The mark of each comment's text, by the comment's id here."""


@dataclass
class Ledger:
    board: str
    kind: str
    origin: str
    entries: dict[str, Entry] = field(default_factory=dict)
    """By the record's id."""
    people: dict[str, str] = field(default_factory=dict)
    """The handle that each person was given."""
    milestones: dict[str, str] = field(default_factory=dict)
    """The name that each title was given."""
    columns: dict[str, str] = field(default_factory=dict)
    chosen: dict[str, str] = field(default_factory=dict)
    """The columns and the members that a person chose."""
    last: int = 0
    rivals: dict[str, list[Entry]] = field(default_factory=dict)
    """By the record's id: the other items that clones made of it before they had synced."""

    @property
    def folder(self) -> str:
        return f"imports/{self.board}/{self.kind}/{slugify(self.origin, 'source')}.{digest(self.origin)}"


def digest(value: Value) -> str:
    text = value if isinstance(value, str) else json.dumps(value, sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()[:10]


def mark(key: str, value: Value) -> str | list[str] | None:
    """Enough to tell whether a value changed. A list is kept whole, since it merges element by element."""
    if not value:
        return None
    return sorted(map(str, value)) if key in _LISTS else digest(value)


def read(objects: Objects, commit: str, board: str, kind: str, origin: str, view: Snapshot | None = None) -> Ledger:
    """With a `view`, a record that was imported twice has the item that kept its `source`."""
    ledger = Ledger(board, kind, origin)
    _fill(ledger, objects, commit, ledger.folder)
    for key, rivals in ledger.rivals.items():
        for entry in (*rivals, ledger.entries[key]):
            if view and any(item.source for item in view.matching(entry.item)):
                ledger.entries[key] = entry
    return ledger


def read_all(objects: Objects, commit: str, board: str, kind: str) -> list[Ledger]:
    files = objects.diff(None, commit, under=f"imports/{board}/{kind}")
    folders = sorted({"/".join(delta.path.split("/")[:4]) for delta in files})
    return [_fill(Ledger(board, kind, ""), objects, commit, folder) for folder in folders]


def _fill(ledger: Ledger, objects: Objects, commit: str, folder: str) -> Ledger:
    files = {d.path: d.new for d in objects.diff(None, commit, under=folder) if d.new and d.path.endswith(".jsonl")}
    for path in sorted(files):
        add(ledger, path, objects.data(files[path]))
    return ledger


def add(ledger: Ledger, path: str, data: bytes) -> None:
    try:
        head, *rows = map(json.loads, data.splitlines())
        ledger.origin, ledger.last = str(head["origin"]), int(posixpath.basename(path).partition(".")[0])
        for table in _TABLES:
            getattr(ledger, table).update({key: str(value) for key, value in head[table].items()})
        for row in rows:
            entry = Entry(str(row["item"]), {**row["fields"]}, {**row["comments"]})
            if (was := ledger.entries.get(row["id"])) and was.item != entry.item:
                ledger.rivals.setdefault(row["id"], []).append(was)
            ledger.entries[row["id"]] = entry
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        hint = "restore it from the history; it says what an earlier import brought"
        raise Invalid(f"{path} is damaged", hint=hint) from None


def write(tx: Transaction, was: Ledger, now: Ledger) -> None:
    def news(table: str) -> dict[str, Any]:
        before = getattr(was, table)
        return {key: value for key, value in getattr(now, table).items() if before.get(key) != value}

    tables = {table: news(table) for table in _TABLES}
    rows = [{"id": key, **vars(entry)} for key, entry in news("entries").items()]
    if rows or any(tables.values()):
        number, lines = was.last + 1, [{"origin": now.origin, **tables}, *rows]
        text = "".join(json.dumps(line, separators=(",", ":")) + "\n" for line in lines)
        tx.write({f"{now.folder}/{number // 100 * 100:06d}/{number:06d}.{new_id()}.jsonl": text.encode()})
