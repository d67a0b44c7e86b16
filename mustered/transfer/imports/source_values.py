"""What the readers of all kinds share."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from typing import Any

from mustered.files.document import without_crlf
from mustered.files.yaml_values import Value
from mustered.model.errors import Invalid
from mustered.model.item_fields import FieldKind, PlainField, Scalar, parse_priority
from mustered.model.items import Priority
from mustered.model.members import is_stranger
from mustered.model.names import optional_word
from mustered.transfer.imports.dates import Dates
from mustered.transfer.imports.source_records import Note, Person

MISSHAPEN = (KeyError, TypeError, AttributeError, ValueError, OverflowError, RecursionError)
"""What reading JSON raises when it is not the shape that its format promises."""

_ADDRESS = re.compile(r"(?:([^<>]*)<)?([^@\s<>]+@[^@\s<>]+\.\w+)>?")
_PRIORITIES = {
    "blocker": "urgent",
    "major": "medium",
    "minor": "low",
    "trivial": "low",
    "med": "medium",
    "no priority": "none",
}


def text_of(data: bytes, name: str) -> str:
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise Invalid(f"{name or 'the file'} is not UTF-8 text (line {line}), so save it as UTF-8") from None


def with_line_feeds(text: str) -> str:
    """In an export, a carriage return alone ends a line too."""
    return without_crlf(text).replace("\r", "\n")


def fault(error: Exception) -> str:
    if isinstance(error, json.JSONDecodeError):
        return f"it is not JSON ({error.msg}, at character {error.pos + 1})"
    return f"it has no {error}" if isinstance(error, KeyError) else "a value in it has the wrong type"


def text(found: Any) -> str:
    """A single value of JSON."""
    if isinstance(found, dict | list):
        raise TypeError
    return "" if found is None else str(found).strip().removesuffix(".0" * isinstance(found, float))


def person(text: str | None) -> Person | None:
    """A name, a login, an address, or `Name <address>`."""
    word = optional_word(" ".join((text or "").split()))
    if word and word.lower() in ("n/a", "tbd", "?"):
        return None
    if word and is_stranger(word):
        return Person(handle=word.lower())
    if word and (match := _ADDRESS.fullmatch(word)):
        return Person((match[1] or "").strip(' "'), email=match[2])
    return Person(word.removeprefix("@")) if word else None


def as_value(found: Any) -> Value:
    """Any JSON as frontmatter: text, or a list of texts."""
    if found is None or found is False or found in ({}, []):
        return None
    if isinstance(found, str) or (isinstance(found, list) and all(isinstance(each, str) for each in found)):
        return found
    return json.dumps(found, ensure_ascii=False)


def sections(first: str, others: Mapping[str, str]) -> str:
    parts = (first, *(f"## {heading}\n\n{text.strip()}" for heading, text in others.items() if text.strip()))
    return "\n\n".join(part for part in parts if part.strip())


class Leftovers:
    """One record's fields that have no place here, and those whose value makes no sense."""

    def __init__(self, where: str, dates: Dates, notes: list[Note]) -> None:
        self.extra: dict[str, Value] = {}
        self._where, self._dates, self._notes = where, dates, notes

    def moment(self, key: str, text: str | None) -> datetime | None:
        found = self._dates.read(text, self._where) if text else None
        if text and not found and optional_word(text):
            self._keep(key, text, "a date")
        return found

    def day(self, key: str, text: str | None) -> str | None:
        return found.date().isoformat() if (found := self.moment(key, text)) else None

    def priority(self, text: str | None) -> Priority | None:
        try:
            return parse_priority(_PRIORITIES.get((text or "").lower(), text or ""))
        except Invalid:
            self._keep("priority", text or "", "a priority")
            return None

    def field(self, field: PlainField, text: str) -> Scalar | Sequence[str] | None:
        """A cell, as the value of a plain field."""
        if field.choices is Priority:
            return self.priority(text)
        match field.kind:
            case FieldKind.DAY:
                return self.day(field.key, text)
            case FieldKind.WORD:
                return text or None
            case FieldKind.WORDS:
                return [word for part in text.split(",") if (word := part.strip())]
        try:
            return field.read(text)
        except Invalid:
            self._keep(field.key, text, f"a value for {field.noun}")
            return None

    def assignee(self, people: Iterable[Person | None]) -> Person | None:
        """An item has one."""
        found: Sequence[Person] = [each for each in people if each]
        self.extra["also_assigned"] = [each.name or each.login or each.email for each in found[1:]]
        return found[0] if found else None

    def _keep(self, key: str, text: str, noun: str) -> None:
        self.extra[key] = text
        self._notes.append(Note(self._where, f"“{text[:80]}” is not {noun}, and is kept as text"))
