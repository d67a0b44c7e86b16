"""The recurring tasks of every board."""

from mustered.automation import recurring_tasks
from mustered.server.pages.layout import Values, page
from mustered.store.session import Session
from mustered.store.state import slots


@page("recurring.html", "/recurring", reads=[recurring_tasks.list_recurring])
def recurring(session: Session) -> Values:
    return {"tasks": recurring_tasks.listed(session, None, slots.KEPT)}
