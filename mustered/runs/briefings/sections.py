"""A briefing's headed sections, and cutting them to fit."""

from collections.abc import Mapping

Sections = Mapping[str, str | None]
"""Texts by their headings. An empty one is left out."""

_LEAST_CHARS = 100


def joined(sections: Sections) -> str:
    return "".join(f"## {title}\n\n{text.rstrip()}\n\n" for title, text in sections.items() if text)


def fitted(sections: Sections, room: int) -> str:
    """The longest texts lose their ends."""
    longest = room
    while True:
        text = joined({title: text and clipped(text, longest) for title, text in sections.items()})
        if len(text) <= room or longest < _LEAST_CHARS:
            return text
        longest = longest * 9 // 10


def clipped(text: str, length: int) -> str:
    return text if len(text) <= length else f"{text[: max(length, 0)]}\n\n(Cut to fit; Mustered's tools have the rest.)"


def quoted(text: str) -> str:
    """No line of it can pass for a part of the briefing."""
    return "\n".join(f"  > {line}" for line in text.splitlines())
