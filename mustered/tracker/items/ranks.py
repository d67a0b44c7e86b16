"""An item's place in its column. Without a `rank` it sorts by its number, so most files never hold one."""

from mustered.files.yaml_values import Bare, Value
from mustered.model.boards import Column
from mustered.model.errors import Refused
from mustered.model.items import Item
from mustered.store.conditions import having
from mustered.store.index import lists
from mustered.store.transaction import Transaction

_DIGITS = 9


def moved_to(item: Item, column: Column) -> dict[str, Value]:
    """A rank means nothing in another column."""
    return {} if column.id == item.status else {"status": column.id, "rank": None}


def beside(tx: Transaction, item: Item, column: Column, neighbour: Item, *, below: bool) -> Bare:
    """The rank that puts an item next to another. The done column is shown newest first, so it runs backwards."""
    if (neighbour.board, neighbour.status) != (item.board, column.id) or neighbour.id == item.id:
        raise Refused(f"{neighbour.ref} is not another item in {column.name}", hint="look at the board again")
    others = [
        entry for entry in lists.positions(tx.view, having(board=item.board, status=column.id)) if entry[0] != item.path
    ]
    at = [path for path, _ in others].index(neighbour.path) + (below == neighbour.is_open)
    if at == 0:
        return _written(round(others[0][1]) - 1)
    low = others[at - 1][1]
    for end in range(at, len(others) + 1):
        # Where repeated halving has used up a gap, the items after it are spread out too.
        high = others[end][1] if end < len(others) else round(low) + end - at + 2
        if ranks := _between(low, high, end - at + 1):
            for (path, _), rank in zip(others[at:end], ranks[1:], strict=True):
                tx.edit(path, {"rank": _written(rank)})
            return _written(ranks[0])
    raise Refused(f"the ranks in {column.name} are too large to split", hint="delete their `rank` lines")


def _between(low: float, high: float, count: int) -> list[float] | None:
    """Evenly spaced ranks with as few digits as will do."""
    for digits in range(_DIGITS + 1):
        ranks = [round(low + (high - low) * n / (count + 1), digits) for n in range(1, count + 1)]
        if all(a < b for a, b in zip([low, *ranks], [*ranks, high], strict=True)):
            return ranks
    return None


def _written(rank: float) -> Bare:
    return Bare(f"{rank:.{_DIGITS}f}".rstrip("0").rstrip("."))
