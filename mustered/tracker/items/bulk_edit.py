"""Changing many items in one commit."""

from collections.abc import Sequence
from typing import Annotated

from mustered.model.changes import Actor
from mustered.model.errors import Invalid
from mustered.model.frozen import frozen
from mustered.registry.action import Doc, action
from mustered.rules.change_descriptions import item_changes
from mustered.rules.permissions import Permission
from mustered.rules.wakeups import MOST_ITEMS_A_COMMIT, wakeups
from mustered.store.transaction import Transaction
from mustered.tracker import inputs
from mustered.tracker.items import edits
from mustered.tracker.items.field_arguments import NONE_GIVEN, Given, spread
from mustered.tracker.modes import PROPOSE

_MOST_ITEMS = 500


@frozen
class BulkEdit:
    changed: Sequence[str]
    runs: int
    """How many runs this starts."""
    held: bool
    """They are so many that they wait for a person to release them."""


@action(Permission.WORK, "POST /bulk-edit", PROPOSE, command="bulk-edit REF...")
def update_items(
    tx: Transaction,
    refs: Sequence[str],
    status: str | None = None,
    assignee: str | None = None,
    plain: Annotated[Given, spread(without=["due"], undescribed=["priority"])] = NONE_GIVEN,
    add_labels: Annotated[Sequence[str], Doc("Labels to add.")] = (),
    remove_labels: Annotated[Sequence[str], Doc("Labels to remove.")] = (),
    dry_run: Annotated[bool, Doc("Only say what would happen.")] = False,
) -> BulkEdit:
    """Change several items at once, or none if one is refused."""
    if not 0 < len(refs := inputs.references(refs)) <= _MOST_ITEMS:
        raise Invalid(f"name from 1 to {_MOST_ITEMS} items")
    before = {item.path: item for item in map(tx.view.item, refs)}
    for item in before.values():
        edits.update_item(
            tx,
            str(item.name),
            status=status,
            assignee=assignee,
            plain=plain,
            add_labels=add_labels,
            remove_labels=remove_labels,
        )
    changes = [
        c for path, old in before.items() for c in item_changes(old, tx.item_at(path), tx.view.boards.get(old.board))
    ]
    actor = Actor(tx.actor.handle, is_agent=tx.actor.is_agent)
    woken = {(w.agent.id, w.item.id) for change in changes for w in wakeups(tx.view, actor, change)}
    if dry_run:
        tx.discard()
    return BulkEdit(
        list(dict.fromkeys(c.subject for c in changes)), len(woken), len({i for _, i in woken}) > MOST_ITEMS_A_COMMIT
    )
