"""A run's receipt. What the agent said stays in the server's state."""

from datetime import datetime

from mustered.files import layouts
from mustered.files.document import Document
from mustered.files.values import Bare, Value
from mustered.model.runs import Receipt, Run, RunStatus

_UNKNOWN = "unknown"


def write_receipt(run: Run, item_name: str) -> bytes:
    seconds = None
    if run.started and run.ended:
        seconds = round((datetime.fromisoformat(run.ended) - datetime.fromisoformat(run.started)).total_seconds())
    numbers = {
        "started": run.started,
        "ended": run.ended,
        "seconds": seconds,
        "steps": run.steps,
        "tokens": _UNKNOWN if run.tokens is None else run.tokens,
        "cost": _UNKNOWN if run.cost is None else f"{run.cost:.4f}",
    }
    fields: dict[str, Value] = {"agent": run.agent, "item": item_name, "runtime": run.runtime, "outcome": run.status}
    fields |= {key: None if value is None else Bare(value) for key, value in numbers.items()}
    return Document.new(layouts.RECEIPT, fields | {"briefed_from": run.briefed_from, "link": run.link}).to_bytes()


def read_receipt(run_id: str, doc: Document) -> Receipt:
    outcome, cost = doc.text("outcome") or _UNKNOWN, doc.text("cost")
    facts = [
        f"{doc.text(key)} {unit}"
        for key, unit in (("seconds", "s"), ("steps", "steps"))
        if doc.text(key) not in (None, "0")
    ]
    facts += [f"${cost}"] if cost not in (None, _UNKNOWN) else []
    summary = "run started" if outcome == RunStatus.RUNNING else f"run {outcome.replace('_', ' ')}"
    summary += f" ({', '.join(facts)})" if facts else ""
    return Receipt(run_id, doc.text("agent") or "", doc.text("item") or "", outcome, summary, doc.text("link"))
