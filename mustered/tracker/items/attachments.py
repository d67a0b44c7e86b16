"""Files attached to an item. They lie beside its comments."""

import base64
import posixpath
import re
from collections.abc import Callable
from functools import partial
from typing import Annotated

from mustered.files import paths
from mustered.model import input_limits
from mustered.model.errors import Invalid, NotFound, Refused
from mustered.model.frozen import frozen
from mustered.model.names import new_id, slugify
from mustered.registry.action import Doc, action
from mustered.rules.permissions import Permission
from mustered.store.git.filters import Filters
from mustered.store.git.objects import Blob, Objects
from mustered.store.session import Session
from mustered.store.transaction import Transaction
from mustered.tracker.items import comments
from mustered.tracker.modes import PROPOSE

IMAGE_TYPES = {
    ".png": "image/png",
    ".jpg": "image/jpeg",
    ".jpeg": "image/jpeg",
    ".gif": "image/gif",
    ".webp": "image/webp",
}
"""The only types that are ever shown as themselves. None of them can hold a script."""
_MODELS_IMAGE_BYTES = 3_500_000
"""Providers refuse an image of more than 5 MB in base64."""
_PAGE_CHARS = 20_000


@frozen
class Attached:
    path: str
    markdown: str
    """Put this in the description or a comment to show the file."""


@frozen
class Contents:
    text: str | None = None
    next: int | None = None
    image: str | None = None
    """In base64."""
    image_type: str | None = None


@action(Permission.WORK, "POST /items/{ref}/attachments 201", PROPOSE)
def attach(
    tx: Transaction, ref: str, name: str, content: Annotated[str, Doc("The file's bytes, in base64.")]
) -> Attached:
    """Attach a file to an item. It is served at /api/files/PATH."""
    item = tx.view.item(ref)
    try:
        data = base64.b64decode("".join(content.split()), validate=True)
    except ValueError:
        raise Invalid("the content is not base64") from None
    if len(data) > input_limits.ATTACHMENT_BYTES:
        raise Invalid(
            f"the file is larger than the limit of {input_limits.in_words(input_limits.ATTACHMENT_BYTES)}",
            hint="link to it",
        )
    stem, extension = posixpath.splitext(name.lower())
    extension = extension if re.fullmatch(r"\.[a-z0-9]{1,10}", extension) else ""
    # A Markdown file in this folder would be a comment, and the other two are Mustered's own.
    extension += ".txt" if extension in (".md", ".markdown", ".deleted", ".moved") else ""
    slug = slugify(stem, "file")
    file = f"{slug}-{new_id(4)}{extension}"
    path = f"{(folder := comments.folder_of(tx, item))}/{file}"
    given = posixpath.basename(name)
    if given.strip(".") and tx.filters.encrypts(f"{folder}/{given}") and not tx.filters.encrypts(path):
        raise Refused(
            f"{given} is to be encrypted, and the name that it gets here, {file}, matches no such pattern",
            hint=f"in .gitattributes, give {slug}-*{extension} the same filter",
        )
    tx.write({path: data})
    tx.say(item.ref, f"attach {file}")
    return Attached(path, f"{'!' * (extension in IMAGE_TYPES)}[{file}](/{path})")


@action(Permission.READ, "GET /attachment", tool=True)
def read_attachment(
    session: Session, path: str, start: Annotated[int, Doc("The `next` of a long text.", in_tool="`next`")] = 0
) -> Contents:
    """Read an attached text or image."""
    _, read = find(session, path.removeprefix("/"))
    data = read()
    if kind := image_type(path):
        if len(data) > _MODELS_IMAGE_BYTES:
            raise Refused("this image is too large for a model", hint="ask for a smaller one")
        return Contents(image=base64.b64encode(data).decode(), image_type=kind)
    if b"\0" in data:
        raise Refused("this file is neither an image nor UTF-8 text")
    text, start = session.mask(data.decode("utf-8-sig", errors="replace")), max(start, 0)
    end = start + _PAGE_CHARS
    return Contents(text[start:end], end if end < len(text) else None)


def image_type(path: str) -> str | None:
    return IMAGE_TYPES.get(posixpath.splitext(path)[1].lower())


def find(session: Session, path: str) -> tuple[Blob, Callable[[], bytes]]:
    """The attachment as it is stored, and a way to read it that needs no network."""
    objects, place = Objects(session.workspace.git_dir), paths.classify(path)
    blob = None
    if place and place.kind is paths.Kind.ATTACHMENT:
        # Texts keep the path that a file had before its item's folder was moved.
        known = [file.path for file in session.view.files(place.kind, place.key)]
        namesakes = (other for other in known if posixpath.basename(other) == posixpath.basename(path))
        path = path if path in known else next(namesakes, path)
        blob = objects.blob(session.view.head, path)
    if not (blob and blob.is_file) or objects.is_oversized(blob):
        raise NotFound("there is no such attachment", hint="an item's `attachments` has their paths")
    filters = Filters(session.workspace, objects, session.view.head, writing=False)
    filters.fetch({path: blob})
    return blob, partial(filters.read, path, blob)
