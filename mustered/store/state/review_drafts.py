"""Line comments that wait for their author's review. Each keeps its id when it is sent."""

import sqlite3
from collections.abc import Iterable

from mustered.model.frozen import frozen
from mustered.model.reviews import Remark
from mustered.store.state.records import Table


@frozen
class Kept:
    member_id: str
    remark: Remark
    touched: str

    @property
    def key(self) -> str:
        return f"{self.remark.item_id} {self.member_id} {self.remark.id}"


DRAFTS = Table("review draft", Kept)


def of_items(db: sqlite3.Connection, item_ids: Iterable[str]) -> list[Kept]:
    """Oldest first."""
    found = [kept for item_id in item_ids for kept in DRAFTS.under(db, f"{item_id} ")]
    return sorted(found, key=lambda kept: (kept.remark.created, kept.key))
