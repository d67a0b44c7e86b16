"""Item and comment files."""

import re
from collections.abc import Callable, Mapping, Sequence
from datetime import UTC
from typing import Any, TypeVar

from mustered.files import layouts, paths
from mustered.files.document import Document
from mustered.files.errors import Incomplete
from mustered.files.paths import Place
from mustered.files.yaml_values import Bare, Value
from mustered.model import dates, item_fields
from mustered.model.errors import Invalid
from mustered.model.frozen import frozen
from mustered.model.item_fields import FieldKind, PlainField, Scalar, parse_number, parse_type
from mustered.model.items import Comment, Item, ItemType
from mustered.model.names import is_link, one_line, optional_handle, optional_word
from mustered.model.problems import Fault, Problem
from mustered.model.times import parse_stamp, stamp

T = TypeVar("T")

BLANK: Mapping[str, Value] = {
    key: [] if key in layouts.ITEM.sets else None for key in layouts.ITEM.order if key not in layouts.ITEM.optional
}
"""The keys that every item file has."""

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
    doc.text("skill")  # Routing relies on it, so a list makes the whole file unreadable.
    plain: dict[str, Any] = {
        key: doc.words(key) if key in item_fields.LISTS else typed(key, field.read)
        for key, field in item_fields.PLAIN.items()
    }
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
        plan_first=doc.flag("plan_first"),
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
        **plain,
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
    named, author, comment_id = paths.comment_parts(path)
    moment = parse_stamp(doc.text("created") or "") or parse_stamp(named)
    created = stamp(moment, "milliseconds") if moment else named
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


def written(field: PlainField, value: Scalar | Sequence[str] | None) -> Value:
    """A plain field's value as its file holds it."""
    if value is not None and field.kind in (FieldKind.DAY, FieldKind.NUMBER):
        return Bare(value)
    assert not isinstance(value, int | float)
    return value


def _parse_hold(text: str) -> str | None:
    return None if text.lower() in ("false", "no", "none") else text


def _parse_rank(text: str) -> float:
    return parse_number(text, "rank", hint="write a number, or delete the line")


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
