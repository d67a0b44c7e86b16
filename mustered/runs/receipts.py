"""Committing runs' receipts, in batches so that they do not crowd the log."""

from datetime import datetime, timedelta
from typing import TYPE_CHECKING

from mustered.files import paths
from mustered.files.receipts import write_receipt
from mustered.model.journals import Verdict
from mustered.model.runs import Receipt, Run
from mustered.model.times import instant, parse_stamp
from mustered.rules.closing_lines import read_reply
from mustered.runs import queue, reply_format
from mustered.store.session import Session
from mustered.store.state import runs

if TYPE_CHECKING:
    from mustered.store.transaction import Transaction

_GATHER = timedelta(minutes=1)
_MOST_IN_A_COMMIT = 500


def due(tx: "Transaction", *, flush: bool) -> list[Run]:
    """A session's link goes out at once, so that an item's timeline has it while the session runs."""
    waiting = runs.ready_for_receipt(tx.state, _MOST_IN_A_COMMIT)
    is_time = any(not run.ended or run.ended <= instant(tx.now - _GATHER) for run in waiting)
    return waiting if flush or is_time else []


def write(tx: "Transaction", batch: list[Run]) -> list[Run]:
    written = []
    for run in batch:
        path, item = paths.receipt(run.id, datetime.fromisoformat(run.started or "")), queue.item_of(tx, run)
        if path not in tx.avoid and tx.filters.takes_text(path):
            name = str(item.name) if item else run.item_id and f"{run.ref}.{run.item_id}"
            tx.write({path: write_receipt(Receipt.of(run, verdict_of(tx, run), name))})
            written.append(run)
    if written:
        tx.say("Runs", f"record {', '.join(dict.fromkeys(f'{run.agent} on {run.subject}' for run in written))}")
    return written


def verdict_of(session: Session, run: Run) -> Verdict:
    """What goes into the run's receipt. A run that was asked for no journal has none there."""
    item = queue.item_of(session, run)
    if not (item and run.started and run.ended and reply_format.of_item(session.view, item)):
        return runs.VERDICTS.get(session.state, run.id) or Verdict()
    start, end = (datetime.fromisoformat(time) for time in (run.started, run.ended))
    comments = [
        comment.body
        for comment in session.view.comments(item.id)
        if comment.author == run.agent
        and (written := parse_stamp(comment.created))
        and start.replace(microsecond=0) <= written <= end
    ]
    found = (read_reply(session.mask(text)).journal for text in (run.reply or "", *reversed(comments)))
    return Verdict(next(filter(None, found), None))
