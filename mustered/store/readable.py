"""Unreadable never means absent: a file that cannot be read stands as its last readable version."""

from contextlib import suppress
from dataclasses import dataclass

from mustered.files import content
from mustered.files.content import Content
from mustered.files.errors import Unreadable
from mustered.files.paths import Kind, Place
from mustered.model import limits
from mustered.store.objects import Blob, Objects


@dataclass(frozen=True)
class Reading:
    content: Content
    error: Unreadable | None = None
    """Why the file itself was not used. The content is then an earlier version's, if there was one."""


def read(objects: Objects, commit: str, path: str, place: Place, blob: Blob) -> Reading:
    """The earlier version comes from history, not from an index, so that every clone shows the same."""
    try:
        return Reading(_read(objects, path, place, blob))
    except Unreadable as error:
        for _, earlier in objects.versions(commit, path):
            with suppress(Unreadable):
                return Reading(_read(objects, path, place, earlier), error)
        return Reading(None, error)


def _read(objects: Objects, path: str, place: Place, blob: Blob) -> Content:
    if "\N{REPLACEMENT CHARACTER}" in path:
        raise Unreadable(1, "the file's name is not UTF-8", "rename it")
    if place.kind is Kind.ATTACHMENT and blob.is_file and objects.size(blob) > limits.ATTACHMENT_BYTES:
        limit = limits.in_words(limits.ATTACHMENT_BYTES)
        raise Unreadable(1, f"the attachment is larger than the limit of {limit}", "link to it instead")
    return None if place.kind in content.OPAQUE else content.read(path, place, objects.text_file(blob))
