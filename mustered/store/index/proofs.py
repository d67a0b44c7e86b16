"""The proofs of landings, as the index holds them."""

from collections.abc import Iterable

from mustered.files.paths import Kind
from mustered.model.proofs import Proof, reverts_among
from mustered.store import json_rows
from mustered.store.conditions import among
from mustered.store.index.snapshot import Snapshot


def by_path(view: Snapshot, item_ids: Iterable[str]) -> dict[str, Proof | None]:
    """Oldest first. A file that was edited stands as it was written, and one that was never a proof is None."""
    where, order = among("key", item_ids), "json_extract(data, '$.landed'), json_extract(data, '$.pull'), path"
    query = f"SELECT path, data FROM files WHERE kind = ? AND {where.sql} ORDER BY {order}"
    rows = view.db.execute(query, (Kind.PROOF, *where.params))
    return {path: json_rows.typed(Proof, json_rows.load(data)) for path, data in rows}


def of_items(view: Snapshot, item_ids: Iterable[str]) -> list[Proof]:
    """Oldest first."""
    return [proof for proof in by_path(view, item_ids).values() if proof]


def summaries(view: Snapshot, item_ids: Iterable[str]) -> dict[str, list[str]]:
    """A line for each landing, by its item's id."""
    found, lines = of_items(view, item_ids), dict[str, list[str]]()
    reverts = reverts_among(found)
    for proof in found:
        lines.setdefault(proof.item_id, []).append(proof.summary(is_reverted=proof.key in reverts))
    return lines
