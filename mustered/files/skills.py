"""What a skill's file says about itself."""

import re

from mustered.files import layouts
from mustered.files.document import Document
from mustered.files.errors import Unreadable
from mustered.model.names import one_line

_DESCRIPTION_CHARS = 1024
_DESCRIPTION_LINE = re.compile(r"^description:[ \t]*[\"']?(\w.*?)[\"']?(?<![ \t])[ \t]*$", re.MULTILINE | re.IGNORECASE)
_FIRST_LINE = re.compile(r"^(?!-{3,}[ \t]*$)[ \t#]*([^\s#].*)", re.MULTILINE)


def read_skill(text: str) -> tuple[str, str]:
    """The description and the instructions. Broken frontmatter stays in the instructions, which a model can read."""
    try:
        doc = Document.parse(text.encode(), layouts.PROSE, quoting=True)
        description, instructions = doc.text("description"), doc.body
    except Unreadable:
        description, instructions = _first(_DESCRIPTION_LINE, text), text
    return one_line(description or _first(_FIRST_LINE, instructions))[:_DESCRIPTION_CHARS], instructions


def _first(pattern: re.Pattern[str], text: str) -> str:
    return found[1] if (found := pattern.search(text)) else ""
