"""The fields of an item, in the order of its file.

A `PlainField` needs no code of its own. Reading, writing, the index, search, the timeline, the actions' arguments, the
CLI, the pages and spreadsheets all follow from its entry. It also needs a typed attribute on `Item`, `ItemShape` and
an import's `Record`. Any other field has rules of its own, and is listed here for its place in the file.
"""

import math
import re
from collections.abc import Callable, Mapping
from enum import Enum, StrEnum, auto
from typing import Any

from mustered.model.errors import Invalid
from mustered.model.frozen import frozen
from mustered.model.items import ItemType, Priority
from mustered.model.names import optional_skill, optional_word, parse_choice

Scalar = str | float

_PRIORITY_SPELLINGS = {
    **dict.fromkeys(("p0", "critical", "highest"), Priority.URGENT),
    "p1": Priority.HIGH,
    **dict.fromkeys(("p2", "normal"), Priority.MEDIUM),
    **dict.fromkeys(("p3", "p4", "lowest"), Priority.LOW),
}


class FieldKind(Enum):
    WORD = auto()
    """One short line of text."""
    WORDS = auto()
    """A list of those, whose order means nothing."""
    CHOICE = auto()
    DAY = auto()
    NUMBER = auto()


@frozen
class ItemField:
    key: str
    kind: FieldKind = FieldKind.WORD
    always: bool = False
    """Every file has the key. A new field is written only while it has a value, as older files lack it."""


@frozen
class PlainField(ItemField):
    about: str = ""
    """Describes its argument."""
    in_tool: str | None = None
    """A shorter text for the MCP tool list."""
    in_cli: str | None = None
    """Another text for its option."""
    choices: type[StrEnum] | None = None
    parse: Callable[[str], Scalar | None] | None = None
    """Takes the place of the kind's reading, to accept other spellings."""
    search: str | None = None
    """Its name in a search, where that is not its key. An empty one gives it no filter."""
    own_input: bool = False
    """The actions, the CLI and the CSV import spell out how it is given."""

    @property
    def noun(self) -> str:
        return self.key.replace("_", " ")

    @property
    def label(self) -> str:
        return self.noun.capitalize()

    def read(self, text: str) -> Scalar | None:
        """One value as a person writes it, where `none` is no value. Raises Invalid."""
        if self.parse:
            return self.parse(text)
        if (word := optional_word(text)) is None:
            return None
        if self.choices:
            return parse_choice(self.choices, word, self.noun)
        if self.kind is FieldKind.NUMBER:
            number = parse_number(word, self.noun, hint="write a number, or none")
            return int(number) if number.is_integer() and abs(number) < 2**53 else number
        return parse_day(word) if self.kind is FieldKind.DAY else word


def parse_type(text: str) -> ItemType:
    return parse_choice(ItemType, text, "type of item")


def parse_priority(text: str) -> Priority | None:
    word = optional_word(text)
    return (_PRIORITY_SPELLINGS.get(word.lower()) or parse_choice(Priority, word, "priority")) if word else None


def parse_day(text: str) -> str | None:
    """A note may follow a date that is written year first."""
    from mustered.model import dates  # Reads never need it.

    if optional_word(text) is None:
        return None
    noted = re.match(r"\s*(\d{4}[-/.]\d\d?[-/.]\d\d?)[T ]", text)
    return dates.read_stored(noted[1] if noted else text).day.isoformat()


def parse_number(text: str, noun: str, hint: str) -> float:
    try:
        if math.isfinite(number := float(text)):
            return number
    except ValueError:
        pass
    raise Invalid(f"the {noun} “{text}” is not a number", hint=hint)


FIELDS = (
    ItemField("title", always=True),
    ItemField("status", always=True),
    ItemField("rank", FieldKind.NUMBER),
    ItemField("assignee", always=True),
    ItemField("handed_off_by"),
    ItemField("hold"),
    PlainField("skill", always=True, parse=optional_skill, own_input=True),
    PlainField(
        "priority",
        FieldKind.CHOICE,
        always=True,
        about="urgent, high, medium or low.",
        choices=Priority,
        parse=parse_priority,
    ),
    PlainField(
        "due",
        FieldKind.DAY,
        about="A date, as 2027-01-31 or friday.",
        in_tool="YYYY-MM-DD",
        in_cli="When it is due, as 2027-01-31 or friday.",
        search="",
    ),
    PlainField("milestone", about="A milestone's name or title. A task with none is in its issue's.", in_tool=""),
    PlainField("labels", FieldKind.WORDS, always=True, search="label", own_input=True),
    ItemField("parent", always=True),
    ItemField("blocked_by", FieldKind.WORDS, always=True),
    ItemField("related", FieldKind.WORDS),
    ItemField("duplicate_of"),
    ItemField("type", FieldKind.CHOICE, always=True),
    ItemField("created_by", always=True),
    ItemField("formerly", FieldKind.WORDS),
    ItemField("source"),
    ItemField("plan_first"),
    ItemField("created", always=True),
)
PLAIN = {field.key: field for field in FIELDS if isinstance(field, PlainField)}
INPUTS = {key: field for key, field in PLAIN.items() if not field.own_input}
"""Those that are given as one text under their key: as an argument, an option or a spreadsheet's column."""
LISTS = tuple(key for key, field in PLAIN.items() if field.kind is FieldKind.WORDS)
SINGLES = tuple(key for key in PLAIN if key not in LISTS)
FILTERS = {field.search or key: field for key, field in PLAIN.items() if field.search != ""}
"""By their name in a search."""
ON_PAGES = tuple(PLAIN[key] for key in dict.fromkeys(("priority", "skill", "labels", *PLAIN)))


def as_text(value: object) -> str:
    """A field's value as it is shown, and as it can be typed again."""
    return ", ".join(map(str, value)) if isinstance(value, list | tuple) else "" if value is None else str(value)


def page_facts(item: Mapping[str, Any]) -> list[tuple[str, str]]:
    return [(field.label, as_text(item[field.key])) for field in ON_PAGES]
