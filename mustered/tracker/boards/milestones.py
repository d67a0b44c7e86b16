"""Milestones, and how far along they are."""

from collections.abc import Iterable, Mapping
from datetime import date
from typing import Annotated
from zoneinfo import ZoneInfo

from mustered.files import layouts, paths
from mustered.files.document import Document
from mustered.files.items import titled
from mustered.files.paths import Kind
from mustered.files.yaml_values import Value
from mustered.model.boards import Board, Stage
from mustered.model.errors import Invalid, Refused
from mustered.model.frozen import frozen
from mustered.model.milestones import Milestone, find
from mustered.model.names import NOBODY, slugify
from mustered.registry.action import Doc, action
from mustered.rules.permissions import Permission
from mustered.store.conditions import having
from mustered.store.index import lists, recurring_tasks
from mustered.store.index.lists import Order
from mustered.store.session import Session
from mustered.store.transaction import Transaction
from mustered.tracker import clashes, inputs, shapes
from mustered.tracker.clashes import Edit, Was, WasTitle
from mustered.tracker.modes import AT, PROPOSE
from mustered.tracker.shapes import BoardKey, Done, Page

Name = Annotated[str, Doc("The milestone's name or title.")]
Due = Annotated[str | None, Doc('A date, as 2027-01-31 or friday, or "none".', metavar="DATE")]


@frozen
class MilestoneShape:
    board: str
    name: str
    title: str
    due: str | None
    description: str
    total: int
    """Its issues and tasks."""
    done: int
    complete: bool
    days_left: int | None
    """Until it is due, and negative after that. None once it is complete."""


def milestone_shape(session: Session, milestone: Milestone) -> MilestoneShape:
    view = session.view
    work = lists.planned_for(view, milestone) & ~having(type="question")
    total, done = view.count(work), view.count(work & having(stage=Stage.DONE))
    complete, today = 0 < total == done, session.now.astimezone(ZoneInfo(view.settings.timezone)).date()
    left = (date.fromisoformat(milestone.due) - today).days if milestone.due and not complete else None
    return MilestoneShape(**vars(milestone), total=total, done=done, complete=complete, days_left=left)


@action(Permission.READ, "GET /milestones", AT, command="milestone list")
def list_milestones(session: Session, board: str | None = None) -> Page[MilestoneShape]:
    """List the milestones with their progress: the next due first, and complete ones last."""
    keys = [session.view.board(board).key] if board else session.view.boards
    found = [milestone_shape(session, each) for key in keys for each in session.view.milestones.get(key, ())]
    return shapes.page(session.view, sorted(found, key=lambda each: (each.complete, each.due or "~", each.title)))


@action(Permission.READ, "GET /boards/{board}/milestones/{name}", AT)
def get_milestone(session: Session, name: Name, board: BoardKey = None) -> MilestoneShape:
    """Get a milestone with its progress."""
    return milestone_shape(session, session.view.milestone(board, name))


@action(Permission.PERSON, "POST /boards/{board}/milestones 201", PROPOSE, command="milestone add TITLE")
def create_milestone(
    tx: Transaction, title: str, board: BoardKey = None, due: Due = None, description: str = ""
) -> MilestoneShape:
    """Add a milestone. To put an item in it, edit the item's milestone."""
    home = tx.view.board(board)
    name = _add(tx, home, _free_title(tx, home.key, title), due, description)
    return milestone_shape(tx, tx.view.milestone(home.key, name))


@action(Permission.PERSON, "PATCH /boards/{board}/milestones/{name}", PROPOSE)
def update_milestone(
    tx: Transaction,
    name: Name,
    board: BoardKey = None,
    title: str | None = None,
    due: Due = None,
    description: str | None = None,
    was: Was = None,
    was_title: WasTitle = None,
) -> MilestoneShape:
    """Change a milestone's title, date or description. Its items stay in it."""
    old = tx.view.milestone(board, name)
    title, description = clashes.merged(
        old.title, title=Edit(title, was_title, old.title), description=Edit(description, was, old.description)
    )
    fields: dict[str, Value] = {} if due is None else {"due": inputs.due(tx, due)}
    if title is not None and title != old.title:
        fields["title"] = _free_title(tx, old.board, title, but=old)
        # An item that names it by its old title would otherwise lose it.
        _refile(tx, [path for path, written in _naming(tx, old).items() if written != old.name], old.name)
    tx.write({_path(tx, old): tx.revised(titled(tx.document(_path(tx, old))), fields, description)})
    tx.say(old.board, f"edit the milestone {old.title}")
    return milestone_shape(tx, tx.view.milestone(old.board, old.name))


@action(Permission.PERSON, "DELETE /boards/{board}/milestones/{name}", PROPOSE)
def remove_milestone(
    tx: Transaction,
    name: Name,
    board: BoardKey = None,
    move_to: Annotated[str | None, Doc("The milestone that takes its items.")] = None,
) -> Done:
    """Remove a milestone. Its items stay on the board."""
    old = tx.view.milestone(board, name)
    target = inputs.milestone(tx, old.board, move_to)
    if target == old.name:
        raise Invalid(f"{old.title} cannot take its own items", hint="name another milestone")
    _refile(tx, _naming(tx, old), target)
    tx.write({_path(tx, old): None})
    tx.say(old.board, f"remove the milestone {old.title}")
    return Done(f"Removed the milestone {old.title}")


def ensure(tx: Transaction, board: Board, title: str, due: str | None = None, description: str = "") -> str:
    """The name of the board's milestone with this title, which is added if there is none. One that exists stays."""
    title = inputs.title(title)
    found = _called(tx, board.key, title)
    return found.name if found else _add(tx, board, title, due, description)


def _called(tx: Transaction, key: str, title: str) -> Milestone | None:
    """Punctuation counts here, since `C++` and `C#` are two milestones."""
    found = find(tx.view.milestones.get(key, ()), title)
    return found if found and title.casefold() in (found.name, found.title.casefold()) else None


def _free_title(tx: Transaction, key: str, text: str, but: Milestone | None = None) -> str:
    title = inputs.title(text)
    if (other := _called(tx, key, title)) and other != but:
        raise Refused(f"{key} has a milestone {other.title} already")
    return title


def _add(tx: Transaction, board: Board, title: str, due: str | None, description: str) -> str:
    def is_free(name: str) -> bool:
        return name not in (*NOBODY, "readme") and not tx.view.files(Kind.MILESTONE, f"{board.key}/{name}")

    name = inputs.free_name(slugify(title, "milestone"), is_free)
    fields: Mapping[str, Value] = {"title": title, "due": inputs.due(tx, due)}
    tx.write({paths.milestone(board.key, name): tx.revised(Document.new(layouts.MILESTONE, {}), fields, description)})
    tx.say(board.key, f"add the milestone {title}")
    return name


def _path(tx: Transaction, milestone: Milestone) -> str:
    return tx.view.files(Kind.MILESTONE, f"{milestone.board}/{milestone.name}")[0].path


def _naming(tx: Transaction, milestone: Milestone) -> dict[str, str | None]:
    """How each item and recurring task that names it does so, by path."""
    items = lists.page(tx.view, lists.naming(tx.view, milestone), Order.PLAN, 0)
    return {item.path: item.milestone for item in items} | {
        path: task.milestone
        for path, task in recurring_tasks.recurring(tx.view).items()
        if task.milestone and find(tx.view.milestones.get(task.board, ()), task.milestone) == milestone
    }


def _refile(tx: Transaction, files: Iterable[str], name: str | None) -> None:
    tx.write({path: tx.revised(tx.document(path), {"milestone": name}) for path in files})
