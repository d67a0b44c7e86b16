"""Why-journals. They are kept in the committed receipts, so every clone has them."""

from typing import Annotated

from mustered.model.names import as_handle
from mustered.model.routines import errand_of, routine_in
from mustered.model.runs import Receipt, Run, RunStatus
from mustered.registry.action import Doc, action
from mustered.rules.board_queries import children
from mustered.rules.permissions import Permission
from mustered.runs import queue, receipts, reply_format
from mustered.store.conditions import Condition, among, having
from mustered.store.index import search
from mustered.store.session import Session
from mustered.store.state import runs
from mustered.tracker import shapes
from mustered.tracker.items.item_search import RunRecord, Unfinished, journal_page, record_of
from mustered.tracker.modes import AT
from mustered.tracker.shapes import PAGE, Cursor, Limit, Page


@action(Permission.READ, "GET /journals", AT)
def list_journals(
    session: Session,
    query: Annotated[str | None, Doc('Words, "a phrase", prefix*, OR and NOT.')] = None,
    routine: str | None = None,
    ref: Annotated[str | None, Doc("Only the runs on this item and its tasks.")] = None,
    agent: str | None = None,
    run: Annotated[str | None, Doc("A run's id.")] = None,
    limit: Limit = PAGE,
    cursor: Cursor = None,
    unfinished: Unfinished = False,
) -> Page[RunRecord]:
    """List or search the journals of past runs, newest first."""
    view = session.view
    where = Condition() if query is None else search.in_journals(view, query, alone=True, unfinished=unfinished)
    errand, handle = routine and errand_of(routine.lower()), agent and as_handle(agent)
    ids = tuple(item.id for item in (view.item(ref), *children(view, view.item(ref)))) if ref else ()
    wanted = having(errand=errand or (), agent=handle or (), id=run or (), item_id=ids)
    offset, fresh = shapes.offset_of(cursor, limit), [] if query else _uncommitted(session, wanted)
    where &= wanted & ~among("id", (each.run for each in fresh))
    older = journal_page(session, where, limit, max(offset - len(fresh), 0))
    return shapes.page(view, [*fresh[offset:], *older.items][: limit or None], len(fresh) + older.total, offset)


def awaited(session: Session, routine: str | None = None) -> list[Run]:
    """The runs that wait, are under way or have yet to be judged, and are to keep a journal."""
    found = (*runs.find(session.state, *queue.WAITING, RunStatus.RUNNING), *runs.unjudged(session.state))
    own = (run for run in found if not routine or run.errand == errand_of(routine.lower()))
    return [run for run in own if _keeps_one(session, run)]


def _keeps_one(session: Session, run: Run) -> bool:
    item = queue.item_of(session, run)
    return bool(reply_format.of_item(session.view, item) if item else routine_in(run.errand))


def _uncommitted(session: Session, where: Condition) -> list[RunRecord]:
    """Receipts are committed in batches, so the newest journals are only in the state."""
    if session.workspace.pinned:
        return []
    ended = runs.ended_without_receipt(session.state, where)
    ended.sort(key=lambda run: run.started or "", reverse=True)
    found = (record_of(Receipt.of(run, receipts.verdict_of(session, run), run.ref or "")) for run in ended)
    return [record for record in found if record.journal]
