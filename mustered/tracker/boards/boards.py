"""Boards and their columns."""

import re
from collections.abc import Sequence
from typing import Annotated

from mustered.files import paths
from mustered.files.organization import column_entries, parse_wip_limit
from mustered.files.paths import Kind
from mustered.files.yaml_values import Bare, Value
from mustered.model.boards import Board, Column, Stage, column_key
from mustered.model.errors import Invalid, Refused
from mustered.model.frozen import frozen
from mustered.model.milestones import Milestone
from mustered.model.names import BOARD_KEY, slugify
from mustered.model.words import counted
from mustered.registry.action import Doc, action
from mustered.rules.permissions import Permission
from mustered.store.conditions import having
from mustered.store.index import lists, recurring_tasks
from mustered.store.index.lists import Order
from mustered.store.index.snapshot import Snapshot
from mustered.store.session import Session
from mustered.store.transaction import Transaction
from mustered.tracker import clashes, inputs, shapes
from mustered.tracker.boards import column_renames, starter_files
from mustered.tracker.clashes import Edit, Was, WasName
from mustered.tracker.modes import AT, PROPOSE
from mustered.tracker.plans import holds
from mustered.tracker.shapes import BoardKey, Page

DefaultSkill = Annotated[str | None, Doc("Unassigned items here go to a member with this skill.")]
Handoff = Annotated[
    str | None, Doc("Work moved here goes to a member with this skill who did not write it.", metavar="SKILL")
]
WipLimit = Annotated[
    int | str | None, Doc("How many items it should hold at most; 0 or none for no limit.", metavar="N")
]
Before = Annotated[str | None, Doc("Put it in front of this column.", metavar="COLUMN")]
After = Annotated[str | None, Doc("Put it behind this column.", metavar="COLUMN")]


@frozen
class ColumnShape(Column):
    stage: Stage = Stage.UNKNOWN
    count: int = 0


@frozen
class BoardShape:
    key: str
    name: str
    description: str
    created_by: str | None
    columns: Sequence[ColumnShape]
    plan_first: bool


@frozen
class BoardDetail(BoardShape):
    values: dict[str, str]
    guidelines: str
    milestones: Sequence[Milestone]


def board_shape(view: Snapshot, board: Board) -> BoardShape:
    columns = [
        ColumnShape(**vars(column), stage=board.stage(column), count=view.count(lists.within(board, column)))
        for column in board.columns
    ]
    return BoardShape(board.key, board.name, board.description, board.created_by, columns, board.plan_first)


@action(Permission.READ, "GET /boards", AT, command="board list")
def list_boards(session: Session) -> Page[BoardShape]:
    """List the boards with their columns."""
    return shapes.page(session.view, [board_shape(session.view, board) for board in session.view.boards.values()])


@action(Permission.READ, "GET /boards/{board}", AT, tool=True)
def get_board(session: Session, board: str | None = None) -> BoardDetail:
    """Get a board's columns, milestones, values and guidelines."""
    view, found = session.view, session.view.board(board)
    values, guidelines = view.content(Kind.VALUES, found.key), view.content(Kind.GUIDELINES, found.key)
    return BoardDetail(
        **vars(board_shape(view, found)),
        values=values or {},
        guidelines=guidelines or "",
        milestones=view.milestones.get(found.key, []),
    )


@action(Permission.ADMIN, "POST /boards 201", PROPOSE, command="board add KEY")
def create_board(
    tx: Transaction,
    key: Annotated[str, Doc("The WEB of WEB-12.")],
    name: Annotated[str | None, Doc("The board's name. Its key, unless given.")] = None,
) -> BoardShape:
    """Add a board with the standard columns and the agent-pipeline guidelines."""
    key = checked_key(key)
    if tx.view.files(Kind.BOARD, key):
        raise Refused(f"there is a board {key} already")
    files = starter_files.board_files(key, inputs.title(name or key, "name"), tx.actor.handle)
    tx.write({path: data for path, data in files.items() if tx.read(path) is None})
    tx.say(key, "add the board")
    return board_shape(tx.view, tx.view.board(key))


@action(Permission.ADMIN, "PATCH /boards/{board}", PROPOSE, command="board edit KEY")
def update_board(
    tx: Transaction,
    board: BoardKey = None,
    name: Annotated[str | None, Doc("A new name.")] = None,
    description: Annotated[str | None, Doc("What the board is for.")] = None,
    was: Was = None,
    was_name: WasName = None,
    plan_first: Annotated[bool | None, Doc("The tasks of every issue wait until a person approves its plan.")] = None,
) -> BoardShape:
    """Rename or describe a board, or have its plans approved. Its key never changes."""
    old = tx.view.board(board)
    key = old.key
    name, description = clashes.merged(
        key, name=Edit(name, was_name, old.name), description=Edit(description, was, old.description)
    )
    fields = {} if name is None else {"name": inputs.title(name, "name")}
    tx.edit(paths.board(key), {**fields, **holds.flag(tx, plan_first, was=old.plan_first)}, description)
    tx.say(key, "edit the board")
    holds.follow_board(tx, old, tx.view.board(key))
    return board_shape(tx.view, tx.view.board(key))


@action(Permission.ADMIN, "DELETE /boards/{board}", PROPOSE, command="board remove KEY")
def remove_board(tx: Transaction, board: str) -> shapes.Done:
    """Remove a board that has no items, with its values, milestones and guidelines."""
    key = tx.view.board(board).key
    if held := tx.view.count(having(board=key)):
        raise Refused(f"{key} still has {counted(held, 'item')}", hint="delete them first")
    if recurring := [file.key for file in tx.view.files(Kind.RECURRING) if file.board == key]:
        raise Refused(f"{key} still has recurring tasks: {', '.join(recurring)}", hint="remove them first")
    guidelines = tx.view.path_of(Kind.GUIDELINES, key, paths.guidelines(key))
    milestones = [file.path for file in tx.view.files(Kind.MILESTONE) if file.board == key]
    tx.write(dict.fromkeys((paths.board(key), paths.values(key), paths.template(key), guidelines, *milestones)))
    # A new board with this key would otherwise take what was imported for deleted, and leave it out.
    tx.write(dict.fromkeys(delta.path for delta in tx.objects.diff(None, tx.workspace.head(), under=f"imports/{key}")))
    tx.say(key, "remove the board")
    holds.forget_board(tx, key)
    return shapes.Done(f"Removed the board {key}")


@action(Permission.ADMIN, "POST /boards/{board}/columns 201", PROPOSE, command="column add NAME")
def add_column(
    tx: Transaction,
    name: str,
    board: BoardKey = None,
    skill: DefaultSkill = None,
    handoff: Handoff = None,
    before: Before = None,
    after: After = None,
    wip_limit: WipLimit = None,
) -> BoardShape:
    """Add a column. The last column means done, so a new one goes in front of it."""
    home, name = tx.view.board(board), inputs.title(name, "name")
    _refuse_taken(home, name)
    column_id = inputs.free_name(slugify(name, "column"), lambda wanted: all(c.id != wanted for c in home.columns))
    entry: dict[str, Value] = {"id": column_id, "name": name, "skill": inputs.skill(skill)}
    entry |= {"handoff": inputs.skill(handoff), "wip_limit": _wip_limit(wip_limit)}
    entries = _entries(tx, home)
    at = _position(home, home.columns, before, after) if before or after else len(entries) - 1
    entries.insert(at, {key: value for key, value in entry.items() if value})
    return _save(tx, home, entries, f"add the column {name}")


@action(Permission.ADMIN, "PATCH /boards/{board}/columns/{column}", PROPOSE)
def update_column(
    tx: Transaction,
    column: str,
    board: BoardKey = None,
    name: str | None = None,
    skill: DefaultSkill = None,
    handoff: Handoff = None,
    exempt: Annotated[Sequence[str] | None, Doc("Skills whose work agents may close without this hand-off.")] = None,
    before: Before = None,
    after: After = None,
    wip_limit: WipLimit = None,
    was_name: WasName = None,
) -> BoardShape:
    """Rename, reorder or configure a column. It keeps its items and its meaning."""
    home = tx.view.board(board)
    old, entries = home.column(column), _entries(tx, home)
    at = home.columns.index(old)
    changes: dict[str, Value] = {}
    (name,) = clashes.merged(old.name, name=Edit(name, was_name, old.name))
    if name is not None:
        changes["name"] = inputs.title(name, "name")
        _refuse_taken(home, name, but=old)
    changes |= {key: inputs.skill(text) for key, text in (("skill", skill), ("handoff", handoff)) if text is not None}
    changes |= {} if exempt is None else {"exempt": inputs.skills(exempt)}
    changes |= {} if wip_limit is None else {"wip_limit": _wip_limit(wip_limit)}
    entry = {key: value for key, value in (entries.pop(at) | changes).items() if value or key not in changes}
    others = [other for other in home.columns if other != old]
    entries.insert(_position(home, others, before, after) if before or after else at, entry)
    did = f"rename the column {old.name} to {changes['name']}" if list(changes) == ["name"] else None
    return _save(tx, home, entries, did or f"{'edit' if changes else 'move'} the column {old.name}")


@action(Permission.ADMIN, "DELETE /boards/{board}/columns/{column}", PROPOSE)
def remove_column(
    tx: Transaction,
    column: str,
    board: BoardKey = None,
    move_to: Annotated[str | None, Doc("The column that takes its items.")] = None,
) -> BoardShape:
    """Remove a column."""
    home = tx.view.board(board)
    old, entries = home.column(column), _entries(tx, home)
    held = lists.page(tx.view, lists.within(home, old), Order.PLAN, 0)
    target = home.column(move_to) if move_to else None
    if held and target in (None, old):
        raise Refused(
            f"{old.name} holds {counted(len(held), 'item')}", hint="name the column that takes them with --move-to"
        )
    for item in held:
        tx.edit(item.path, {"status": target.id if target else None, "rank": None})
    for path, task in recurring_tasks.recurring(tx.view).items():
        if task.board == home.key and task.status and home.find(task.status) == old:
            if target in (None, old):
                raise Refused(f"{task.key} files into {old.name}", hint="name another column with --move-to")
            tx.edit(path, {"status": target.id if target else None})
    del entries[home.columns.index(old)]
    moved = f", move {counted(len(held), 'item')} to {target.name}" if held and target else ""
    return _save(tx, home, entries, f"remove the column {old.name}{moved}")


def checked_key(key: str) -> str:
    if not re.fullmatch(BOARD_KEY, key.upper()) or key.lower() in (paths.ORGANIZATION, "readme"):
        raise Invalid(f"“{key}” is not a board key", hint="use up to 10 letters and digits, starting with a letter")
    return key.upper()


def _wip_limit(given: int | str | None) -> Value:
    return Bare(limit) if (limit := parse_wip_limit(str(given or ""))) else None


def _entries(tx: Transaction, board: Board) -> list[dict[str, Value]]:
    return column_entries(tx.document(paths.board(board.key)))


def _position(board: Board, columns: Sequence[Column], before: str | None, after: str | None) -> int:
    neighbour = board.column(before or after or "")
    if neighbour not in columns:
        raise Invalid("a column cannot be placed beside itself")
    return columns.index(neighbour) + (not before)


def _refuse_taken(board: Board, name: str, but: Column | None = None) -> None:
    for other in board.columns:
        if other != but and column_key(name) == column_key(other.name):
            raise Refused(f"{board.key} has a column {other.name} already")


def _save(tx: Transaction, board: Board, entries: list[dict[str, Value]], did: str) -> BoardShape:
    """Changing which column is last must not close or reopen items unnoticed."""
    for column in board.columns:
        flips = (column == board.done) != (column.id == entries[-1]["id"])
        if flips and (held := tx.view.count(lists.within(board, column))):
            raise Refused(
                f"the last column means done, so this would {'reopen' if column == board.done else 'close'} "
                f"the {counted(held, 'item')} in {column.name}",
                hint="move those items first, or rename the last column instead",
            )
    tx.edit(paths.board(board.key), {"columns": entries})
    column_renames.keep_meanings(tx, board)
    column_renames.keep_statuses(tx, board)
    tx.say(board.key, did)
    tx.settle()
    return board_shape(tx.view, tx.view.board(board.key))
