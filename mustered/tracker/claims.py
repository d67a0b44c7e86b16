"""Taking work. The write lock makes a claim atomic: of many at once, one wins."""

from typing import Annotated

from mustered.model.boards import Stage
from mustered.model.errors import Conflict, NotFound, Refused
from mustered.model.items import Item, ItemType, State
from mustered.registry.action import Call, Doc, Json, Mode, action
from mustered.rules.board_queries import awaited, effective_priority, urgency
from mustered.rules.permissions import Permission
from mustered.rules.routing import wanted_skill
from mustered.store.conditions import blank, having
from mustered.store.index import lists
from mustered.store.index.lists import Order
from mustered.store.transaction import Transaction
from mustered.tracker.items import edits, ranks
from mustered.tracker.plans import clearances
from mustered.tracker.shapes import ItemDetail, settled


def _remote_first(call: Call, _: bool) -> Json:
    from mustered.tracker.sync import sync

    return sync.perform(call)


SYNC = Mode(
    "sync", Annotated[bool, Doc("Count only once the remote has accepted it.", tool=False)], False, _remote_first
)


@action(Permission.WORK, "POST /claim", SYNC, tool=True)
def claim(
    tx: Transaction,
    ref: Annotated[str | None, Doc("The next ready item, unless given.")] = None,
    board: Annotated[str | None, Doc("Look for the next item on this board only.", tool=False)] = None,
) -> ItemDetail:
    """Take an item and start it, unless someone else holds it."""
    item, me = tx.view.item(ref) if ref else _next_ready(tx, board), tx.actor.handle
    if not item.is_open:
        raise Refused(f"{item.ref} is done", hint=f"reopen it with: mustered move {item.ref} COLUMN")
    if item.assignee not in (None, me) or (item.assignee == me and _is_started(tx, item)):
        held = f"{item.ref} is held by {item.assignee}" + (
            ", who has started it already" if item.assignee == me else ""
        )
        raise Conflict(held, hint="`mustered claim` takes the next ready item")
    clearances.check_cleared(tx, item)
    if blockers := awaited(tx.view, item):
        raise Refused(f"{item.ref} is blocked by {', '.join(blockers)}", hint=f"mustered why {item.ref}")
    if item.hold and tx.actor.is_agent:
        raise Refused(f"{item.ref} is on hold", hint="a person has to move or assign it first")
    working = tx.view.board(item.board).working
    start = ranks.moved_to(item, working) if working and not item.handed_off_by else {}
    return settled(tx, edits.change(tx, item, {**start, "assignee": me}))


def _is_started(tx: Transaction, item: Item) -> bool:
    """A review stays in its column, and some boards have none for started work: there, to hold is to start."""
    return item.stage is Stage.WORKING or bool(item.handed_off_by) or not tx.view.board(item.board).working


def _next_ready(tx: Transaction, board: str | None) -> Item:
    """The caller's own work comes before anyone's, and each by priority."""
    me = tx.actor
    where = having(state=State.READY) & ~having(type=ItemType.QUESTION)
    if board:
        where &= having(board=tx.view.board(board).key)
    for whose in (having(assignee=me.handle), blank("assignee")):
        ready = lists.page(tx.view, where & whose, Order.URGENCY, 0)
        for item in sorted(ready, key=lambda item: -urgency(effective_priority(tx.view, item))):
            if item.assignee:
                suits = not _is_started(tx, item)
            else:
                unskilled = not (item.skill or item.handed_off_by)
                suits = unskilled or (wanted_skill(tx.view, item) in me.skills and item.handed_off_by != me.handle)
            if suits:
                return item
    raise NotFound(f"nothing is ready for {me.handle}", hint="`mustered list` shows what each item waits for")
