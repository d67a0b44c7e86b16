"""What a write returns."""

from mustered.model.items import Item
from mustered.store.transaction import Transaction
from mustered.tracker import shapes


def settled(tx: Transaction, item: Item) -> shapes.ItemDetail:
    """The item as it will be committed, after the rules."""
    tx.settle()
    return shapes.detail(tx.view, tx.item_at(item.path))
