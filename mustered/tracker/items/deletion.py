"""Deleting items, and bringing them back."""

from collections.abc import Sequence

from mustered.files import paths
from mustered.files.paths import Kind
from mustered.model.frozen import frozen
from mustered.model.items import Item, LinkKind
from mustered.model.names import link_id
from mustered.model.problems import Fault
from mustered.registry.action import action
from mustered.rules.board_queries import children
from mustered.rules.permissions import Permission, check_delete
from mustered.store.git.board_changes import Differences
from mustered.store.index.snapshot import File
from mustered.store.transaction import Transaction
from mustered.tracker import authority
from mustered.tracker.items import links
from mustered.tracker.modes import PROPOSE


@frozen
class Deleted:
    deleted: Sequence[str]


@action(Permission.PERSON, "DELETE /items/{ref}", PROPOSE)
def delete_item(tx: Transaction, ref: str) -> Deleted:
    """Delete an item with its tasks and comments, and free what it blocked. For admins and whoever filed it."""
    item = tx.view.item(ref)
    check_delete(tx.actor, item)
    doomed = [item, *children(tx.view, item)]
    authority.check_filer(tx, doomed)
    for each in doomed:
        tx.say(each.ref, f"delete “{each.title}”")
    for each in doomed:
        _unlink_from_others(tx, each, spare={other.id for other in doomed})
    for each in doomed:
        tx.write(dict.fromkeys(belongings(tx, each.id)))
        tx.bury(each.path)
    return Deleted([each.ref for each in doomed])


def belongings(tx: Transaction, item_id: str) -> list[str]:
    """The paths of an item's comments, attachments and reviews."""
    kinds = (Kind.ATTACHMENT, Kind.COMMENT, Kind.LOOSE_COMMENT, Kind.REVIEW, Kind.LOOSE_REVIEW)
    files = (file for kind in kinds for file in tx.view.files(kind, item_id))
    return [comment.path for comment in tx.view.comments(item_id)] + [file.path for file in files]


def left_behind(tx: Transaction) -> list[str]:
    """The reviews of items that were deleted by a release which does not know of reviews, such as 0.1.0."""
    found = []
    for path in (problem.path for problem in tx.view.problems(code=Fault.ORPHAN_COMMENT)):
        place = paths.classify(path)
        tombstones = tx.view.tombstones(place.key) if place and place.kind is Kind.REVIEW else []
        deletions = (made for tombstone in tombstones for made in tx.objects.creations(tx.base, tombstone.path))
        if path not in tx.avoid and any(tx.objects.blob(deletion, path) for deletion in deletions):
            found.append(path)
    return found


def restore(tx: Transaction, tombstone: File) -> tuple[str, set[str]]:
    """Bring a deleted item back with its comments and the links to it. Returns its path, and what went with it."""
    path, along = tombstone.path.removesuffix(paths.DELETED) + ".md", set()
    tx.rename(tombstone.path, path)
    deletions = tx.objects.creations(tx.base, tombstone.path)
    for parent, deletion in [(parent, made) for made in deletions for parent in tx.objects.parents(made)[:1]]:
        for delta in tx.objects.diff(parent, deletion):
            place = paths.classify(delta.path)
            if not (place and delta.old):
                continue
            if (
                place.kind is Kind.ITEM
                and place.key != tombstone.key
                and (was := Differences(tx.objects).content(parent, delta.path))
            ):
                along |= {place.key} if not delta.new and link_id(was.item.parent or "") == tombstone.key else set()
                _link_again(tx, was.item, tombstone.key)
            elif place.key == tombstone.key and place.kind is not Kind.ITEM and tx.read(delta.path) is None:
                tx.copy(parent, delta.path)
    return path, along


def _link_again(tx: Transaction, was: Item, restored_id: str) -> None:
    for now in (item for item in tx.view.matching(was.id) if tx.can_edit(item.path)):
        for kind in LinkKind:
            lost = [link for link in was.links(kind) if link_id(link) == restored_id and link not in now.links(kind)]
            if lost and (kind.is_list or not now.links(kind)):
                demoted = {"type": was.type} if kind is LinkKind.PARENT else {}
                tx.edit(now.path, {kind.value: [*now.links(kind), *lost] if kind.is_list else lost[0], **demoted})


def _unlink_from_others(tx: Transaction, item: Item, spare: set[str]) -> None:
    for kind in (LinkKind.BLOCKED_BY, LinkKind.RELATED, LinkKind.DUPLICATE_OF):
        for other in tx.view.linking(item, kind):
            if other.id not in spare and not other.broken:
                links.remove_link(tx, other, kind, item)
