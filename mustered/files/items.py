"""Item and comment files."""

import math
import re
from collections.abc import Callable, Mapping
from datetime import UTC
from typing import TypeVar

from mustered.files import layouts, paths
from mustered.files.document import Document
from mustered.files.errors import Incomplete
from mustered.files.paths import Place
from mustered.files.yaml_values import Value
from mustered.model import dates
from mustered.model.errors import Invalid, suggest
from mustered.model.frozen import frozen
from mustered.model.items import Comment, Item, ItemType, Priority
from mustered.model.names import is_link, one_line, optional_handle, optional_skill, optional_word
from mustered.model.problems import Fault, Problem
from mustered.model.times import parse_stamp, stamp

T = TypeVar("T")

BLANK: Mapping[str, Value] = {
    key: [] if key in layouts.ITEM.sets else None for key in layouts.ITEM.order if key not in layouts.ITEM.optional
}
"""The keys that every item file has."""

_PRIORITY_SPELLINGS = {
    **dict.fromkeys(("p0", "critical", "highest"), Priority.URGENT),
    "p1": Priority.HIGH,
    **dict.fromkeys(("p2", "normal"), Priority.MEDIUM),
    **dict.fromkeys(("p3", "p4", "lowest"), Priority.LOW),
    **{priority.value: priority for priority in Priority},
}
_HEADING = re.compile(
    r"((?>(?:<!--(?:(?!-->)[\s\S])*-->\s*)*))"
    r"(?:#{1,6}[ \t]++(.+?)(?: #+)?|([^\n]+)\n(?:=+|--+))(?<![ \t])[ \t]*(?:\n|\Z)"
)


@frozen
class ItemFile:
    item: Item
    lines: Mapping[str, int]
    problems: tuple[Problem, ...] = ()
    """Values that were left out because they make no sense. The rest of the item stands."""


def read_item(path: str, place: Place, doc: Document) -> ItemFile:
    assert place.name
    title, status = doc.text("title"), doc.text("status")
    if not title or not status:
        raise Incomplete("status" if title else "title")
    lines, problems = doc.lines, []

    def typed(key: str, convert: Callable[[str], T]) -> T | None:
        try:
            return convert(text) if (text := doc.text(key)) else None
        except Invalid as error:
            problems.append(Problem(path, lines[key], Fault.BAD_VALUE, error.message, error.hint or ""))
            return None

    def one_link(key: str) -> str | None:
        return typed(key, lambda _: " ".join(links_of(doc, key, place.board)) or None)

    parent = one_link("parent")
    item = Item(
        name=place.name,
        path=path,
        board=place.board,
        title=one_line(title),
        status=status,
        type=typed("type", parse_type) or (ItemType.TASK if parent else ItemType.ISSUE),
        rank=typed("rank", _parse_rank),
        assignee=optional_handle(doc.text("assignee")),
        handed_off_by=optional_handle(doc.text("handed_off_by")),
        hold=typed("hold", _parse_hold),
        skill=optional_skill(doc.text("skill")),
        priority=typed("priority", parse_priority),
        due=typed("due", parse_due),
        milestone=typed("milestone", optional_word),
        labels=doc.words("labels"),
        parent=parent,
        blocked_by=links_of(doc, "blocked_by", place.board),
        related=links_of(doc, "related", place.board),
        duplicate_of=one_link("duplicate_of"),
        formerly=doc.words("formerly"),
        source=typed("source", str),
        created_by=optional_handle(doc.text("created_by")),
        created=typed("created", _parse_created),
        closed=_closed(doc),
        description=doc.body,
    )
    return ItemFile(item, lines, tuple(problems))


def check_shape(doc: Document) -> None:
    """Refuse a list where an item has one value, and the reverse, before adoption relies on them."""
    for key in ("title", "status", "assignee", "handed_off_by", "skill", "parent", "created_by", "created"):
        doc.text(key)
    for key in layouts.ITEM.sets:
        doc.words(key)


def placeholder(path: str, place: Place) -> ItemFile:
    """What shows for an item that was never readable."""
    assert place.name
    title = place.name.slug.replace("-", " ").capitalize() or place.name.ref
    return ItemFile(Item(place.name, path, place.board, title, status="unreadable"), {})


def read_comment(path: str, place: Place, doc: Document) -> Comment:
    written, author, comment_id = paths.comment_parts(path)
    moment = parse_stamp(doc.text("created") or "") or parse_stamp(written)
    created = stamp(moment, "milliseconds") if moment else written
    return Comment(comment_id, path, place.key, optional_handle(doc.text("author")) or author, created, doc.body)


def titled(doc: Document) -> Document:
    """A file with no `title` takes it from the heading that its text opens with."""
    match = None if doc.text("title") else _HEADING.match(doc.body)
    if match is None:
        return doc
    return doc.updated({"title": one_line(match[2] or match[3])}).with_body(
        match[1] + doc.body[match.end() :].lstrip("\n")
    )


def links_of(doc: Document, key: str, board: str) -> tuple[str, ...]:
    """`WEB-1 WEB-2` are two links, and `#3` is on the item's own board."""
    found: list[str] = []
    for word in filter(optional_word, doc.words(key)):
        parts = [f"{board}-{part.lstrip('#')}" if re.fullmatch(r"#?[0-9]+", part) else part for part in word.split()]
        found += parts if all(map(is_link, parts)) else [word]
    return tuple(found)


def parse_priority(text: str) -> Priority | None:
    if optional_word(text) is None:
        return None
    if priority := _PRIORITY_SPELLINGS.get(text.strip().lower()):
        return priority
    raise Invalid(f"“{text}” is not a priority", hint=suggest(text, Priority))


def parse_type(text: str) -> ItemType:
    try:
        return ItemType(text.lower())
    except ValueError:
        raise Invalid(f"“{text}” is not a type of item", hint=suggest(text, ItemType)) from None


def parse_due(text: str) -> str | None:
    """A note may follow a date that is written year first."""
    if optional_word(text) is None:
        return None
    noted = re.match(r"\s*(\d{4}[-/.]\d\d?[-/.]\d\d?)[T ]", text)
    return dates.read_stored(noted[1] if noted else text).day.isoformat()


def _parse_hold(text: str) -> str | None:
    return None if text.lower() in ("false", "no", "none") else text


def _parse_rank(text: str) -> float:
    try:
        if math.isfinite(rank := float(text)):
            return rank
    except ValueError:
        pass
    raise Invalid(f"the rank “{text}” is not a number", hint="write a number, or delete the line")


def _closed(doc: Document) -> str | None:
    """`closed` may also be a key of the user's own, so another value is no problem."""
    text = value.strip() if isinstance(value := doc.get("closed"), str) else ""
    moment = parse_stamp(text)
    return None if moment is None else text if text == moment.date().isoformat() else stamp(moment)


def _parse_created(text: str) -> str:
    try:
        return stamp(parse_stamp(text) or dates.read_stored(text).start(UTC))
    except (Invalid, OverflowError):
        raise Invalid(f"“{text}” is not a time", hint="write it as 2027-01-31T09:30:00Z") from None
