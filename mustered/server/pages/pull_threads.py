"""Where a pull request's page shows each thread, with the reader's drafts."""

from collections.abc import Sequence

from mustered.code.diffs.changes import Change
from mustered.code.reviews import threads
from mustered.code.reviews.threads import Discussion
from mustered.model.code import Pull
from mustered.model.frozen import frozen
from mustered.model.reviews import Draft, Placed, Side, Thread
from mustered.store.session import Session


@frozen
class Card:
    """A thread, or a draft that would start one."""

    placed: Placed
    thread: Thread | None
    drafts: Sequence[Draft]
    side: Side
    line: int | None
    """The one of this diff under which it stands. Without one it stands above its file, and quotes its code."""

    @property
    def state(self) -> str:
        return "draft" if not self.thread else "resolved" if self.thread.is_resolved and not self.drafts else "open"

    @property
    def first_words(self) -> str:
        said = self.thread.comments if self.thread else self.drafts
        return said[0].text if said else ""


def cards(session: Session, pull: Pull, discussion: Discussion, change: Change) -> list[Card]:
    """In the page's order."""
    # Among the changes since a commit, a thread whose lines were changed stands with them and their fix.
    has_lines_of_then = change.old == change.since and any(each.is_outdated for each in discussion.threads)
    then = {each.id: each for each in threads.placed(session, pull, change.since)} if has_lines_of_then else {}
    order = {file.path: n for n, file in enumerate(change.files)}
    drafts: dict[str, list[Draft]] = {}
    for draft in discussion.drafts:
        drafts.setdefault(draft.thread or draft.id, []).append(draft)

    def card(placed: Placed, thread: Thread | None, own: Sequence[Draft]) -> Card:
        if placed.path in order and not (change.since and placed.side is Side.OLD):
            if not placed.is_outdated:
                return Card(placed, thread, own, placed.side, placed.line)
            if (was := then.get(placed.id)) and not was.is_outdated and was.path == placed.path:
                return Card(placed, thread, own, Side.OLD, was.line)
        return Card(placed, thread, own, placed.side, None)

    found = [card(thread, thread, drafts.pop(thread.id, ())) for thread in discussion.threads]
    found += [card(own[0], None, own) for own in drafts.values()]
    return sorted(found, key=lambda each: (order.get(each.placed.path, len(order)), each.placed.path, each.line or 0))
