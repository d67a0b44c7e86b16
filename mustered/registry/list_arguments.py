"""A list that arrives as one text, as a model or a script writes it: `["red", "blue"]` or `[red, blue]`."""

import json
import re

from mustered.model.errors import Invalid
from mustered.registry.action import check_text

_QUOTED = re.compile(r""""(?:[^"\\]|\\.)*"|'[^']*'""")
_ELEMENT = rf"\s*(?:{_QUOTED.pattern}|null)\s*"
_ELEMENTS = re.compile(rf"(?:{_ELEMENT},)*(?:{_ELEMENT}|\s*)")
_BARE = re.compile(r"""\[([^\[\]{}"',]*(?:,[^\[\]{}"',]*)+)\]""")
_BROKEN = re.compile(r"""[\[{][\s\[{]*["']""")


def elements(text: str) -> list[str]:
    """Any other text, such as `[wip]` or `a, b`, is a list of itself."""
    itself, text = [text], text.strip()
    inside = text[1:-1] if text.startswith("[") and text.endswith("]") else text
    if _ELEMENTS.fullmatch(inside) and (inside != text or text.startswith('"')):
        found = [_unquoted(quoted) for quoted in _QUOTED.findall(inside)]
        return elements(found[0]) if _QUOTED.fullmatch(text) else found
    if bare := _BARE.fullmatch(text):
        return [part.strip() for part in bare[1].split(",")]
    if _BROKEN.match(text):
        raise Invalid(f"{text[:80]} is not a list of words", hint='write it as ["one", "two"]')
    return itself


def _unquoted(quoted: str) -> str:
    try:
        text = str(json.loads(quoted))
    except ValueError:
        return quoted[1:-1]
    # An escape can stand for what no argument may hold: a NUL, or half of a character.
    check_text({"the list": text})
    return text
