"""An item that was imported before: what changed at the source comes over, and what was edited here stays."""

from collections.abc import Mapping, Sequence

from mustered.files import layouts
from mustered.files.document import Document
from mustered.files.paths import Kind
from mustered.files.yaml_values import Value
from mustered.model import item_fields
from mustered.model.items import Item, LinkKind
from mustered.model.members import is_stranger
from mustered.model.names import link_target
from mustered.store.transaction import Transaction
from mustered.transfer.imports.earlier_imports import mark

Marks = dict[str, str | list[str]]
BODY = "description"
_LINKS = frozenset(LinkKind)
_AS_READ = {"status", "assignee", BODY, *_LINKS, *(key for key, field in item_fields.PLAIN.items() if field.choices)}
"""A file may spell these in several ways, so they are compared as the item has them."""


def marks(fields: Mapping[str, Value]) -> Marks:
    return {key: found for key, value in fields.items() if (found := _mark(key, value))}


def _mark(key: str, value: Value) -> str | list[str] | None:
    """A link counts by its id, which a renumbering leaves alone."""
    if value and key in _LINKS:
        value = link_target(value) if isinstance(value, str) else [link_target(str(link)) for link in value]
    return mark(key, value)


def merge(item: Item, doc: Document, base: Marks, theirs: Mapping[str, Value]) -> tuple[dict[str, Value], list[str]]:
    """The fields to change, and those that changed on both sides."""
    changes: dict[str, Value] = {}
    clashes = []
    for key in {**theirs, **base}:
        was, wanted = base.get(key), theirs.get(key)
        if (now := _mark(key, wanted)) == was:
            continue
        if key in ("title", BODY) and is_stranger(item.created_by):
            continue  # A stranger cannot rewrite what a person has read and accepted.
        ours = getattr(item, key) if key in _AS_READ else doc.get(key)
        if key in layouts.ITEM.sets:
            if (merged := _elements(key, doc.words(key), was or (), wanted or ())) != list(doc.words(key)):
                changes[key] = merged
        elif (here := _mark(key, ours)) != now:
            if here == was:
                changes[key] = wanted
            else:
                clashes.append(key)
    return changes, clashes


def revised(tx: Transaction, doc: Document, changes: Mapping[str, Value]) -> bytes:
    """The item's file with what `merge` found. Raises Invalid where that could not be read back."""
    fields = {key: value for key, value in changes.items() if key != BODY}
    data = tx.revised(doc, fields, str(changes[BODY] or "") if BODY in changes else None)
    layouts.parse(Kind.ITEM, data)
    return data


def _elements(key: str, ours: Sequence[str], base: Sequence[str], theirs: Value) -> list[str]:
    def named(element: str) -> str:
        return link_target(element) if key in _LINKS else element

    wanted = {named(str(element)): str(element) for element in theirs or ()}
    kept = [element for element in ours if named(element) in wanted or named(element) not in base]
    return kept + [element for name, element in wanted.items() if name not in (*base, *map(named, kept))]
