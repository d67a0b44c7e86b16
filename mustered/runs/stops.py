"""What a person stopped stays stopped. The stop is a hold in the item's file, so every clone and leader knows it."""

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, TypeVar

from mustered.model.errors import MusteredError
from mustered.model.items import Item
from mustered.model.runs import Run, RunStatus, Trigger, Why
from mustered.rules.readiness import STOPPED_BY
from mustered.runs import endings, queue
from mustered.store import workspace_discovery
from mustered.store.disk.sqlite import atomic
from mustered.store.session import Session
from mustered.store.state import runs

if TYPE_CHECKING:
    from mustered.store.transaction import Transaction

T = TypeVar("T")


def stop(session: Session, find: Callable[[], Run]) -> Run:
    """The run ends first, since a commit can be slow or fail. Until that lands, a held run keeps others off."""
    db, person = session.state, session.actor.handle
    with atomic(db):
        run = endings.end(session, find(), RunStatus.CANCELLED, f"Cancelled by {person}.")
        item, agent = queue.item_of(session, run), queue.agent_of(session, run)
        if not (item and agent):
            return run
        waiting = queue.waiting_run(session, agent.id, item.id)
        is_its_work = item.assignee == agent.handle and item.is_open and not item.hold
        held = waiting or queue.new_run(session, agent, item, Trigger(Why.ASSIGNED, f"{item.ref} is yours"))
        if waiting or is_its_work:
            runs.save(db, replace(held, status=RunStatus.HELD, note=f"{person} stopped it"))
    if is_its_work:
        try:
            commit(session, lambda tx: _put_on_hold(tx, item.id, stand_in=None if waiting else held))
        except MusteredError as error:
            said = f"the run has ended, but only this clone knows that {item.ref} is stopped: {error.message}"
            raise MusteredError(said, hint=error.hint) from None
    return run


def lift(session: Session, item: Item, start: Callable[[Session], list[Run]]) -> list[Run]:
    """`start` is called under the write lock, or the daemon could make a second run of the same change."""

    def work(tx: "Transaction") -> list[Run]:
        tx.edit_item(tx.view.item(item.ref), {"hold": None})
        tx.say(item.ref, "start again")
        tx.commit()
        return start(tx)

    return commit(session, work)


def _put_on_hold(tx: "Transaction", item_id: str, stand_in: Run | None) -> None:
    for item in tx.view.matching(item_id):
        tx.edit_item(item, {"hold": STOPPED_BY + tx.actor.handle})
        tx.say(item.ref, "stop")
    tx.commit()
    if stand_in and runs.count(tx.state, RunStatus.HELD, id=stand_in.id):
        runs.remove(tx.state, stand_in.id)


def commit(session: Session, work: Callable[["Transaction"], T]) -> T:
    from mustered.store.transaction import Transaction

    return Transaction.run(workspace_discovery.main_line(session.workspace), session.caller, work)
