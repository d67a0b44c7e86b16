"""The proofs of landings, as the index holds them."""

from collections.abc import Iterable

from mustered.files.paths import Kind
from mustered.model.proofs import Proof
from mustered.store import json_rows
from mustered.store.conditions import among
from mustered.store.index.snapshot import Snapshot


def by_path(view: Snapshot, item_ids: Iterable[str]) -> dict[str, Proof | None]:
    """A file that was edited stands as it was written. One that was never a proof is None."""
    where = among("key", item_ids)
    query = f"SELECT path, data FROM files WHERE kind = ? AND {where.sql} ORDER BY path"
    rows = view.db.execute(query, (Kind.PROOF, *where.params))
    return {path: json_rows.typed(Proof, json_rows.load(data)) for path, data in rows}


def of_items(view: Snapshot, item_ids: Iterable[str]) -> list[Proof]:
    """Oldest first."""
    found = filter(None, by_path(view, item_ids).values())
    return sorted(found, key=lambda proof: (proof.landed, proof.pull))
