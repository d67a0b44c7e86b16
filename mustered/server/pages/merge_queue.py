"""What waits to land, on every board that has a repository."""

from mustered.code.merge_queue import merges
from mustered.server.pages.layout import Values, page
from mustered.store.session import Session


@page("merge_queue.html", "/merge-queue", reads=[merges.get_merge_queue])
def merge_queue(session: Session) -> Values:
    return {"queues": merges.get_merge_queue(session).items}
