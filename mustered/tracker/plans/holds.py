"""Holding a plan's tasks until a person approves them.

The leader's state decides. The files mirror it, as `plan_first` and `hold`, so that every clone and list shows it.
An action keeps the two in step as it writes, and the daemon does so after any other commit.
"""

from collections.abc import Iterable

from mustered.files import paths
from mustered.files.yaml_values import Bare, Value
from mustered.model.boards import Board
from mustered.model.changes import Entry
from mustered.model.errors import Forbidden, Refused
from mustered.model.items import PLAN_HOLD, Item, ItemType
from mustered.model.members import SYSTEM
from mustered.rules import plan_first
from mustered.rules.board_queries import tasks_of
from mustered.rules.plan_first import issue_of
from mustered.rules.settle import Step
from mustered.store.conditions import among, having
from mustered.store.index import lists
from mustered.store.state import plans
from mustered.store.state.plans import CLEARANCES, FLAGS, WAITS, Clearance
from mustered.store.transaction import Transaction
from mustered.tracker.plans import showings
from mustered.tracker.plans.clearances import (
    approve,
    has_begun,
    is_an_agents,
    is_its_own_plan,
    is_plan_first,
    is_under_a_plan,
    waits,
    was_approved,
)
from mustered.tracker.team import alerts

_ON = Bare("true")


def mirror(tx: Transaction, item: Item) -> None:
    """Make the item's hold say whether it waits. Any other hold stays, and this one follows when that is lifted."""
    is_waiting = waits(tx, item)
    if is_waiting and _decides(tx) and not is_its_own_plan(tx, item) and CLEARANCES.get(tx.state, item.id) != WAITS:
        CLEARANCES.put(tx.state, item.id, WAITS)
    if item.broken:
        return
    if is_waiting and not item.hold:
        tx.apply(Step(item, {"hold": PLAN_HOLD}, "hold for the plan's approval"))
    elif item.hold == PLAN_HOLD and not is_waiting:
        tx.apply(Step(item, {"hold": None}, "release from hold"))


def exempt(tx: Transaction, task: Item) -> None:
    """For a task that Mustered itself puts to a person, which widens no plan."""
    if task.hold == PLAN_HOLD:
        approve(tx, task)
        mirror(tx, task)


def flag(tx: Transaction, on: bool | None, *, was: bool) -> dict[str, Value]:
    """The field that an action writes to an issue or a board."""
    if was and on is False:
        if is_an_agents(tx):
            raise Forbidden("only a person turns plan first off", hint="file the tasks, and a person approves them")
        if tx.other_leader or tx.is_proposal or not tx.on_main:
            text = "no commit turns plan first off, so a person does that on the installation that leads"
            raise Refused(text, hint="do it there, or through its server")
    return {} if on is None else {"plan_first": _ON if on else None}


def is_passed_on(tx: Transaction) -> bool:
    """An issue that an agent files while it works on an unapproved plan would otherwise be a way around that."""
    run = tx.current_run if tx.actor.is_agent else None
    issues = [item for item in tx.view.matching(run.item_id) if item.plan_first] if run else []
    return any(not was_approved(tx, issue) for issue in issues)


def follow_edit(tx: Transaction, before: Item | None, item: Item) -> None:
    """Call this when an action has filed or edited an item."""
    if not (is_under_a_plan(tx, item) or item.hold == PLAN_HOLD or CLEARANCES.get(tx.state, item.id)):
        return
    if not _decides(tx):
        if before is None and item.type is ItemType.TASK:
            tx.apply(Step(item, {"hold": PLAN_HOLD}, "hold for the plan's approval"))
        return
    tx.settle()  # Who gets an issue decides whether it is planned or built.
    item = tx.item_at(item.path)
    if before is None and item.plan_first:
        FLAGS.put(tx.state, item.id, True)  # Nothing has begun, whichever column it is filed in.
    elif before and item.plan_first != before.plan_first:
        _switch(tx, item.id, item.plan_first, [item, *tasks_of(tx.view, item)])
    elif not is_an_agents(tx):
        _take_their_word(tx, before, item)
    for each in {item.path, issue_of(tx.view, item).path}:
        mirror(tx, tx.item_at(each))


def follow_board(tx: Transaction, before: Board, board: Board) -> None:
    if before.plan_first != board.plan_first and _decides(tx):
        _switch(tx, board.key, board.plan_first, tx.view.items(lists.OPEN & having(board=board.key)))


def forget_board(tx: Transaction, key: str) -> None:
    """A later board with its key starts without the flag."""
    if _decides(tx) and not is_an_agents(tx):
        FLAGS.delete(tx.state, key)


def enforce(tx: Transaction, entries: list[Entry], changed: Iterable[str] | None) -> None:
    """For the daemon, with the ids of the items that changed, or None to look at all."""
    db, view = tx.state, tx.view
    lifters = _learn_from(tx, entries)
    for board in view.boards.values():
        if board.plan_first and not FLAGS.get(db, board.key):
            _switch(tx, board.key, True, view.items(lists.OPEN & having(board=board.key)))
        elif not board.plan_first and FLAGS.get(db, board.key) and tx.can_edit(paths.board(board.key)):
            _put_back(tx, paths.board(board.key), board.key, lifters.get(board.key), "/settings/boards")
    flagged = {key for key, is_on in FLAGS.all(db).items() if is_on} if changed is None else set()
    where = among("id", changed or ())
    if changed is None:
        where = lists.OPEN & (lists.PLAN_FIRST | among("board", flagged) | among("id", flagged | CLEARANCES.keys(db)))
    items = view.items(where)
    for item_id in set(changed or ()) - {item.id for item in items}:
        if CLEARANCES.get(db, item_id) not in (None, WAITS):
            plans.forget(db, item_id)
    for item in items:
        if item.plan_first and not FLAGS.get(db, item.id):
            _switch(tx, item.id, True, [item, *tasks_of(view, item)])
        elif item.is_open and not item.plan_first and FLAGS.get(db, item.id) and tx.can_edit(item.path):
            _put_back(tx, item.path, item.ref, lifters.get(item.id), f"/items/{item.ref}")
    for path in dict.fromkeys(each.path for item in items for each in (item, issue_of(view, item))):
        with tx.attempt(path):
            mirror(tx, tx.item_at(path))


def _learn_from(tx: Transaction, entries: list[Entry]) -> dict[str, str]:
    """A flag or a hold may have come and gone since the last pass. Returns who took each flag away."""
    db, lifters = tx.state, {}
    for author, change in ((entry.actor.name, change) for entry in entries for change in entry.changes):
        key = change.item_id or change.subject
        if change.field == "plan_first" and change.old == "yes":
            lifters[key] = author
            if FLAGS.get(db, key) is None:
                FLAGS.put(db, key, True)
        elif change.field == "hold" and PLAN_HOLD in (change.old, change.new):
            for item in tx.view.matching(key):
                is_unknown = CLEARANCES.get(db, key) is None and item.type is not ItemType.ISSUE
                is_taken_back = change.new == item.hold == PLAN_HOLD
                if is_taken_back and is_its_own_plan(tx, item):
                    CLEARANCES.delete(db, key)
                elif is_unknown or is_taken_back:
                    CLEARANCES.put(db, key, WAITS)
    return lifters


def _put_back(tx: Transaction, path: str, subject: str, lifter: str | None, page: str) -> None:
    with tx.attempt(path):
        tx.edit(path, {"plan_first": _ON})
        tx.say(subject, "keep plan first, which a commit cannot turn off")
    text = f"A commit turned plan first off for {subject}, so it was put back. A person can untick it on this page."
    alerts.alert(tx, alerts.answerable_for(tx, lifter or ""), text, once=f"plan first {subject} {tx.base}", page=page)


def _switch(tx: Transaction, key: str, on: bool, items: list[Item]) -> None:
    """Work that had begun before the first flag came goes on. A second one, on its issue or board, frees nothing."""
    db = tx.state
    FLAGS.put(db, key, on)
    for item in (item for item in items if item.is_open and item.type is not ItemType.QUESTION):
        issue, cleared = issue_of(tx.view, item), CLEARANCES.get(db, item.id)
        was_flagged = any(FLAGS.get(db, other) for other in {issue.id, issue.board} - {key})
        if not on:
            is_free = not is_plan_first(tx, issue)
        elif was_flagged or cleared == WAITS or item.hold == PLAN_HOLD or (cleared and cleared.scope):
            is_free = False
        else:
            is_work = issue.id != item.id or plan_first.is_built_as_it_is(tx.view, item)
            is_free = is_work and has_begun(tx, item)
            CLEARANCES.delete(db, item.id)
        if is_free:
            CLEARANCES.put(db, item.id, Clearance(issue.id))
        with tx.attempt(item.path):
            mirror(tx, tx.item_at(item.path))


def _take_their_word(tx: Transaction, before: Item | None, item: Item) -> None:
    """Nobody is asked to approve what they have just written themselves into a plan that is under way."""
    db, view = tx.state, tx.view
    issue, cleared = issue_of(view, item), CLEARANCES.get(db, item.id)
    has_moved = before is not None and issue_of(view, before).id != issue.id
    if has_moved and not is_plan_first(tx, issue):
        CLEARANCES.put(db, item.id, Clearance(issue.id))
    elif issue.id == item.id and not cleared:
        is_given = before is None or (before.assignee != item.assignee and before.hold != PLAN_HOLD)
        if is_given and not item.plan_first and plan_first.is_built_as_it_is(view, item):
            approve(tx, item)
    elif before is None or has_moved:
        if tx.actor != SYSTEM and was_approved(tx, issue):
            approve(tx, item)
    elif cleared and cleared.scope == plan_first.scope(before):
        approve(tx, item)
    showings.note_own_edit(tx, before, item)


def _decides(tx: Transaction) -> bool:
    return tx.on_main and not tx.is_proposal and not tx.other_leader
