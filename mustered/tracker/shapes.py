"""What actions return. These are the JSON shapes of the CLI, REST and MCP."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Any, Generic, TypeVar

from mustered.files.paths import Kind
from mustered.model import ranges
from mustered.model.boards import Board, Column
from mustered.model.errors import Invalid
from mustered.model.frozen import frozen
from mustered.model.items import Comment, Item, ItemShape, ItemType, LinkKind, State
from mustered.model.problems import Problem
from mustered.model.words import counted
from mustered.registry.action import PROBLEMS_SHOWN, Doc
from mustered.rules import choice_lists
from mustered.rules.board_queries import children, column_of
from mustered.rules.choice_lists import Choice
from mustered.rules.plan import in_dependency_order
from mustered.store.index import lists, proofs
from mustered.store.index.snapshot import Snapshot
from mustered.store.index.summaries import references, summary

if TYPE_CHECKING:
    from mustered.store.transaction import Transaction

T = TypeVar("T")
Limit = Annotated[int, Doc("How many to return; 0 for all.", in_tool="")]
Cursor = Annotated[str | None, Doc("The `next` of the previous page.", in_tool="`next`")]
BoardKey = Annotated[str | None, Doc("The board's key; not needed where there is one board.", in_tool="")]

PAGE = 50


@frozen
class Page(Generic[T]):
    items: Sequence[T]
    total: int
    next: str | None
    problems: Sequence[Problem]


@frozen
class CommentShape:
    id: str
    author: str
    created: str
    body: str


@frozen
class PlanStep:
    ref: str
    title: str
    type: ItemType
    status: str
    state: State
    assignee: str | None
    skill: str | None
    needs: str | None
    hold: str | None
    waiting_on: Sequence[str]
    created_by: str | None
    proof: str | None
    """Its latest landing, in a line."""


@frozen
class ItemDetail(ItemShape):
    description: str
    comments: Sequence[CommentShape]
    attachments: Sequence[str]
    """Their paths."""
    plan: Sequence[PlanStep]
    plan_first: bool
    """Its own flag. Its board may have one too."""
    choices: Sequence[Choice]
    """The answers that a question offers."""
    proofs: Sequence[str]
    """A line for each of its own landings, oldest first."""
    blocks: Sequence[str]
    related: Sequence[str]
    duplicate_of: str | None
    duplicates: Sequence[str]
    formerly: Sequence[str]
    version: str
    warning: str | None
    """Set while its column is over its WIP limit."""
    problems: Sequence[Problem]


@frozen
class Done:
    message: str


def offset_of(cursor: str | None, limit: int) -> int:
    if not ranges.ARGUMENTS["limit"].holds(limit):  # A page calls an action's function itself.
        raise ranges.ARGUMENTS["limit"].refusal(limit)
    if cursor and not (cursor.isascii() and cursor.isdigit() and len(cursor) < 10):
        raise Invalid(f"“{cursor}” is not a cursor", hint="pass the `next` of the previous page")
    return int(cursor or 0)


def page(view: Snapshot, items: Sequence[T], total: int | None = None, offset: int = 0) -> Page[T]:
    """Every list carries the workspace's problems, so that no door can hide a file."""
    total, end = len(items) if total is None else total, offset + len(items)
    return Page(items, total, str(end) if items and end < total else None, view.problems(limit=PROBLEMS_SHOWN))


def sliced(view: Snapshot, everything: Sequence[T], limit: int, cursor: str | None) -> Page[T]:
    offset = offset_of(cursor, limit)
    return page(view, everything[offset : offset + limit if limit else None], len(everything), offset)


def detail(view: Snapshot, item: Item, comments: int = PAGE) -> ItemDetail:
    """With the latest `comments` comments, or all for 0."""

    def linking(kind: LinkKind) -> list[str]:
        return [other.ref for other in view.linking(item, kind)]

    tasks = in_dependency_order(view, children(view, item))
    landed = proofs.summaries(view, (each.id for each in (item, *tasks)))
    latest = {item_id: lines[-1] for item_id, lines in landed.items()}
    steps: list[dict[str, Any]] = [{**vars(summary(view, task)), "proof": latest.get(task.id)} for task in tasks]
    return ItemDetail(
        **vars(summary(view, item)),
        description=item.description,
        comments=[comment_shape(comment) for comment in view.comments(item.id)[-comments:]],
        attachments=attachments_of(view, item),
        plan=[PlanStep(**{key: step[key] for key in PlanStep.__dataclass_fields__}) for step in steps],
        plan_first=item.plan_first,
        choices=choice_lists.split(item.description)[1] if item.type is ItemType.QUESTION else [],
        proofs=landed.get(item.id, []),
        blocks=linking(LinkKind.BLOCKED_BY),
        related=list(dict.fromkeys([*references(view, item, LinkKind.RELATED), *linking(LinkKind.RELATED)])),
        duplicate_of=next(iter(references(view, item, LinkKind.DUPLICATE_OF)), None),
        duplicates=linking(LinkKind.DUPLICATE_OF),
        formerly=item.formerly,
        version=item.version,
        warning=_warning(view, item),
        problems=view.problems(path=item.path),
    )


def attachments_of(view: Snapshot, item: Item) -> list[str]:
    return [file.path for file in view.files(Kind.ATTACHMENT, item.id)]


def over_limit(view: Snapshot, board: Board, column: Column) -> str | None:
    if column.wip_limit and (held := view.count(lists.within(board, column))) > column.wip_limit:
        return f"{column.name} holds {counted(held, 'item')}, over its WIP limit of {column.wip_limit}"
    return None


def _warning(view: Snapshot, item: Item) -> str | None:
    column = column_of(view, item)
    return over_limit(view, view.boards[item.board], column) if column else None


def comment_shape(comment: Comment) -> CommentShape:
    return CommentShape(comment.id, comment.author, comment.created, comment.body)


def settled(tx: "Transaction", item: Item) -> ItemDetail:
    """What a write returns: the item as it will be committed, after the rules."""
    tx.settle()
    return detail(tx.view, tx.item_at(item.path))
