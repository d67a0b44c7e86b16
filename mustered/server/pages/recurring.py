"""The recurring tasks of every board."""

from mustered.automation import recurring, slots
from mustered.server.pages.frame import Values, page
from mustered.store.session import Session


@page("recurring.html", "/recurring")
def recurring_tasks(session: Session) -> Values:
    return {"tasks": recurring.listed(session, None, slots.KEPT)}
