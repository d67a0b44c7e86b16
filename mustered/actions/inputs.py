"""Checking what a caller typed, and turning it into the value that a file stores."""

import re
from collections.abc import Iterable

from mustered.files.items import optional_word
from mustered.model import limits
from mustered.model.errors import Invalid
from mustered.model.names import as_handle, as_skill, one_line
from mustered.store.session import Session


def title(text: str, noun: str = "title") -> str:
    line = one_line(text)
    if not line:
        raise Invalid(f"the {noun} is empty")
    if len(line) > limits.TITLE_CHARS:
        raise Invalid(
            f"the {noun} is longer than {limits.TITLE_CHARS} characters", hint="put the rest in the description"
        )
    return line


def words(texts: Iterable[str], noun: str) -> list[str]:
    """`a, b` counts as two, as it does in a file."""
    found: dict[str, str] = {}
    for word in filter(None, (one_line(part) for text in texts for part in text.split(","))):
        if len(word) > limits.WORD_CHARS:
            raise Invalid(f"a {noun} is at most {limits.WORD_CHARS} characters long")
        found.setdefault(word.casefold(), word)
    return list(found.values())


def revised_words(current: Iterable[str], add: Iterable[str], remove: Iterable[str], noun: str) -> list[str]:
    kept, unwanted = list(current), {word.casefold() for word in words(remove, noun)}
    kept += [word for word in words(add, noun) if word.casefold() not in map(str.casefold, kept)]
    return [word for word in kept if word.casefold() not in unwanted]


def skill(text: str | None) -> str | None:
    name = as_skill(optional_word(text) or "")
    if name and not re.fullmatch(rf"\w[\w+#.-]{{0,{limits.WORD_CHARS - 1}}}", name):
        raise Invalid(f"“{text}” is not a skill", hint="a skill is one word, such as backend")
    return name or None


def skills(texts: Iterable[str]) -> list[str]:
    return [name for word in words(texts, "skill") if (name := skill(word))]


def assignee(session: Session, text: str | None) -> str | None:
    handle = as_handle(optional_word(text) or "")
    if not handle:
        return None
    return session.actor.handle if handle == "me" else session.view.member(handle).handle


def references(texts: Iterable[str]) -> list[str]:
    return [part.strip() for text in texts for part in text.split(",") if part.strip()]
