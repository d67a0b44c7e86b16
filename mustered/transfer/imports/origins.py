"""Whether a file is a source that was imported before. Files get renamed, and unrelated ones share their ids."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import time

from mustered.files.document import clean_body
from mustered.model.errors import Ambiguous
from mustered.model.names import one_line
from mustered.model.times import stamp
from mustered.rules.change_descriptions import shorten
from mustered.store.transaction import Transaction
from mustered.tracker import inputs
from mustered.transfer.imports import earlier_imports
from mustered.transfer.imports.earlier_imports import Ledger
from mustered.transfer.imports.reimport import BODY
from mustered.transfer.imports.source_records import Batch, Record


def settled(tx: Transaction, batch: Batch, board: str | None, name: str | None) -> Batch:
    if name:
        return replace(batch, origin="" if name == batch.kind else inputs.title(name, "name"))
    if not batch.origin_is_a_guess:
        return batch
    batch = replace(batch, origin=shorten(batch.origin.encode(errors="replace").decode()))
    earlier = {
        each.origin: each
        for each in earlier_imports.read_all(tx.objects, tx.base, tx.view.board(board).key, batch.kind)
    }
    shares = {origin: _likeness(batch, each) for origin, each in earlier.items()}
    same, shared = shares.get(batch.origin, (0, 0))
    if same * 2 > shared:
        return batch
    alike = [o for o, each in earlier.items() if shares[o][0] * 2 > min(len(each.entries), len(batch.records))]
    if alike:
        return replace(batch, origin=max(alike, key=shares.__getitem__))
    if shared:
        raise Ambiguous(
            "an earlier import had the same ids for other items. If this is another source, give it a name of its own;"
            f" if it is the same, give it the name “{batch.origin or batch.kind}”",
            hint="use --name NAME",
        )
    return batch


def _likeness(batch: Batch, earlier: Ledger) -> tuple[int, int]:
    """How many of the records with a known id are recognisably the same, and how many have one."""
    shared = [(record, earlier.entries[record.id].fields) for record in batch.records if record.id in earlier.entries]
    return sum(any(was.get(key) == mark for key, mark in _traits(record)) for record, was in shared), len(shared)


def _traits(record: Record) -> Iterator[tuple[str, str]]:
    yield "title", earlier_imports.digest(one_line(record.title))
    yield BODY, earlier_imports.digest(clean_body(record.description))
    if record.created and record.created.time() != time():
        yield "created", earlier_imports.digest(stamp(record.created))
