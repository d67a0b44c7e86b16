"""The rights that the board's files alone cannot settle, since they turn on its history or on the server's state."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from mustered.model.changes import Change, Topic, Verb
from mustered.model.errors import Forbidden
from mustered.model.items import Item
from mustered.rules import commit_rights
from mustered.rules.board_queries import parent_of
from mustered.rules.permissions import Permission, allows, require
from mustered.store.git.file_history import Arrivals
from mustered.store.git.objects import Objects
from mustered.store.session import Session
from mustered.store.state.records import OPERATORS, PAUSES

if TYPE_CHECKING:
    from mustered.store.git.history import History


def objection(session: Session, change: Change, *, is_undo: bool = False) -> str | None:
    """Why the caller could not have made this change by an action. The session shows the board before it."""
    view = session.view
    if reason := commit_rights.objection(view, session.actor, change):
        return reason
    item = next(iter(view.matching(change.item_id or "")), None)
    try:
        if change.topic is Topic.SETTINGS and change.field == "leader":
            session.require_operator("move the lead")
        elif item and change.field == "status" and item.is_open:
            board = view.boards.get(item.board)
            if board and change.new == board.done.id:
                check_lift(session, item)
        elif item and change.verb is Verb.DELETED and change.field is None:
            check_filer(session, [item])
        elif change.verb is Verb.CREATED and view.was_deleted(change.item_id or "") and not is_undo:
            require(session.actor, Permission.ADMIN, "restore a deleted item")
    except Forbidden as error:
        return error.message
    return None


def check_lift(session: Session, item: Item) -> None:
    """Closing the task that a pause waits for resumes agents, whoever holds the task."""
    me, db = session.actor, session.state
    if allows(me, Permission.ADMIN) or (not me.is_agent and OPERATORS.get(db, me.id)):
        return
    if any(pause.item_id == item.id for pause in PAUSES.all(db).values()):
        raise Forbidden(
            f"closing {item.ref} resumes agents, which only operators, admins and owners can do",
            hint="say in a comment that it is done",
        )


def check_filer(session: Session, doomed: Sequence[Item]) -> None:
    """A member deletes what they filed, and what was filed under that. Anyone can edit `parent`, so history decides."""
    if allows(session.actor, Permission.ADMIN):
        return
    from mustered.store.git.history import History  # Other commands that write do without it.

    history = History(Objects(session.workspace.git_dir))
    arrivals = Arrivals(history.objects, session.view.head)

    def is_theirs(item: Item) -> bool:
        return item.created_by == session.actor.handle and is_same_member(session, history, arrivals.of(item.path))

    for item in (item for item in doomed if not is_theirs(item)):
        issue = parent_of(session.view, item)
        if not (issue and is_theirs(issue)):
            raise Forbidden(f"only admins and owners can delete {item.ref}, which someone else filed", hint="ask one")
        first = history.differences.content(arrivals.of(item.path), item.path)
        if not (first and first.item.parent and session.view.resolve(first.item.parent) == issue):
            raise Forbidden(
                f"{item.ref} would be deleted too, and someone else filed it outside {issue.ref}",
                hint=f"first run: mustered edit {item.ref} --parent none",
            )


def is_same_member(session: Session, history: "History", commit: str) -> bool:
    """Whether the caller's handle was theirs at that commit, and not an earlier member's."""
    me = session.actor
    return all(member.id in ("", me.id) for member in history.team(commit) if member.handle == me.handle)
