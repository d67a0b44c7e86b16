"""Milestones: a goal on a board, with a date."""

import re
from collections.abc import Sequence

from mustered.model.frozen import frozen


@frozen
class Milestone:
    board: str
    name: str
    """Its file's name, which items store. It stays when the title changes."""
    title: str
    due: str | None = None
    description: str = ""


def find(milestones: Sequence[Milestone], typed: str) -> Milestone | None:
    """A name comes first, since items store it. Then a title, and then either with other punctuation."""
    text, words = typed.strip().casefold(), _words(typed)
    for matches in (
        [each for each in milestones if each.name.casefold() == text],
        [each for each in milestones if each.title.casefold() == text],
        [each for each in milestones if words and words in (_words(each.name), _words(each.title))],
    ):
        if matches:
            return matches[0]
    return None


def _words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", text.casefold())
