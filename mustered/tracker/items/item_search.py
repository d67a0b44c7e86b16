"""Search."""

from collections.abc import Sequence
from typing import Annotated

from mustered.model.frozen import frozen
from mustered.model.items import ItemShape
from mustered.model.journals import Grade, Journal
from mustered.model.members import is_stranger
from mustered.model.runs import Receipt
from mustered.registry.action import Doc, action
from mustered.rules.permissions import Permission
from mustered.store.conditions import NOTHING, Condition, having
from mustered.store.index import receipts
from mustered.store.index import search as fulltext
from mustered.store.session import Session
from mustered.tracker import shapes
from mustered.tracker.modes import AT
from mustered.tracker.shapes import Cursor, Limit, Page

_JOURNALS_SHOWN = 5
Unfinished = Annotated[bool, Doc("It is still being typed, so `logi` finds login.", tool=False)]


@frozen
class Found(ItemShape):
    excerpt: str


@frozen
class RunRecord:
    """A run, as its receipt tells it."""

    run: str
    subject: str
    agent: str
    model: str | None
    round: int | None
    outcome: str
    passed: bool
    started: str | None
    seconds: int | None
    cost: float | None
    journal: Journal | None
    checks: Sequence[Grade]
    sentry: str | None


@frozen
class Findings(Page[Found]):
    journals: Sequence[RunRecord]
    """The newest that match, on the first page."""
    journals_total: int


@action(Permission.READ, "GET /search", AT, tool=True)
def search(
    session: Session,
    query: Annotated[str, Doc('Words, "a phrase", prefix*, OR, NOT, title:x, label:x, is:open.')],
    limit: Limit = 20,
    cursor: Cursor = None,
    unfinished: Unfinished = False,
) -> Findings:
    """Search titles, descriptions, comments and journals, best match first."""
    view, offset = session.view, shapes.offset_of(cursor, limit)
    hits, total = fulltext.search(view, query, session.me, limit, offset, unfinished=unfinished)
    found = [Found(**vars(hit.item), excerpt=_excerpt(hit)) for hit in hits]
    where = NOTHING if offset else fulltext.in_journals(view, query, alone=False, unfinished=unfinished)
    journals = journal_page(session, where, _JOURNALS_SHOWN, 0)
    return Findings(
        **vars(shapes.page(view, found, total, offset)), journals=journals.items, journals_total=journals.total
    )


def _excerpt(hit: fulltext.Hit) -> str:
    """An excerpt does not say whose words it is."""
    is_untrusted = hit.excerpt and any(map(is_stranger, hit.authors))
    return f"(may quote untrusted text) {hit.excerpt}" if is_untrusted else hit.excerpt


def journal_page(session: Session, where: Condition, limit: int, offset: int) -> Page[RunRecord]:
    where &= having(has_journal=True)
    with receipts.current(session.workspace, session.view) as db:
        found = [record_of(receipt) for receipt in receipts.latest(db, where, limit, offset)]
        return shapes.page(session.view, found, receipts.count(db, where), offset)


def record_of(receipt: Receipt) -> RunRecord:
    verdict = receipt.verdict
    shared = {name: getattr(receipt, name) for name in RunRecord.__dataclass_fields__ if hasattr(receipt, name)}
    return RunRecord(**shared, run=receipt.id, journal=verdict.journal, checks=verdict.checks, sentry=verdict.sentry)
