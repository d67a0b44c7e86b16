"""The answers that a question offers. They end its description, as a list that anyone can read and write by hand."""

import re
from collections.abc import Sequence

from mustered.model.errors import Invalid
from mustered.model.frozen import frozen
from mustered.model.names import one_line

MOST = 10
MOST_CHARS = 200
_HEADING = re.compile(r"[#*_ ]*choices[:*_ ]*", re.IGNORECASE)
_ENTRY = re.compile(r"(?:\d{1,3}[.)]|[-*+])\s+(.+)")
_RECOMMENDED = " (recommended)"


@frozen
class Choice:
    text: str
    recommended: bool = False


def split(description: str) -> tuple[str, list[Choice]]:
    """The text before the list, and the list."""
    lines, found = description.rstrip().split("\n"), []
    while lines and ((entry := _ENTRY.fullmatch(lines[-1].strip())) or not lines[-1].strip()):
        lines.pop()
        found += [_choice(entry[1])] if entry else []
    if not (found and lines and _HEADING.fullmatch(lines[-1].strip())):
        return description, []
    return "\n".join(lines[:-1]).rstrip(), found[::-1]


def _choice(line: str) -> Choice:
    is_marked = line.lower().endswith(_RECOMMENDED)
    return Choice(line[: -len(_RECOMMENDED)].rstrip() if is_marked else line, is_marked)


def offered(texts: Sequence[str], recommended: str | None) -> list[Choice]:
    """`recommended` is one of the texts, or its number."""
    choices = list({each.text: each for text in texts if text.strip() and (each := _choice(one_line(text)))}.values())
    if len(choices) > MOST or len(choices) == 1:
        raise Invalid(f"a question offers from 2 to {MOST} different choices, and this one has {len(choices)}")
    if any(len(choice.text) > MOST_CHARS for choice in choices):
        raise Invalid(f"a choice is at most {MOST_CHARS} characters long", hint="put the detail in the question")
    if not (recommended and recommended.strip()):
        return choices
    if (best := meant(choices, recommended)) is None:
        raise Invalid(f"“{one_line(recommended)}” is recommended, and is not one of the choices")
    return [Choice(choice.text, choice == best) for choice in choices]


def meant(choices: Sequence[Choice], typed: str) -> Choice | None:
    """By its text, or else by its number, so that “2” among the choices 2, 4 and 8 is 2."""
    word = one_line(typed)
    known = {str(n): choice for n, choice in enumerate(choices, start=1)}
    known |= {choice.text.casefold(): choice for choice in choices} | {choice.text: choice for choice in choices}
    return known.get(word) or known.get(word.casefold())


def written(choices: Sequence[Choice]) -> str:
    lines = (f"{n}. {each.text}{_RECOMMENDED * each.recommended}" for n, each in enumerate(choices, start=1))
    return "\n".join(("Choices:", "", *lines)) if choices else ""
