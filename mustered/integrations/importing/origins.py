"""Whether a file is a source that was imported before. Files get renamed, and unrelated ones share their ids."""

from dataclasses import replace

from mustered.actions import inputs
from mustered.integrations.importing import ledger
from mustered.integrations.importing.ledger import Ledger
from mustered.integrations.importing.records import Batch
from mustered.model.errors import Ambiguous
from mustered.model.names import one_line
from mustered.model.times import stamp
from mustered.store.transaction import Transaction


def settled(tx: Transaction, batch: Batch, board: str | None, name: str | None) -> Batch:
    if name:
        return replace(batch, origin=inputs.title(name, "name"))
    if not batch.origin_is_a_guess:
        return batch
    earlier = ledger.read_all(tx.objects, tx.base, tx.view.board(board).key, batch.kind)
    shares = {each.origin: _likeness(batch, each) for each in earlier}
    alike = [origin for origin, (same, shared) in shares.items() if same * 2 > shared]
    if alike:
        best = max(alike, key=lambda origin: (shares[origin][0], origin == batch.origin))
        return replace(batch, origin=best)
    if shares.get(batch.origin, (0, 0))[1]:
        raise Ambiguous(
            "an earlier import had the same ids for items with other titles. If this is another source, give it a name"
            f" of its own; if it is the same, give it the name “{batch.origin}”",
            hint="use --name NAME",
        )
    return batch


def _likeness(batch: Batch, earlier: Ledger) -> tuple[int, int]:
    """How many records kept their title or their date of creation, and how many ids are shared."""
    shared = [(record, earlier.entries[record.id].fields) for record in batch.records if record.id in earlier.entries]
    same = sum(
        was.get("title") == ledger.digest(one_line(record.title))
        or bool(record.created and record.created.second and was.get("created") == ledger.digest(stamp(record.created)))
        for record, was in shared
    )
    return same, len(shared)
