"""What each run has been given of the things that were said while it ran."""

import json
import sqlite3
from collections.abc import Iterable

from mustered.model.frozen import frozen
from mustered.store.json_rows import typed
from mustered.store.state.records import Table


@frozen
class Note:
    """What a person wrote to a run that has no item to comment on."""

    id: str
    author: str
    text: str


@frozen
class Progress:
    seen: tuple[str, ...] = ()
    """The marks of what its model has been given."""
    sent: tuple[str, ...] = ()
    """Those in its briefing or in a refusal, until there is a sign that the model got that."""
    unsure: tuple[str, ...] = ()
    """Those of `seen` that a program may have kept from its model. They still wake another run."""
    last_request: str | None = None
    """The idempotency key of the last request whose reply held some, which `last_reply` has the marks of."""
    last_reply: tuple[str, ...] = ()
    notes: tuple[Note, ...] = ()
    by_runtime: bool = False
    """Its runtime passes words on, so they do not come with the results of its calls."""
    knows_turns: bool = False
    """Its runtime says when the model has had a turn, and so has read what was `sent`."""
    question: str | None = None
    """What it asked in plain text, before it was reminded that nobody reads that."""


PROGRESS = Table("steering", Progress)
"""By run. Most runs have none."""


def of_run(db: sqlite3.Connection, run_id: str) -> Progress:
    return PROGRESS.get(db, run_id) or Progress()


def on_items(db: sqlite3.Connection, item_ids: Iterable[str]) -> list[tuple[str, Progress]]:
    """Of the runs on these items, each after its agent's handle."""
    query = (
        "SELECT agent, data FROM runs CROSS JOIN records ON kind = ? AND key = id "
        "WHERE item_id IN (SELECT value FROM json_each(?)) ORDER BY number"
    )
    rows = db.execute(query, (PROGRESS.kind, json.dumps(list(item_ids))))
    return [(agent, typed(Progress, json.loads(data))) for agent, data in rows]
