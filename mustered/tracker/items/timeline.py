"""The timeline."""

from typing import Annotated

from mustered.model.changes import Entry, Topic, Verb
from mustered.model.errors import NotFound
from mustered.model.frozen import frozen
from mustered.model.members import SYSTEM
from mustered.model.names import as_handle, link_target
from mustered.registry.action import Doc, action
from mustered.rules.board_queries import children
from mustered.rules.change_descriptions import shorten
from mustered.rules.permissions import Permission
from mustered.store.conditions import Condition, having
from mustered.store.index import timeline
from mustered.store.index.snapshot import Snapshot
from mustered.store.session import Session
from mustered.tracker import shapes
from mustered.tracker.modes import AT
from mustered.tracker.shapes import PAGE, Cursor, Limit, Page

_VALUE_CHARS = 300


@frozen
class Described:
    """One change, in the board's own words."""

    topic: Topic
    verb: Verb
    subject: str
    title: str | None
    field: str | None
    old: str | None
    new: str | None
    text: str


@frozen
class Event(Described):
    commit: str
    time: str
    actor: str
    by_agent: bool
    run: str | None
    merged_by: str | None


@action(Permission.READ, "GET /timeline", AT, tool=True)
def project_timeline(
    session: Session,
    ref: Annotated[str | None, Doc("Only this item and its tasks.")] = None,
    board: str | None = None,
    by: Annotated[str | None, Doc("people, agents or a handle.")] = None,
    limit: Limit = PAGE,
    cursor: Cursor = None,
) -> Page[Event]:
    """Who changed what, from what to what, newest first."""
    offset, where = shapes.offset_of(cursor, limit), matching(session, ref, board, by)
    with timeline.current(session.workspace, session.view) as history:
        events = [event(entry) for entry in history.page(where, limit, offset)]
        return shapes.page(session.view, events, history.count(where), offset)


def matching(session: Session, ref: str | None, board: str | None, by: str | None) -> Condition:
    where = _of_item(session.view, ref) if ref else Condition()
    if board:
        where &= having(board=session.view.board(board).key)
    return where & _by(session, as_handle(by)) if by else where


def event(entry: Entry, index: int = 0) -> Event:
    change = entry.changes[index]
    return Event(
        commit=entry.commit,
        time=entry.time,
        actor=entry.actor.name,
        by_agent=entry.actor.is_agent,
        topic=change.topic,
        verb=change.verb,
        subject=change.subject,
        title=change.title,
        field=change.field,
        old=_cut(change.old),
        new=_cut(change.new),
        text=change.text,
        run=change.old if change.topic is Topic.RUN else entry.run,
        merged_by=entry.merged_by,
    )


def _cut(value: str | None) -> str | None:
    return shorten(value, _VALUE_CHARS) if value and len(value) > _VALUE_CHARS else value


def _of_item(view: Snapshot, ref: str) -> Condition:
    try:
        item = view.item(ref)
    except NotFound:
        deleted = [file.key for file in view.tombstones(link_target(ref))]
        if not deleted:
            raise
        return timeline.of_items(deleted, tasks_of=tuple(deleted))
    return timeline.of_items([item.id, *(child.id for child in children(view, item))], tasks_of=(item.id,))


def _by(session: Session, who: str) -> Condition:
    view = session.view
    if who == "agents":
        return timeline.BY_AGENTS
    if who == "people":
        return timeline.BY_PEOPLE
    if who == SYSTEM.handle or who in view.departed:
        return having(actor=who)
    return timeline.by_member(session.actor if who == "me" else view.member(who))
