"""Three-way merge of one file: field by field, lists as sets, the body by lines."""

import re
from collections.abc import Callable
from dataclasses import replace

from mustered.files import layouts, yaml_values
from mustered.files.document import Document, decode
from mustered.files.errors import Unreadable
from mustered.files.frontmatter import Field, Fields, as_list, identity
from mustered.files.paths import Kind, classify
from mustered.files.yaml_values import Value
from mustered.model.frozen import frozen

LineMerge = Callable[[str, str, str], tuple[str, bool]]
"""Merges (base, ours, theirs) by lines into (text, clean). Where it is not clean, ours won."""
Marker = Callable[[bytes, bytes, bytes], bytes]
"""Makes one text of (ours, theirs, their line end), with markers around each difference."""

BODY = "the text"
WHOLE_FILE = "the whole file"
_MOVE = ("status", "rank", "assignee", "handed_off_by")


@frozen
class Clash:
    """Both sides changed one thing in different ways. The merged file holds ours."""

    field: str
    ours: str
    theirs: str


@frozen
class Merged:
    data: bytes
    clashes: tuple[Clash, ...] = ()


def merge(path: str, base: bytes, ours: bytes, theirs: bytes, merge_lines: LineMerge) -> Merged:
    if theirs in (base, ours):
        return Merged(ours)
    if ours == base:
        return Merged(theirs)
    place = classify(path)
    if place and place.kind is Kind.PROOF:  # A blend of two records would be neither's.
        return Merged(ours, (Clash(WHOLE_FILE, *(side.decode(errors="replace") for side in (ours, theirs))),))
    try:
        if place is None or place.kind in (Kind.ATTACHMENT, Kind.TEMPLATE, Kind.GUIDELINES, Kind.SKILL):
            return _merge_text(base, ours, theirs, merge_lines)
        was, mine, other = (layouts.parse(place.kind, data) for data in (base, ours, theirs))
    except Unreadable:
        return _merge_text(base, ours, theirs, merge_lines)
    try:
        merged = _merge_documents(was, mine, other, merge_lines)
        layouts.parse(place.kind, merged.data)
    except Unreadable:  # Two readable sides can add up to too much, for one.
        return Merged(ours, (Clash(WHOLE_FILE, decode(ours), decode(theirs)),))
    return merged


def _merge_text(base: bytes, ours: bytes, theirs: bytes, merge_lines: LineMerge) -> Merged:
    try:
        texts = decode(base), decode(ours), decode(theirs)
    except Unreadable:
        return Merged(ours, (Clash(WHOLE_FILE, "", ""),))
    text, clean = merge_lines(*texts)
    return Merged(text.encode(), () if clean else (Clash(WHOLE_FILE, texts[1], texts[2]),))


def _merge_documents(base: Document, ours: Document, theirs: Document, merge_lines: LineMerge) -> Merged:
    fields, clashes = ours.fields, []
    keys = list(dict.fromkeys(field.key for doc in (ours, theirs, base) for field in doc.fields.fields))
    if fields.layout is layouts.ITEM and base.get("status") not in (ours.get("status"), theirs.get("status")):
        # Both sides moved the item. One side's column with the other's reviewer is a state nobody chose.
        keys = [key for key in keys if key not in _MOVE]
        differing = [key for key in _MOVE if key != "rank" and ours.get(key) != theirs.get(key)]
        clashes += [_clash(key, ours.get(key), theirs.get(key)) for key in differing]
    for key in keys:
        value, clean = _merge_value(key, fields, base.get(key), ours.get(key), theirs.get(key))
        if not clean and key != "rank":
            clashes.append(_clash(key, ours.get(key), theirs.get(key)))
        fields = _carry(fields, key, value, base.fields.field(key), theirs.fields.field(key))
    if fields.preamble == base.fields.preamble:
        fields = replace(fields, preamble=theirs.fields.preamble.replace(theirs.fields.newline, fields.newline))

    merged = ours.with_fields(fields)
    if ours.body == base.body:
        merged = merged.with_body(theirs.body)
    elif theirs.body not in (base.body, ours.body):
        body, clean = merge_lines(base.body + "\n", ours.body + "\n", theirs.body + "\n")
        merged = merged.with_body(body)
        clashes += [] if clean else [Clash(BODY, ours.body, theirs.body)]
    return Merged(merged.to_bytes(), tuple(clashes))


def _clash(key: str, ours: Value, theirs: Value) -> Clash:
    return Clash(key, *(value if isinstance(value, str) else yaml_values.render(value) for value in (ours, theirs)))


def _merge_value(key: str, fields: Fields, base: Value, ours: Value, theirs: Value) -> tuple[Value, bool]:
    if theirs in (base, ours):
        return ours, True
    if ours == base:
        return theirs, True
    if key in fields.layout.sets or (key == "columns" and fields.layout is layouts.BOARD):
        return _merge_lists(as_list(base), as_list(ours), as_list(theirs))
    return ours, False


def _merge_lists(base: list[Value], ours: list[Value], theirs: list[Value]) -> tuple[Value, bool]:
    """Each side's additions, removals and changed elements. An addition keeps the neighbour it followed."""
    was, mine, other = map(_by_identity, (base, ours, theirs))
    merged, clean = {}, True
    for key, element in mine.items():
        if key in was and key not in other and element == was[key]:
            continue
        changed_there = key in other and other[key] not in (was.get(key), element)
        clean = clean and not (changed_there and element != was.get(key))
        merged[key] = other[key] if changed_there and element == was.get(key) else element
    kept = dict.fromkeys(key for key in was if key in merged and key in other)
    if [key for key in mine if key in kept] == list(kept):
        theirs_order = iter([key for key in other if key in kept])
        order = [next(theirs_order) if key in kept else key for key in merged]
    else:
        order = list(merged)
    following = None
    for key in reversed(other):
        if key not in merged and other[key] != was.get(key):
            merged[key] = other[key]
            order.insert(order.index(following) if following else len(order), key)
        following = key if key in merged else following
    return [merged[key] for key in order], clean


def _by_identity(elements: list[Value]) -> dict[str, Value]:
    """Of different elements that share an id, the later ones go by their whole value."""
    found: dict[str, Value] = {}
    for element in elements:
        if found.setdefault(repr(identity(element)), element) != element:
            found[f"also {element!r}"] = element
    return found


def _carry(fields: Fields, key: str, value: Value, base: Field | None, theirs: Field | None) -> Fields:
    """Give a key its merged value, with their spelling where it is their value, and their new comments."""
    ours = fields.field(key)
    if theirs is None:
        return fields.remove(key) if value is None and base else fields
    if ours is None and (base and not value):
        return fields
    if ours is None or ours.value != value:
        fields = fields.set(key, _as_written(value, theirs))
    merged = fields.field(key)
    known = {*_comments(base), *_comments(merged)}
    if merged and (added := [comment for comment in _comments(theirs) if comment not in known]):
        line, _, below = merged.after_value.partition("\n")
        comments = "".join(comment + fields.newline for comment in added)
        fields = fields.swap(fields.followed_by(merged, f"{line}\n{comments}{below}"))
    return fields


def _as_written(value: Value, theirs: Field) -> Value:
    written = theirs.tail[theirs.parsed.start : theirs.parsed.end]
    return yaml_values.Bare(written) if value == written and re.fullmatch(r"[@+-]?\w\S*", written) else value


def _comments(field: Field | None) -> list[str]:
    if field is None:
        return []
    text = field.tail if isinstance(field.value, list) else field.after_value
    return [line[line.index("#") :].strip() for line in text.split("\n") if f" {line}".count(" #")]


def with_markers(
    path: str, base: bytes, ours: bytes, theirs: bytes, merge_lines: LineMerge, mark: Marker
) -> tuple[bytes, bool] | None:
    """The merged file with git's markers around each true conflict, and whether it is clean. None for plain text."""
    merged, place = merge(path, base, ours, theirs, merge_lines), classify(path)
    fields = {clash.field for clash in merged.clashes}
    if not fields:
        return merged.data, True
    if place is None or WHOLE_FILE in fields:
        return None
    doc = layouts.parse(place.kind, merged.data)
    other = layouts.parse(place.kind, merge(path, base, theirs, ours, merge_lines).data)
    written = {key: _as_written(other.get(key), field) for key in fields - {BODY} if (field := other.fields.field(key))}
    doc = doc.updated(dict.fromkeys(fields - {BODY}) | written).with_body(other.body if BODY in fields else doc.body)
    return mark(merged.data, doc.to_bytes(), doc.fields.newline.encode()), False
