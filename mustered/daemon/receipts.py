"""Committing runs' receipts, in batches so that they do not crowd the log."""

from datetime import datetime, timedelta

from mustered.agents import queue
from mustered.files import paths
from mustered.files.receipts import write_receipt
from mustered.model.runs import Run
from mustered.model.times import instant
from mustered.store import runs
from mustered.store.transaction import Transaction

_GATHER = timedelta(minutes=1)


def due(tx: Transaction, *, flush: bool) -> list[Run]:
    """A routine's session link goes out at once, so that the timeline has it while the session runs."""
    unwritten = "started NOT NULL AND item_id != '' AND receipt IS NOT status AND (ended NOT NULL OR link NOT NULL)"
    waiting = runs.select(tx.state, f"{unwritten} ORDER BY number LIMIT 500")
    is_time = any(not run.ended or run.ended <= instant(tx.now - _GATHER) for run in waiting)
    return waiting if flush or is_time else []


def write(tx: Transaction, batch: list[Run]) -> list[Run]:
    written = []
    for run in batch:
        path, item = paths.receipt(run.id, datetime.fromisoformat(run.started or "")), queue.item_of(tx, run)
        if path not in tx.avoid:
            tx.write({path: write_receipt(run, str(item.name) if item else f"{run.ref}.{run.item_id}")})
            written.append(run)
    if written:
        tx.say("Runs", f"record {', '.join(dict.fromkeys(f'{run.agent} on {run.ref}' for run in written))}")
    return written
