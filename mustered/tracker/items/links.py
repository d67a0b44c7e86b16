"""Links between items. Each is stored once, on the item that waits, relates or duplicates."""

from collections.abc import Iterator, Sequence

from mustered.model.errors import Invalid, Refused
from mustered.model.items import Item, LinkKind
from mustered.model.names import link_ref
from mustered.registry.action import action
from mustered.rules.agent_review import check_answered
from mustered.rules.board_queries import linked
from mustered.rules.permissions import Permission
from mustered.rules.plan import cycle_through, describe_cycle
from mustered.store.transaction import Transaction
from mustered.tracker import inputs
from mustered.tracker.modes import PROPOSE
from mustered.tracker.shapes import ItemDetail, settled


@action(Permission.WORK, "POST /items/{ref}/links", PROPOSE, tool=True)
def link_items(
    tx: Transaction,
    ref: str,
    blocked_by: Sequence[str] = (),
    blocks: Sequence[str] = (),
    related: Sequence[str] = (),
    duplicate_of: str | None = None,
) -> ItemDetail:
    """Link an item to others. A blocked item wakes nobody until its blockers are done."""
    item = tx.view.item(ref)
    for kind, typed, reverse in _named(blocked_by, blocks, related, duplicate_of):
        other = tx.view.item(typed)
        source, target = (other, item) if reverse else (item, other)
        add_link(tx, tx.item_at(source.path), kind, target)
    return settled(tx, item)


@action(Permission.WORK, "DELETE /items/{ref}/links", PROPOSE, tool=True)
def unlink_items(
    tx: Transaction,
    ref: str,
    blocked_by: Sequence[str] = (),
    blocks: Sequence[str] = (),
    related: Sequence[str] = (),
    duplicate_of: str | None = None,
) -> ItemDetail:
    """Remove links."""
    item = tx.view.item(ref)
    for kind, typed, reverse in _named(blocked_by, blocks, related, duplicate_of):
        item = tx.item_at(item.path)
        dangling = [
            link for link in item.links(kind) if not tx.view.resolve(link) and link_ref(link) == link_ref(typed)
        ]
        if dangling and not reverse:
            _keep(tx, item, kind, [link for link in item.links(kind) if link not in dangling], link_ref(typed))
            continue
        other = tx.view.item(typed)
        forward = not reverse and remove_link(tx, item, kind, other)
        backward = (reverse or kind is LinkKind.RELATED) and remove_link(tx, other, kind, item)
        if not (forward or backward):
            raise Refused(f"{item.ref} has no such link with {other.ref}", hint=f"mustered show {item.ref}")
    return settled(tx, item)


def add_link(tx: Transaction, source: Item, kind: LinkKind, target: Item) -> None:
    if source.id == target.id:
        raise Refused(f"{source.ref} cannot be linked to itself")
    mutual = _links_to(tx, target, kind, source)
    if _links_to(tx, source, kind, target) or (mutual and kind is LinkKind.RELATED):
        return
    if mutual and kind is LinkKind.DUPLICATE_OF:
        raise Refused(f"{target.ref} is already marked as a duplicate of {source.ref}")
    value = [*source.links(kind), str(target.name)] if kind.is_list else str(target.name)
    edited = tx.edit_item(source, {kind.value: value})
    if kind is LinkKind.BLOCKED_BY:
        refuse_cycle(tx, edited)
    tx.say(source.ref, f"{'related to' if kind is LinkKind.RELATED else kind.replace('_', ' ')} {target.ref}")


def remove_link(tx: Transaction, source: Item, kind: LinkKind, target: Item) -> bool:
    kept = [link for link in source.links(kind) if (other := tx.view.resolve(link)) is None or other.id != target.id]
    if len(kept) == len(source.links(kind)):
        return False
    if kind is LinkKind.BLOCKED_BY:
        check_answered(tx.view, tx.actor, [target])
    _keep(tx, source, kind, kept, target.ref)
    return True


def refuse_cycle(tx: Transaction, item: Item) -> None:
    if cycle := cycle_through(tx.view, item):
        raise Refused(
            f"that would make a cycle: {describe_cycle(cycle)}",
            hint="each of these would wait on the next, and an issue waits on its tasks",
        )


def _keep(tx: Transaction, source: Item, kind: LinkKind, kept: list[str], dropped: str) -> None:
    tx.edit_item(source, {kind.value: kept if kind.is_list else None})
    tx.say(source.ref, f"unlink {dropped}")


def _links_to(tx: Transaction, source: Item, kind: LinkKind, target: Item) -> bool:
    return target.id in (other.id for other in linked(tx.view, source, kind))


def _named(
    blocked_by: Sequence[str], blocks: Sequence[str], related: Sequence[str], duplicate_of: str | None
) -> Iterator[tuple[LinkKind, str, bool]]:
    """Each link's kind, its other end as typed, and whether that end stores it."""
    if not (blocked_by or blocks or related or duplicate_of):
        raise Invalid("no link was named", hint="give blocked_by, blocks, related or duplicate_of")
    for kind, refs, reverse in (
        (LinkKind.BLOCKED_BY, blocked_by, False),
        (LinkKind.BLOCKED_BY, blocks, True),
        (LinkKind.RELATED, related, False),
        (LinkKind.DUPLICATE_OF, [duplicate_of or ""], False),
    ):
        yield from ((kind, typed, reverse) for typed in inputs.references(refs))
