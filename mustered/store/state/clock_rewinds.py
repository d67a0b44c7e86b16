"""After the clock is set back, what the state dated by the old one would wait, last and count for too long."""

import sqlite3
from datetime import datetime, timedelta

from mustered.model.times import instant
from mustered.store.disk.sqlite import get_meta, set_meta

_LAST_PASS = "last pass"
_DRIFT = timedelta(seconds=2)
_RUN_TIMES = ("queued", "not_before", "started", "expires", "handed_over", "reached", "finished", "ended")
_DATED = (
    ("runs", _RUN_TIMES, "coalesce(ended, started, not_before) > :now"),
    ("movements", ("moved",), "moved > :now"),
    ("outbox", ("not_before",), "not_before > :now"),
    ("meta", ("value",), "key GLOB '* not before' AND value > :now"),
)


def follow_clock(db: sqlite3.Connection, moment: datetime) -> None:
    """Move those dates back by as much as the clock went, so that each wait keeps its length."""
    now = instant(moment)
    jump = datetime.fromisoformat(get_meta(db, _LAST_PASS) or now) - moment
    for table, columns, is_ahead in _DATED if jump > _DRIFT else ():
        earlier = ", ".join(f"{name} = strftime('%Y-%m-%dT%H:%M:%fZ', {name}, :by)" for name in columns)
        by = f"-{jump.total_seconds()} seconds"
        db.execute(f"UPDATE {table} SET {earlier} WHERE {is_ahead}", {"now": now, "by": by})
    set_meta(db, _LAST_PASS, now)
