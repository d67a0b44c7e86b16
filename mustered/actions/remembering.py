"""The server's answers to `repeatable` actions, kept for each caller until the board changes."""

from collections.abc import Hashable
from functools import lru_cache

from mustered.actions.registry import PROBLEMS_SHOWN, Call, Json, to_json
from mustered.store.session import Session

_MOST_ITEMS = 100
_LONGEST_QUESTION = 2000


def answer(call: Call, session: Session) -> Json:
    asked = repr(call.arguments)
    # The daemon can find a problem without making a commit.
    board = call.workspace.git_dir, session.view.head, *session.view.problems(limit=PROBLEMS_SHOWN)
    kept = _place_for((board, call.caller, call.action.name, asked)) if len(asked) < _LONGEST_QUESTION else []
    if kept:
        return kept[0]
    page = to_json(call.action.function(session, **call.arguments))
    if len(page["items"]) <= _MOST_ITEMS:
        kept.append(page)
    return page


@lru_cache(maxsize=64)
def _place_for(_key: Hashable) -> list[Json]:
    return []
