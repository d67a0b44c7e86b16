"""The server's answers to `repeatable` actions, kept for each caller until the board changes."""

from collections.abc import Hashable
from functools import lru_cache

from mustered.actions.registry import PROBLEMS_SHOWN, Call, Json, to_json
from mustered.store.session import Session

_MOST_ITEMS = 100
_LONGEST_QUESTION = 2000


class _Memory:
    was_asked = False
    page: Json = None
    """Kept from the second asking on. Most questions come once, and holding all their answers slows every read."""


def answer(call: Call, session: Session) -> Json:
    asked = repr(call.arguments)
    # The daemon can find a problem without making a commit.
    board = call.workspace.git_dir, session.view.head, *session.view.problems(limit=PROBLEMS_SHOWN)
    memory = _memory_of((board, call.caller, call.action.name, asked)) if len(asked) < _LONGEST_QUESTION else _Memory()
    page = memory.page or to_json(call.action.function(session, **call.arguments))
    if memory.was_asked and len(page["items"]) <= _MOST_ITEMS:
        memory.page = page
    memory.was_asked = True
    return page


@lru_cache(maxsize=64)
def _memory_of(_key: Hashable) -> _Memory:
    return _Memory()
