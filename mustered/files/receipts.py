"""A run's receipt, with its journal and scorecard. The rest of what the agent said stays in the server's state."""

import re
from collections.abc import Mapping

from mustered.files import layouts
from mustered.files.document import Document
from mustered.files.yaml_values import Bare, Value
from mustered.model.journals import Grade, Journal, Verdict
from mustered.model.runs import Receipt

_UNKNOWN = "unknown"


def write_receipt(receipt: Receipt) -> bytes:
    verdict = receipt.verdict
    texts = ("agent", "item", "errand", "runtime", "provider", "model", "outcome", "briefed_from", "link")
    fields: dict[str, Value] = {key: getattr(receipt, key) or None for key in texts} | {"sentry": verdict.sentry}
    numbers = {
        **{key: getattr(receipt, key) for key in ("round", "started", "ended", "seconds", "steps", "cached_tokens")},
        "tokens": _UNKNOWN if receipt.tokens is None else receipt.tokens,
        "cost": _UNKNOWN if receipt.cost is None else f"{receipt.cost:.4f}",
        "fallback": receipt.fallback,
        "unchanged": verdict.unchanged,
    }
    fields |= {key: Bare(value) for key, value in numbers.items() if value is not None}
    fields |= vars(verdict.journal) if verdict.journal else {}
    fields["checks"] = [{"check": g.check, "passed" if g.passed else "failed": g.reason} for g in verdict.checks]
    return Document.new(layouts.RECEIPT, fields).to_bytes()


def read_receipt(run_id: str, doc: Document) -> Receipt:
    def number(key: str) -> int | None:
        return int(text) if re.fullmatch("[0-9]{1,15}", text := doc.text(key) or "") else None

    why, cost = doc.text("why"), doc.text("cost") or ""
    decisions = tuple(text for text in _list(doc, "decisions") if isinstance(text, str))
    journal = Journal(why, doc.text("hypothesis"), doc.text("findings"), decisions) if why else None
    grades = tuple(
        Grade(str(entry.get("check")), "passed" in entry, str(entry.get("passed") or entry.get("failed")))
        for entry in _list(doc, "checks")
        if isinstance(entry, Mapping)
    )
    return Receipt(
        id=run_id,
        agent=doc.text("agent") or "",
        item=doc.text("item") or "",
        errand=doc.text("errand") or "",
        round=number("round"),
        runtime=doc.text("runtime"),
        provider=doc.text("provider"),
        model=doc.text("model"),
        fallback=number("fallback"),
        outcome=doc.text("outcome") or _UNKNOWN,
        started=doc.text("started") or "",
        ended=doc.text("ended"),
        seconds=number("seconds"),
        steps=number("steps") or 0,
        tokens=number("tokens"),
        cached_tokens=number("cached_tokens"),
        cost=float(cost) if re.fullmatch(r"[0-9]{1,9}(\.[0-9]+)?", cost) else None,
        briefed_from=doc.text("briefed_from"),
        link=doc.text("link"),
        verdict=Verdict(journal, grades, doc.text("sentry"), number("unchanged")),
    )


def _list(doc: Document, key: str) -> list[Value]:
    return value if isinstance(value := doc.get(key), list) else []
