"""The table of revocations: the id of each key and right that was revoked."""

import sqlite3
from collections import Counter

from mustered.store.disk.sqlite import atomic
from mustered.store.state import credentials, first_operator, records
from mustered.store.state.records import OPERATORS


def count(db: sqlite3.Connection) -> int:
    return int(db.execute("SELECT count(*) FROM revocations").fetchone()[0])


def every(db: sqlite3.Connection) -> list[str]:
    return [row[0] for row in db.execute("SELECT id FROM revocations")]


def add(db: sqlite3.Connection, ids: set[str]) -> None:
    """They count as revoked, whether or not this state ever had them."""
    with atomic(db):
        apply(db, ids)
        db.executemany("INSERT OR IGNORE INTO revocations VALUES (?)", zip(ids))


def apply(db: sqlite3.Connection, ids: set[str]) -> Counter[str]:
    """Revokes them in an older state too. Returns how many of each kind it had."""
    with atomic(db):
        found = Counter([*credentials.revoke_ids(db, ids), *records.revoke_ids(db, ids)])
        if found[OPERATORS.kind]:
            first_operator.rule_out(db)
    return found


def withhold_all(db: sqlite3.Connection, operator: str | None) -> Counter[str]:
    """Takes every key and right out of a state, but for that member's as an operator.

    They do not count as revoked, so another restore can keep them."""
    query = """SELECT id FROM credentials WHERE run_id IS NULL
        UNION SELECT grant_id FROM records WHERE grant_id NOT NULL AND NOT (kind = ? AND key IN (?, ?))"""
    ids = {row[0] for row in db.execute(query, (OPERATORS.kind, first_operator.NOBODY, operator or ""))}
    with atomic(db):
        found = apply(db, ids)
        db.executemany("DELETE FROM revocations WHERE id = ?", zip(ids))
    return found
