"""The settings of workers."""

from mustered.server.pages.frame import Values, page
from mustered.store.session import Session
from mustered.workers.keys import list_workers


@page("settings/workers.html", "/settings/workers")
def workers(session: Session) -> Values:
    return {"crew": list_workers(session)}
