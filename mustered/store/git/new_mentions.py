"""Whom a change mentions who was not mentioned in that text before."""

from mustered.files.items import ItemFile
from mustered.model.changes import Change, Entry, Topic, Verb
from mustered.model.items import Item
from mustered.model.members import SYSTEM, is_stranger
from mustered.rules.board_queries import View
from mustered.store.git.board_changes import Differences


def addressees(view: View, differences: Differences, entry: Entry, change: Change) -> set[str]:
    item = next(iter(view.matching(change.item_id or "")), None) if change.topic is Topic.ITEM else None
    if item is None:
        return set()
    if change.field in ("comment", "review"):
        return _added(change.old, change.new)
    if "@" not in item.description or _is_from_elsewhere(item, entry, change):
        return set()
    if change.field == "description":
        return _added(change.old, change.new)
    is_restored = item.created_by and not change.author
    if change.verb is Verb.CREATED and change.field is None and not is_restored:
        filed = differences.content(entry.commit, item.path)
        return _added(None, (filed.item if isinstance(filed, ItemFile) else item).description)
    return set()


def _is_from_elsewhere(item: Item, entry: Entry, change: Change) -> bool:
    """An import or a sync wrote this description, and its handles are another tracker's."""
    is_foreign = item.is_imported or is_stranger(item.created_by)
    return is_foreign and (change.verb is Verb.CREATED or entry.actor.name == SYSTEM.handle)


def _added(old: str | None, new: str | None) -> set[str]:
    if not (new and "@" in new):
        return set()
    from mustered.files.mentions import mentions  # Few commands need the Markdown parser.

    return mentions(new) - mentions(old or "")
