"""What happened in a repository, kept until its item has been told. Its key stays, so that it is told only once."""

import sqlite3

from mustered.model.code import Outcome
from mustered.model.frozen import frozen

_READY = "NOT told AND item_id NOT IN (SELECT item_id FROM runs WHERE status = 'running')"


@frozen
class News:
    key: str
    item_id: str
    outcome: Outcome
    text: str
    head_commit: str | None = None
    """Set where it holds only while an open pull request stands at this commit."""


def add(db: sqlite3.Connection, news: News) -> None:
    db.execute("INSERT OR IGNORE INTO code_news VALUES (?, ?, ?, ?, ?, 0)", tuple(vars(news).values()))


def count(db: sqlite3.Connection, prefix: str) -> int:
    """Of those whose keys start so, told or not."""
    return int(db.execute("SELECT count(*) FROM code_news WHERE key GLOB ?", (f"{prefix}*",)).fetchone()[0])


def is_waiting(db: sqlite3.Connection, prefix: str) -> bool:
    return db.execute("SELECT 1 FROM code_news WHERE key GLOB ? AND NOT told", (f"{prefix}*",)).fetchone() is not None


def will_send_back(db: sqlite3.Connection, item_id: str, head_commit: str) -> bool:
    query = "SELECT 1 FROM code_news WHERE NOT told AND item_id = ? AND outcome = ? AND head_commit = ?"
    return db.execute(query, (item_id, Outcome.SEND_BACK, head_commit)).fetchone() is not None


def has_landed(db: sqlite3.Connection, item_id: str) -> bool:
    """Whether the item has yet to be told so."""
    query = "SELECT 1 FROM code_news WHERE NOT told AND item_id = ? AND outcome = ?"
    return db.execute(query, (item_id, Outcome.LANDED)).fetchone() is not None


def withdraw(db: sqlite3.Connection, prefix: str) -> None:
    db.execute("DELETE FROM code_news WHERE key GLOB ? AND NOT told", (f"{prefix}*",))


def said_on_the_forge(db: sqlite3.Connection, item_id: str) -> list[News]:
    """The comments and reviews that the item has yet to be told of, oldest first."""
    return _select(db, "NOT told AND item_id = ? AND key GLOB '* said *'", item_id)


def ready(db: sqlite3.Connection) -> list[News]:
    """What is yet to be told to items that no run is at work on, oldest first."""
    return _select(db, _READY)


def is_ready(db: sqlite3.Connection, news: News) -> bool:
    return bool(db.execute(f"SELECT 1 FROM code_news WHERE key = ? AND {_READY}", (news.key,)).fetchone())


def mark_told(db: sqlite3.Connection, news: News) -> None:
    db.execute("UPDATE code_news SET told = 1, text = '' WHERE key = ?", (news.key,))


def _select(db: sqlite3.Connection, where: str, *params: str) -> list[News]:
    query = f"SELECT key, item_id, outcome, text, head_commit FROM code_news WHERE {where}"
    # The + keeps SQLite from reading all that was ever told, to save itself the sorting.
    rows = db.execute(f"{query} ORDER BY +rowid", params)
    return [News(key, item_id, Outcome(outcome), text, head) for key, item_id, outcome, text, head in rows]
