"""An item as it was on a past day, and what is left of a deleted one."""

from flask import request

from mustered.model.changes import Topic, Verb
from mustered.model.errors import NotFound
from mustered.model.item_fields import page_facts
from mustered.model.names import is_link, link_ref, link_target
from mustered.server import index_progress
from mustered.server.pages.board import as_it_was
from mustered.server.pages.layout import Values
from mustered.store.index import timeline
from mustered.store.session import Session
from mustered.tracker import shapes
from mustered.tracker.items.timeline import Event, event


def instead_of_today(session: Session, ref: str) -> Values | None:
    """None where the item exists, and no past day is asked for."""
    at = request.args.get("at")
    try:
        today = session.view.item(ref)
    except NotFound:
        buried = [file.key for file in session.view.tombstones(link_target(ref))] if is_link(ref) else []
        if not (buried or at):
            raise
        if (indexed := index_progress.history(session)) is not None:
            return {"template": "preparing.html", "indexed": indexed}
        values = {"template": "past_item.html", "ref": link_ref(ref), "deletion": _deletion(session, buried)}
        return values | (_as_on(session, ref, at) if at else {"http_status": 404})
    if not at:
        return None
    return {"template": "past_item.html", "ref": today.ref, "today": today} | _as_on(session, str(today.name), at)


def _as_on(session: Session, ref: str, at: str) -> Values:
    with as_it_was(session, at) as then:
        try:
            item = then.item(ref)
        except NotFound:
            raise NotFound(f"{link_ref(ref)} did not exist at {at}") from None
        shown = shapes.detail(then, item, comments=0)
        return {"at": at, "item": shown, "facts": page_facts(vars(shown)), "board": then.boards.get(item.board)}


def _deletion(session: Session, item_ids: list[str]) -> Event | None:
    with timeline.current(session.workspace, session.view) as history:
        events = map(event, history.page(timeline.of_items(item_ids), shapes.PAGE))
        return next((each for each in events if (each.topic, each.verb) == (Topic.ITEM, Verb.DELETED)), None)
