"""The files of `reviews/`, as the index holds them."""

from collections.abc import Iterable
from dataclasses import replace

from mustered.files.paths import Kind
from mustered.model.reviews import Remark
from mustered.store import json_rows
from mustered.store.conditions import among
from mustered.store.index.snapshot import Snapshot


def of_items(view: Snapshot, item_ids: Iterable[str]) -> list[Remark]:
    """Oldest first. A file that cannot be read stands as its last readable version."""
    where = among("key", item_ids)
    query = f"SELECT data FROM files WHERE kind = ? AND {where.sql} AND data != 'null'"
    found = [
        json_rows.typed(Remark, json_rows.load(row[0])) for row in view.db.execute(query, (Kind.REVIEW, *where.params))
    ]
    agents = {member.handle for member in view.members.values() if member.is_agent} if found else ()
    found = [replace(remark, is_agent=True) if remark.author in agents else remark for remark in found]
    return sorted(found, key=lambda remark: (remark.created, remark.file))
