"""The search page."""

from flask import request

from mustered.actions import searching
from mustered.server.pages import lists
from mustered.server.pages.addresses import BAD_FILTER
from mustered.server.pages.frame import Values, page
from mustered.store.session import Session


@page("search.html", "/search")
def search(session: Session) -> Values:
    query = request.args.get("q", "").strip()
    try:
        found = searching.search(session, query, lists.shown("found"), unfinished=True) if query else None
    except BAD_FILTER as error:
        return {"mistake": error}
    return {"found": found, "runs": {}}
