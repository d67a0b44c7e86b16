"""Everyday work costs the state no more after years of it. SQLite's steps are counted, since time would vary."""

from mustered.features import FEATURES
from mustered.store.disk import sqlite
from mustered.store.state import state
from tests.support import routines, showcase

ROWS = 5000
THEN = "2020-01-01T00:00:00.000Z"
PAST = {
    "runs": "number = NULL, id = 'r' || n, chain = 'c' || n, item_id = iif(errand = '', 'i' || n, ''), "
    f"status = iif(n % 2, 'completed', 'failed'), receipt = iif(n % 2, 'completed', 'failed'), "
    f" started = '{THEN}', ended = '{THEN}'",
    "records": "kind = 'verdict', key = 'r' || n",
    "notices": "id = NULL, key = 'k' || n, item_id = 'i' || n, read = 1, relayed = 1",
    "turns": "number = NULL, thread_id = 't' || n, chain = 'c' || n",
}
"""How a row that is there becomes the nth of the past."""


def add_a_past(db):
    numbers = f"WITH RECURSIVE past(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM past WHERE n < {ROWS})"
    for table, changes in PAST.items():
        rows = "records WHERE kind = 'verdict'" if table == "records" else table
        count = db.execute(f"SELECT count(*) FROM {rows}").fetchone()[0]
        each = f"SELECT row_number() OVER () - 1 AS place, * FROM {rows}"
        db.execute(f"CREATE TEMP TABLE made AS {numbers} SELECT * FROM past JOIN ({each}) ON place = n % {count}")
        db.execute(f"UPDATE made SET {changes}")
        columns = ", ".join(column["name"] for column in db.execute(f"PRAGMA table_info({table})"))
        db.execute(f"INSERT INTO {table} SELECT {columns} FROM made"), db.execute("DROP TABLE made")
    db.execute(f"{numbers} INSERT INTO code_news SELECT 'k' || n, 'i' || n, 'merged', '', '', 1 FROM past")


def test_a_days_work_reads_none_of_the_past(led, monkeypatch):
    steps, plain = [], sqlite._open

    def counting(path):
        db = plain(path)
        if path == state.file(led.workspace):
            db.set_progress_handler(lambda: steps.append(None), 1)
        return db

    def work():
        steps.clear()
        led.wait(hours=1), led.tick()
        ref = led.new(assignee="fay")
        led.work("fay"), led.say(ref, "@ana, is this right?", by="fay"), led.update(ref, assignee="ana", by="fay")
        led.tick(), led.do("get_overview"), led.do("get_inbox")
        led.move(ref, "done"), led.do("read_notices"), led.why(ref)
        routines.fire(led, routines.JOURNAL, name="watch", agent="eve")
        led.tick(flush=True), [led.chore(chore.name) for feature in FEATURES for chore in feature.chores()]
        return len(steps)

    showcase.paths(led, showcase.fill(led))
    for agent in ("eve", "fay"):
        led.add(agent, agent=True), led.do("connect_agent", handle=agent, runtime="mcp")
    routines.add(led, name="watch", agent="eve")
    monkeypatch.setattr(sqlite, "_open", counting)
    work()
    young = work()
    with state.opened(led.workspace) as db:
        add_a_past(db)
    assert work() < young + ROWS
