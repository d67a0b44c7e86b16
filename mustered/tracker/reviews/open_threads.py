"""The threads in which a person waits for an answer, and the rule that no agent hands work on over one."""

from collections.abc import Collection, Sequence

from mustered.model.code import Pull
from mustered.model.errors import Refused
from mustered.model.forges import PullState
from mustered.model.items import Item
from mustered.model.members import is_stranger
from mustered.model.names import one_line
from mustered.model.reviews import Thread
from mustered.model.words import counted
from mustered.rules.change_descriptions import shorten
from mustered.store.session import Session
from mustered.store.state import repositories
from mustered.tracker.reviews import remarks

_MOST_QUOTED = 30


def pull_of(session: Session, item: Item) -> Pull | None:
    """The one with the item's unmerged work. It may be closed, since its threads go on in the next."""
    own = [pull for pull in repositories.pulls_of(session.state, item.id) if not (pull.is_release or pull.reverts)]
    pull = min(own, key=lambda pull: not pull.is_open, default=None)
    return pull if pull and pull.state is not PullState.MERGED else None


def unanswered(session: Session, item: Item) -> list[Thread]:
    pull = pull_of(session, item)
    return remarks.unanswered(session, pull) if pull else []


def check_answered(session: Session, item: Item, replied: Collection[str | None] = ()) -> None:
    """Models drop some comments. `replied` holds the ids of the threads that are answered along with the hand-off."""
    if left := [thread for thread in unanswered(session, item) if thread.id not in replied]:
        hint = 'deal with each, and call finish_task with `replies` for all: [{"thread": "ID", "text": "…"}]'
        raise Refused(f"{item.ref} cannot be handed on while {in_words(left)}", hint)


def in_words(threads: Sequence[Thread]) -> str:
    """As “a person waits for an answer in 2 threads: …”."""

    def told(thread: Thread) -> str:
        last = [each for each in thread.comments if not (each.is_agent or is_stranger(each.author))][-1]
        return f"{thread.id} ({one_line(thread.where)}, {last.author}: “{shorten(last.text, 120)}”)"

    named = [*map(told, threads[:_MOST_QUOTED]), *(thread.id for thread in threads[_MOST_QUOTED:])]
    return f"a person waits for an answer in {counted(len(threads), 'thread')}: {'; '.join(named)}"
