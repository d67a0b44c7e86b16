"""Files attached to an item. They lie beside its comments."""

import base64
import posixpath
import re
from dataclasses import dataclass
from typing import Annotated

from mustered.actions import comments
from mustered.actions.registry import PROPOSE, Doc, action
from mustered.model import limits
from mustered.model.errors import Invalid
from mustered.model.names import new_id, slugify
from mustered.rules.permissions import Permission
from mustered.store.transaction import Transaction

IMAGE_TYPES = {
    ".png": "image/png",
    ".jpg": "image/jpeg",
    ".jpeg": "image/jpeg",
    ".gif": "image/gif",
    ".webp": "image/webp",
}
"""The only types that are ever shown as themselves. None of them can hold a script."""


@dataclass(frozen=True)
class Attached:
    path: str
    markdown: str
    """Put this in the description or a comment to show the file."""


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
    if len(data) > limits.ATTACHMENT_BYTES:
        raise Invalid(
            f"the file is larger than the limit of {limits.in_words(limits.ATTACHMENT_BYTES)}", hint="link to it"
        )
    stem, extension = posixpath.splitext(name.lower())
    extension = extension if re.fullmatch(r"\.[a-z0-9]{1,10}", extension) else ""
    # A Markdown file in this folder would be a comment, and the other two are Mustered's own.
    extension += ".txt" if extension in (".md", ".markdown", ".deleted", ".moved") else ""
    file = f"{slugify(stem, 'file')}-{new_id(4)}{extension}"
    path = f"{comments.folder_of(tx, item)}/{file}"
    tx.write({path: data})
    tx.say(item.ref, f"attach {file}")
    return Attached(path, f"{'!' * (extension in IMAGE_TYPES)}[{file}](/{path})")
