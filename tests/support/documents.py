"""Reading and changing a file's text without a workspace."""

from mustered.files import layouts
from mustered.files.document import Document


def parse(text, layout=layouts.ITEM):
    return Document.parse(text if isinstance(text, bytes) else text.encode(), layout)


def patched(text, layout=layouts.ITEM, **fields):
    return parse(f"---\n{text}---\n", layout).updated(fields).to_bytes().decode()[4:-4]
