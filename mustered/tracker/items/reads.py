"""Reading items. This module stays light: the CLI loads it for `list` and `show`."""

from collections.abc import Sequence
from typing import Annotated

from mustered.model.frozen import frozen
from mustered.model.items import ItemShape, State
from mustered.model.names import as_handle
from mustered.model.plans import Plan
from mustered.model.problems import Problem
from mustered.registry.action import Doc, action
from mustered.rules.permissions import Permission
from mustered.store.conditions import NOTHING, Condition, having
from mustered.store.index import lists
from mustered.store.index.lists import Order
from mustered.store.session import Session
from mustered.store.state import notices
from mustered.store.state.notices import Notice, NoticeKind
from mustered.tracker import shapes
from mustered.tracker.modes import AT
from mustered.tracker.shapes import PAGE, CommentShape, Cursor, Done, ItemDetail, Limit, Page


@frozen
class NoticeShape:
    id: int
    kind: NoticeKind
    text: str
    ref: str | None
    page: str | None
    """The path of the page that it is about, where that is not its item's."""
    created: str


@frozen
class Inbox(Page[ItemShape]):
    notices: Sequence[NoticeShape]
    """The newest 50, or as many as a larger `limit`."""
    notices_total: int
    plans: Sequence[Plan]
    """Those that wait for an approval."""


@action(Permission.READ, "GET /items", AT, tool=True)
def list_items(
    session: Session,
    board: str | None = None,
    status: str | None = None,
    assignee: Annotated[str | None, Doc("A handle, me, agents, people or unassigned.")] = None,
    label: Sequence[str] = (),
    milestone: Annotated[str | None, Doc("A milestone's name or title, or none.", in_tool="")] = None,
    parent: Annotated[str | None, Doc("Only the tasks of this issue.", tool=False)] = None,
    ready: Annotated[bool, Doc("Only what can be started now.")] = False,
    all: Annotated[bool, Doc("Done items too.")] = False,
    limit: Limit = PAGE,
    cursor: Cursor = None,
) -> Page[ItemShape]:
    """List open items, each issue followed by its tasks in dependency order."""
    view, offset = session.view, shapes.offset_of(cursor, limit)
    where = lists.in_column(view, status, board) if status else Condition() if all else lists.OPEN
    if board:
        where &= having(board=view.board(board).key)
    if assignee:
        where &= lists.assigned_to(view, assignee, session.actor if assignee == "me" else None)
    if milestone:
        where &= lists.in_milestone(view, milestone, board)
    if parent:
        where &= lists.under(view.item(parent))
    if ready:
        where &= having(state=State.READY)
    for name in label:
        where &= lists.labelled(name)
    items = lists.summaries(view, where, Order.PLAN, limit, offset)
    return shapes.page(view, items, view.count(where), offset)


@action(Permission.READ, "GET /items/{ref}", AT, tool=True)
def get_item(
    session: Session,
    ref: str,
    comments: Annotated[int, Doc("How many of the latest comments; 0 for all.", tool=False)] = PAGE,
) -> ItemDetail:
    """Get an item with its description, latest comments, links and plan."""
    shapes.offset_of(None, comments)
    return shapes.detail(session.view, session.view.item(ref), comments)


@action(Permission.READ, "GET /items/{ref}/comments", AT, tool=True)
def list_comments(session: Session, ref: str, limit: Limit = 20, cursor: Cursor = None) -> Page[CommentShape]:
    """List an item's comments, oldest first."""
    comments = session.view.comments(session.view.item(ref).id)
    return shapes.sliced(session.view, [shapes.comment_shape(comment) for comment in comments], limit, cursor)


@action(Permission.WORK, "GET /inbox", tool=True)
def get_inbox(
    session: Session,
    assignee: Annotated[str, Doc("Whose work: me, a handle, agents, people or unassigned.", tool=False)] = "me",
    limit: Limit = PAGE,
    cursor: Cursor = None,
) -> Inbox:
    """Your open items on every board, questions and urgent ones first, and your unread notices."""
    view, offset = session.view, shapes.offset_of(cursor, limit)
    where = lists.OPEN & lists.assigned_to(view, assignee, session.actor)
    items = lists.summaries(view, where, Order.INBOX, limit, offset)
    return Inbox(
        **vars(shapes.page(view, items, view.count(where), offset)),
        notices=shaped(session, notices.unread(session.state, session.actor, limit and max(limit, PAGE))),
        notices_total=notices.count(session.state, session.actor, read=False),
        plans=plans_for(session, assignee),
    )


def plans_for(session: Session, whose: str) -> list[Plan]:
    from mustered.tracker.plans import waiting_plans  # `list` and `show` do without the state.

    who = as_handle(whose)
    is_anyone = who in ("people", "anyone") and who not in session.view.members
    issues = waiting_plans.put_to(session, None if is_anyone else session.actor.handle if who == "me" else who)
    return [waiting_plans.plan_of(session, issue) for issue in issues]


def assigned(session: Session, whose: str, limit: int, *, questions: bool, but: Condition = NOTHING) -> Page[ItemShape]:
    """The inbox's questions, or its other items."""
    view, asking = session.view, having(type="question")
    where = lists.OPEN & lists.assigned_to(view, whose, session.actor) & (asking if questions else ~asking) & ~but
    return shapes.page(view, lists.summaries(view, where, Order.INBOX, limit), view.count(where))


def shaped(session: Session, told: Sequence[Notice]) -> list[NoticeShape]:
    def ref_of(notice: Notice) -> str | None:
        return next((item.ref for item in session.view.matching(notice.item_id or "")), None)

    return [NoticeShape(each.id, each.kind, each.text, ref_of(each), each.page, each.created) for each in told]


@action(Permission.WORK, "POST /inbox/read")
def read_notices(
    session: Session,
    up_to: Annotated[int | None, Doc("The id of the newest notice you saw.")] = None,
    only: Annotated[int | None, Doc("The id of the one notice to mark.")] = None,
) -> Done:
    """Mark your notices as read."""
    notices.mark_read(session.state, session.actor, up_to, only)
    return Done("Marked as read")


@action(Permission.READ, "GET /problems")
def list_problems(session: Session, limit: Limit = 0, cursor: Cursor = None) -> Page[Problem]:
    """List everything that is wrong in the workspace's files, each with its line and its fix."""
    return shapes.sliced(session.view, session.view.problems(), limit, cursor)
