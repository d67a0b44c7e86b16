"""A column that is renamed keeps its meaning and its items, though both can be read from its name."""

from collections.abc import Mapping

from mustered.files import paths
from mustered.files.frontmatter import as_list
from mustered.files.organization import column_entries
from mustered.model.boards import Board, Column
from mustered.store.git.board_changes import Differences
from mustered.store.index import lists, recurring_tasks
from mustered.store.transaction import Transaction


def follow_hand_edits(tx: Transaction, since: str) -> None:
    """Do for the boards that were edited after that commit what an action would have done."""
    differences = Differences(tx.objects)
    for key, board in dict(tx.view.boards).items():
        before: Board | None = differences.content(since, paths.board(key))
        if before and before.columns != board.columns and tx.can_edit(paths.board(key)):
            kept = keep_meanings(tx, before)
            if kept:
                tx.say(key, f"keep the meaning of {', '.join(column.name for column in kept)}")
            if keep_statuses(tx, before, since):
                tx.say(key, "write the ids of renamed columns")


def keep_meanings(tx: Transaction, before: Board) -> list[Column]:
    """Write down each meaning that would otherwise change. Returns those columns."""
    board, path = tx.view.board(before.key), paths.board(before.key)
    doc, kept = tx.document(path), []
    entries = column_entries(doc)
    for column, entry, written in zip(board.columns[:-1], entries, as_list(doc.get("columns")), strict=False):
        was = next((old for old in before.columns if old.id == column.id), None)
        if was is None and not (isinstance(written, Mapping) and "id" in written):
            was = _in_its_place(before, board, column)
        if was and was != before.done and was.means == column.means and before.meaning(was) != board.meaning(column):
            entry["means"] = before.meaning(was).value
            kept.append(column)
    if kept:
        tx.edit(path, {"columns": entries})
    return kept


def keep_statuses(tx: Transaction, before: Board, since: str | None = None) -> bool:
    """A status that was typed as a column's name gets its id. One typed after `since` may mean the new name."""
    board, edited = tx.view.board(before.key), False
    statuses = lists.statuses_as_written(tx.view, board.key)
    statuses |= {
        path: t.status for path, t in recurring_tasks.recurring(tx.view).items() if t.board == board.key and t.status
    }
    for path, status in statuses.items():
        meant, found = before.find(status), board.find(status)
        is_lost = meant and any(c.id == meant.id for c in board.columns) and not (found and found.id == meant.id)
        is_older = since is None or tx.objects.blob(since, path) == tx.objects.blob(tx.base, path)
        if meant and is_lost and is_older and tx.can_edit(path):
            tx.edit(path, {"status": meant.id})
            edited = True
    return edited


def _in_its_place(before: Board, board: Board, column: Column) -> Column | None:
    """A column that has no id of its own gets another with its new name, and is known by its place."""
    in_place = before.columns[board.columns.index(column)] if len(before.columns) == len(board.columns) else None
    return in_place if in_place and all(new.id != in_place.id for new in board.columns) else None
