"""Items whose number or board changes. Their earlier references go on finding them."""

from dataclasses import replace

from mustered.files import paths
from mustered.files.yaml_values import Value
from mustered.model.boards import Board, Column, Stage
from mustered.model.items import Item, ItemType, LinkKind
from mustered.rules.board_queries import children, parent_of
from mustered.store.index import history_facts
from mustered.store.transaction import Transaction
from mustered.tracker.items import comments


def finish_renames(tx: Transaction) -> None:
    """For files that were given another number by hand."""
    for old_ref, trace in history_facts.renumbered_items(tx.view):
        item = tx.view.matching(trace.key)[0]
        was_a_copy = tx.objects.blob(trace.commit, item.path)
        if not was_a_copy and tx.can_edit(item.path) and item.board in tx.view.boards:
            origin = old_ref.partition("-")[0]
            tx.edit(item.path, {"formerly": [*item.formerly, old_ref], **_arrival(tx, item, origin, item.board)})
            tx.say(item.ref, f"record that it was {old_ref}")
            _bring_tasks(tx, item, origin)


def finish_move(tx: Transaction, item: Item) -> None:
    """For a file that was moved to another board's folder under its old name."""
    moved = renumber(tx, item, item.board, f"it was moved to the board {item.board}")
    _bring_tasks(tx, moved, item.name.key)


def renumber(tx: Transaction, item: Item, board: str, because: str) -> Item:
    name = replace(item.name, key=board, number=tx.numbers.take(board))
    fields = {"formerly": [*item.formerly, item.ref], **_arrival(tx, item, item.name.key, board)}
    data, old = tx.revised(tx.document(item.path), fields), tx.objects.blob(tx.base, item.path)
    tx.write({item.path: None, paths.item(name): data})
    tx.place(tx.base, {paths.forward(item.path, old.id): old} if old else {})
    moved = tx.item_at(paths.item(name))
    comments.add_note(tx, moved, f"This was {item.ref}, and is now {name.ref}: {because}.")
    tx.say(name.ref, f"renumber from {item.ref}")
    return moved


def _bring_tasks(tx: Transaction, issue: Item, origin: str) -> None:
    """A task lives on its issue's board."""
    for task in children(tx.view, issue) if origin != issue.board else ():
        if task.board == origin and tx.can_edit(task.path):
            renumber(tx, task, issue.board, f"its issue was moved to the board {issue.board}")


def _arrival(tx: Transaction, item: Item, origin: str, destination: str) -> dict[str, Value]:
    """A task that arrives without its issue becomes an issue itself, and stays related to that one."""
    fields, issue = _status_there(tx, item, origin, destination), parent_of(tx.view, item)
    if issue and destination not in (origin, issue.board):
        related = [*dict.fromkeys((*item.links(LinkKind.RELATED), str(issue.name)))]
        kind = ItemType.ISSUE if item.type is ItemType.TASK else item.type
        fields |= {"parent": None, "type": kind, "related": related}
    return fields


def _status_there(tx: Transaction, item: Item, origin: str, destination: str) -> dict[str, Value]:
    """A status that the new board lacks becomes its column for the same stage, so what was done stays done."""
    left, entered = tx.view.boards.get(origin), tx.view.boards[destination]
    column = left.find(item.status) if left and origin != destination else None
    if not (left and column) or (entered.find(item.status) and column != left.done):
        return {}
    return {"status": _counterpart(left, column, entered).id, "rank": None}


def _counterpart(left: Board, column: Column, entered: Board) -> Column:
    def is_alike(other: Column) -> bool:
        return (entered.stage(other), bool(other.handoff)) == (left.stage(column), bool(column.handoff))

    if left.stage(column) is Stage.QUEUED and not column.handoff:
        return entered.start
    return next(filter(is_alike, entered.columns), entered.start)
