"""Unreadable never means absent: a file that cannot be read stands as its last readable version."""

from collections.abc import Iterator
from contextlib import suppress

from mustered.files import content, layouts, paths
from mustered.files.content import Content
from mustered.files.errors import Incomplete, Unreadable
from mustered.files.items import check_shape
from mustered.files.organization import read_member
from mustered.files.paths import Kind, Place
from mustered.model import input_limits
from mustered.model.frozen import frozen
from mustered.store.git import file_history
from mustered.store.git.objects import Blob, Objects


@frozen
class Reading:
    content: Content
    error: Unreadable | None = None
    """Why the file itself was not used. The content is then an earlier version's, if there was one."""
    unfinished: bool = False
    """A new file that lacks required keys, which adoption will add."""


def read(objects: Objects, commit: str, path: str, place: Place, blob: Blob) -> Reading:
    """The earlier version comes from history, not from an index, so that every clone shows the same."""
    try:
        return Reading(_read(objects, path, place, blob))
    except Unreadable as error:
        for earlier in _earlier_versions(objects, commit, path, place):
            with suppress(Unreadable):
                return Reading(_read(objects, path, place, earlier), error)
        return _read_unfinished(objects, place, blob) if isinstance(error, Incomplete) else Reading(None, error)


def _earlier_versions(objects: Objects, commit: str, path: str, place: Place) -> Iterator[Blob]:
    """An item is followed by its id through renames."""
    made_in = None
    for version in file_history.of(objects, commit, path):
        yield version.blob
        made_in = version.made_in
    for parent in objects.parents(made_in)[:1] if made_in and place.kind is Kind.ITEM else ():
        for delta in objects.diff(parent, made_in):
            was = paths.classify(delta.path) if delta.old and not delta.new else None
            if was and (was.kind, was.key) == (place.kind, place.key):
                yield from _earlier_versions(objects, parent, delta.path, place)


def _read_unfinished(objects: Objects, place: Place, blob: Blob) -> Reading:
    """A member counts at once. An item has no value until it is adopted."""
    doc = layouts.parse(place.kind, objects.data(blob))
    try:
        if place.kind is Kind.MEMBER:
            return Reading(read_member(place.key, doc, new=True), unfinished=True)
        check_shape(doc)
        return Reading(None, unfinished=True)
    except Unreadable as error:
        return Reading(None, error)


def _read(objects: Objects, path: str, place: Place, blob: Blob) -> Content:
    if "\N{REPLACEMENT CHARACTER}" in path:
        raise Unreadable(1, "the file's name is not UTF-8", "rename it")
    if place.kind is Kind.ATTACHMENT and blob.is_file and objects.is_oversized(blob):
        limit = input_limits.in_words(input_limits.ATTACHMENT_BYTES)
        raise Unreadable(1, f"the attachment is larger than the limit of {limit}", "link to it instead")
    if place.kind is Kind.FORWARD:
        return blob.id
    return None if place.kind in content.OPAQUE else content.read(path, place, objects.text_file(blob))
