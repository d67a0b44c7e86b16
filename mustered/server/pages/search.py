"""The search page."""

from flask import request

from mustered.server.pages import long_lists
from mustered.server.pages.layout import Values, page
from mustered.server.pages.urls import BAD_FILTER
from mustered.store.session import Session
from mustered.tracker.items import item_search


@page("search.html", "/search", reads=[item_search.search])
def search(session: Session) -> Values:
    query = request.args.get("q", "").strip()
    try:
        found = item_search.search(session, query, long_lists.shown("found"), unfinished=True) if query else None
    except BAD_FILTER as error:
        return {"mistake": error}
    return {"found": found, "runs": {}}
