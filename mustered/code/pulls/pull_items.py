"""The items that a pull request is for."""

from mustered.model.code import Pull
from mustered.model.items import Item
from mustered.store.session import Session
from mustered.store.state import repositories


def of(session: Session, pull: Pull) -> list[Item]:
    """Those that are still on the board."""
    return [item for item_id in repositories.items_of(session.state, pull) for item in session.view.matching(item_id)]
