"""Search."""

from dataclasses import dataclass
from typing import Annotated

from mustered.actions import shapes
from mustered.actions.registry import AT, Doc, action
from mustered.actions.shapes import Cursor, ItemShape, Limit, Page
from mustered.rules.permissions import Permission
from mustered.store import search as fulltext
from mustered.store.session import Session


@dataclass(frozen=True)
class Found(ItemShape):
    excerpt: str


@action(Permission.READ, "GET /search", AT, tool=True)
def search(
    session: Session,
    query: Annotated[str, Doc('Words, "a phrase", prefix*, OR, NOT, title:x, label:x, is:open.')],
    limit: Limit = 20,
    cursor: Cursor = None,
) -> Page[Found]:
    """Search titles, descriptions and comments, best match first."""
    view, offset = session.view, shapes.offset_of(cursor, limit)
    hits, total = fulltext.search(view, query, session.me, limit, offset)
    found = [Found(**vars(shapes.summary(view, hit.item)), excerpt=hit.excerpt) for hit in hits]
    return shapes.page(view, found, total, offset)
