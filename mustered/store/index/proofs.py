"""The proofs of landings, as the index holds them."""

from collections.abc import Iterable

from mustered.files.paths import Kind
from mustered.model.proofs import Proof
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


def reverts_of(view: Snapshot, proofs: Iterable[Proof]) -> dict[str, str]:
    """The `after` of each of these that a later landing took back, with that landing's. They are oldest first.

    A revert names its item's latest landing, and takes the earlier ones back with it."""
    proofs, reverted = list(proofs), "json_extract(data, '$.reverts')"
    where = among(reverted, (proof.after for proof in proofs))
    rows = f"files INDEXED BY files_reverts WHERE kind = 'proof' AND {where.sql}"
    found = dict(view.db.execute(f"SELECT {reverted}, json_extract(data, '$.after') FROM {rows}", where.params))
    latest: dict[str, str] = {}
    for proof in (proof for proof in proofs[::-1] if not (proof.reverts or proof.is_release)):
        if revert := found.get(proof.after) or latest.get(proof.item_id):
            found[proof.after] = latest[proof.item_id] = revert
    return found


def summaries(view: Snapshot, item_ids: Iterable[str]) -> dict[str, list[str]]:
    """A line for each landing, by its item's id."""
    found, lines = of_items(view, item_ids), dict[str, list[str]]()
    reverts = reverts_of(view, found) if found else {}
    for proof in found:
        lines.setdefault(proof.item_id, []).append(proof.summary(is_reverted=proof.after in reverts))
    return lines
