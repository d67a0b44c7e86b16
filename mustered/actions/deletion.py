"""Deleting items, and bringing them back."""

from collections.abc import Sequence
from dataclasses import dataclass

from mustered.actions import links
from mustered.actions.registry import PROPOSE, action
from mustered.files import paths
from mustered.files.paths import Kind
from mustered.model.items import Item, LinkKind
from mustered.rules.permissions import Permission, check_delete
from mustered.rules.view import children
from mustered.store.snapshot import File
from mustered.store.transaction import Transaction


@dataclass(frozen=True)
class Deleted:
    deleted: Sequence[str]


@action(Permission.PERSON, "DELETE /items/{ref}", PROPOSE)
def delete_item(tx: Transaction, ref: str) -> Deleted:
    """Delete an item with its tasks and comments, and free what it blocked. For admins and whoever filed it."""
    item = tx.view.item(ref)
    check_delete(tx.actor, item)
    doomed = [item, *children(tx.view, item)]
    for each in doomed:
        tx.say(each.ref, f"delete “{each.title}”")
    for each in doomed:
        _unlink_from_others(tx, each, spare={other.id for other in doomed})
    for each in doomed:
        tx.write(dict.fromkeys(belongings(tx, each.id)))
        tx.bury(each.path)
    return Deleted([each.ref for each in doomed])


def belongings(tx: Transaction, item_id: str) -> list[str]:
    """The paths of an item's comments and attachments."""
    files = (
        file for kind in (Kind.ATTACHMENT, Kind.COMMENT, Kind.LOOSE_COMMENT) for file in tx.view.files(kind, item_id)
    )
    return [comment.path for comment in tx.view.comments(item_id)] + [file.path for file in files]


def restore(tx: Transaction, tombstone: File) -> str:
    """Bring a deleted item back with the comments that went with it. Returns its path."""
    *_, (deletion, _) = tx.objects.versions(tx.base, tombstone.path)
    path = tombstone.path.removesuffix(paths.DELETED) + ".md"
    for parent in tx.objects.parents(deletion)[:1]:
        for delta in tx.objects.diff(parent, deletion):
            place = paths.classify(delta.path)
            gone = delta.old and not delta.new and tx.read(delta.path) is None
            if gone and place and place.key == tombstone.key and place.kind is not Kind.ITEM:
                tx.copy(parent, delta.path)
    tx.rename(tombstone.path, path)
    return path


def _unlink_from_others(tx: Transaction, item: Item, spare: set[str]) -> None:
    for kind in (LinkKind.BLOCKED_BY, LinkKind.RELATED, LinkKind.DUPLICATE_OF):
        for other in tx.view.linking(item, kind):
            if other.id not in spare and not other.broken:
                links.remove_link(tx, other, kind, item)
