"""Whether a returning run should go on with its conversation, or start a new one. Costs are in uncached tokens."""

from datetime import timedelta

from mustered.model.frozen import frozen

CACHE_LIFE = timedelta(minutes=5)
"""How long a provider can be counted on to keep a prompt after its last use."""
CACHED_SHARE = 0.1
"""What a cached token costs."""
_TURNS = 6
"""Those of a returning run's own work. Each one sends the whole conversation again."""
_TURNS_TO_CATCH_UP = 2
_NEEDED_AGAIN = 0.5
"""The share of what a conversation has gathered that a fresh run would fetch for itself."""
_MOST_NEEDED_AGAIN = 20_000


@frozen
class Size:
    """In tokens, with the tools and a CLI's own instructions."""

    opening: int
    """Of a conversation's first request, which is about what a fresh run starts with."""
    latest: int
    """Of all of it, up to its last reply."""


def is_cheaper(size: Size, idle: timedelta, follow_up: int, *, is_cached: bool = True) -> bool:
    """`follow_up` is the length of the news, which a fresh run is told too. Some providers have no cache."""
    again = CACHED_SHARE if is_cached else 1
    at_first = again if idle < CACHE_LIFE else 1

    def cost(start: int, new: float) -> float:
        return start * at_first + new + (start + new) * again * _TURNS

    fetched = min(max(size.latest - size.opening, 0) * _NEEDED_AGAIN, _MOST_NEEDED_AGAIN)
    catching_up = (size.opening + follow_up + fetched / 2) * again * _TURNS_TO_CATCH_UP
    return cost(size.latest, follow_up) <= cost(size.opening, follow_up + fetched) + catching_up
