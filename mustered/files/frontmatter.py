"""A block of `key: value` lines that can be changed without touching any other byte."""

import re
import textwrap
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache, partial

from propcache.api import cached_property

from mustered.files import wiki_links, yaml_values
from mustered.files.errors import Unreadable
from mustered.files.yaml_values import Value
from mustered.model.frozen import frozen

_WORDS_OR_QUOTED = r"""\w(?:[\w .-]*[\w.-])?|"(?:[^"\\\n]|\\.)++"|'(?:[^'\n]|'')++'"""
_OTHER_PLAIN = r"""(?![-?,'&*!|>%@`])[^\s:#"\[\]{}](?:[ \t]*+[^\s:#"\[\]{}])*+(?=[ \t]*:(?:\s|\Z))"""
_NO_TIME = r"(?![\w.-]++ [\w .-]*+(?<=\d):\d)"
"""The colon in `schedule daily at 09:00` ends no key."""
_KEY = re.compile(rf"^{_NO_TIME}({_WORDS_OR_QUOTED}|{_OTHER_PLAIN})[ \t]*:(?!//)", re.MULTILINE)
_INDENTED_KEY = re.compile(r"^([ \t]+)([\w-]+):(?=\s)", re.MULTILINE)
_PREAMBLE = re.compile(r"(?:[ \t]*+(?:#.*+|---|\.\.\.)?[ \t\r]*\n)*+")
_LINE_ENDS = re.compile(r"(?:[ \t]*\r?\n)*")
_UP_TO_CLOSING_COMMENTS = re.compile(r"(?s:.*)^(?![ \t]*#).*\n", re.MULTILINE)


Reader = Callable[[str, int], yaml_values.Parsed]
_LITERAL: Reader = partial(yaml_values.parse, literal=True)


@frozen
class Layout:
    """How one kind of file arranges its keys."""

    order: tuple[str, ...] = ()
    optional: frozenset[str] = frozenset()
    """Keys that are written only while they have a value."""
    sets: frozenset[str] = frozenset()
    """Lists whose order means nothing."""
    tight: frozenset[str] = frozenset()
    """Keys with no blank line above them. Others get one, since git conflicts on adjacent lines."""
    blocks: frozenset[str] = frozenset()
    """Lists that are first written with each element on lines of its own."""
    free_keys: bool = False
    """The keys are the user's own: they keep their spelling, and every value is literal text."""

    def key(self, written: str) -> str:
        bare = _unquoted(written)
        return bare if self.free_keys else bare.lower().replace(" ", "_").replace("-", "_")

    def is_literal(self, key: str) -> bool:
        return self.free_keys or key in ("title", "name", "description")

    def reader(self, key: str) -> Reader:
        return _LITERAL if self.is_literal(key) else wiki_links.parse if key in wiki_links.KEYS else yaml_values.parse


@frozen
class Field:
    key: str
    head: str
    """The key as written, with its colon."""
    tail: str
    """Everything from there to the next key."""
    parsed: yaml_values.Parsed

    @property
    def text(self) -> str:
        return self.head + self.tail

    @property
    def value(self) -> Value:
        return self.parsed.value

    @property
    def after_value(self) -> str:
        return self.tail[self.parsed.end :]


@frozen
class Original:
    """A text whose keys do not each start a line. It keeps its bytes until a value changes."""

    text: str
    lined_up: str
    rows: Mapping[str, int]


@frozen
class Fields:
    layout: Layout
    newline: str = "\n"
    preamble: str = ""
    fields: tuple[Field, ...] = ()
    original: Original | None = None

    @classmethod
    def parse(cls, text: str, layout: Layout, newline: str, first_line: int = 1) -> "Fields":
        if not text[:1].isalpha() and (lined_up := _lined_up(text, newline, first_line)):
            plain, rows = lined_up
            parsed = cls.parse(plain, layout, newline, first_line)
            return replace(parsed, original=Original(text, plain, {layout.key(key): row for key, row in rows.items()}))
        heads = list(_KEY.finditer(text))
        preamble = text[: heads[0].start()] if heads else text
        for n, row in enumerate(preamble.split("\n")):
            if row.strip() not in ("", "---", "...") and not row.lstrip().startswith("#"):
                _refuse_indented_key(row + "\n", first_line + n, lambda *_: True)
                raise Unreadable(first_line + n, "this line is not `key: value`", "start it with a key")
        line = first_line + preamble.count("\n")
        found: dict[str, Field] = {}
        for head, following in zip(heads, [*heads[1:], None], strict=False):
            key, tail = layout.key(head[1]), text[head.end() : following.start() if following else None]
            if key in found:
                raise Unreadable(line, f"{key} is given twice", "keep one of the two lines")
            found[key] = _parsed_field(key, head[0], tail, line, layout.reader(key))
            if "\n " in tail or "\n\t" in tail:
                _refuse_swallowed_key(found[key], layout, line)
            line += tail.count("\n")
        return cls(layout, newline, preamble, tuple(found.values()))

    @property
    def text(self) -> str:
        text = self.preamble + "".join(field.text for field in self.fields)
        return self.original.text if self.original and self.original.lined_up == text else text

    def field(self, key: str) -> Field | None:
        return self._by_key.get(key)

    @cached_property
    def _by_key(self) -> dict[str, Field]:
        return {field.key: field for field in self.fields}

    def to_dict(self) -> dict[str, Value]:
        return {field.key: field.value for field in self.fields}

    def lines(self, first_line: int) -> dict[str, int]:
        found, line = {}, first_line + self.preamble.count("\n")
        for field in self.fields:
            found[field.key] = line
            line += field.tail.count("\n")
        return found | {key: first_line + row for key, row in (self.original.rows if self.original else {}).items()}

    def set(self, key: str, value: Value) -> "Fields":
        old = self.field(key)
        empty = value is None or value == [] or value == ()
        if empty and (key in self.layout.optional or self.layout.free_keys):
            return self.remove(key)
        if old is None and key in self.layout.blocks:
            return self.insert(self._field(key, f"{key}:", f"{self.newline}  - ''{self.newline}")).set(key, value)
        if old is None:
            return self.insert(self._field(key, f"{key}:", f" {yaml_values.render(value)}".rstrip() + self.newline))
        if _same(old.value, value) or (empty and not old.value):
            return self
        with suppress(Unreadable):
            styled = self._field(key, old.head, self._new_tail(old, value))
            if not _is_flat(value) or _same(styled.value, value) or (not value and not styled.value):
                return self.swap(styled)
        return self.swap(self._field(key, old.head, self._plain_tail(old, value)))

    def swap(self, new: Field) -> "Fields":
        return replace(self, fields=tuple(new if field.key == new.key else field for field in self.fields))

    def remove(self, key: str) -> "Fields":
        """Drop a key. The comments and blank lines around it stay."""
        gone = self.field(key)
        if gone is None:
            return self
        at, rest = self.fields.index(gone), [field for field in self.fields if field is not gone]
        same_line, _, kept = gone.after_value.partition("\n")
        kept = (same_line.strip() + self.newline if same_line.strip() else "") + kept
        above = rest[at - 1].tail if at else self.preamble
        if not above or above.endswith("\n" + self.newline):
            kept = kept.removeprefix(self.newline)
        above = above + kept if at < len(rest) or kept.strip() else above.rstrip("\r\n") + self.newline
        if at == 0:
            return replace(self, preamble=above if above.strip() else "", fields=tuple(rest))
        rest[at - 1] = self.followed_by(rest[at - 1], above[rest[at - 1].parsed.end :])
        return replace(self, fields=tuple(rest))

    def insert(self, new: Field) -> "Fields":
        """Add a key at its fixed place: below the nearest key that comes before it."""
        order, fields = self.layout.order, list(self.fields)
        before = order[: order.index(new.key)] if new.key in order else [field.key for field in fields]
        above = next((field for key in reversed(before) if (field := self.field(key))), None)
        if above is None:
            first = replace(new, tail=new.tail + self.newline) if fields and self._is_spaced(fields) else new
            return replace(self, fields=(first, *fields))
        at = fields.index(above)
        same_line, _, below = above.after_value.partition("\n")
        gap = self.newline if new.key not in self.layout.tight and self._is_spaced(fields) else ""
        ending = same_line + "\n" if "\n" in above.after_value else same_line + self.newline
        fields[at] = self.followed_by(above, ending + gap)
        fields.insert(at + 1, replace(new, tail=new.tail + below))
        return replace(self, fields=tuple(fields))

    def followed_by(self, field: Field, after: str) -> Field:
        """The same value with other text after it. The blank lines that end a `|+` block are part of its value."""
        written = field.tail[: field.parsed.end]
        if "+" in written and self._field(field.key, field.head, written + after).value != field.value:
            own = field.after_value.removesuffix(_LINE_ENDS.sub("", field.after_value, count=1))
            after = (own or self.newline) + _LINE_ENDS.sub("", after, count=1)
        return replace(field, tail=written + after)

    def _is_spaced(self, fields: list[Field]) -> bool:
        return len(fields) < 2 or any(field.tail.endswith("\n" + self.newline) for field in fields)

    def _field(self, key: str, head: str, tail: str) -> Field:
        return Field(key, head, tail, self.layout.reader(key)(tail, 1))

    def _new_tail(self, old: Field, value: Value) -> str:
        before, written = old.tail[: old.parsed.start], old.tail[old.parsed.start : old.parsed.end]
        if isinstance(value, list | tuple) and value and isinstance(old.value, list) and written[0] == "-":
            return self._block_list(old, value)
        rendered = _render_like(
            written, old.value, wiki_links.spelled_as_in(written, value) if old.key in wiki_links.KEYS else value
        )
        after = re.sub("^#", " #", old.after_value)  # With no space, a comment would become part of the new value.
        if "\n" in before:
            before, after = " ", _comment_of(before) + after
        elif not before:
            before = " "
        comment, literal = _comment_of(after), self.layout.is_literal(old.key)
        if comment and not rendered and yaml_values.parse(comment, 1, literal=literal).value:
            return self.newline + after.lstrip()  # Alone after the key, `#bug` would be read as its value.
        if comment and rendered and literal:
            rendered = yaml_values.render(value, quote=rendered[0] if rendered[0] in "\"'" else '"')
        return (before + rendered if rendered else "") + after

    def _plain_tail(self, old: Field, value: Value) -> str:
        """For a value that would read as another in the old one's style, or beside what stands around it."""
        same_line, *below = (row.strip() for row in old.after_value.removesuffix("\n").split("\n"))
        written = yaml_values.render(value, quote='"')
        return self.newline.join([f" {written} {same_line}".rstrip(), *below, ""])

    def _block_list(self, old: Field, new: Sequence[Value]) -> str:
        """Keep the lines of each element that stays, with their comments."""
        assert isinstance(old.value, list)
        opening = old.tail.rfind("\n", 0, old.parsed.start) + 1
        indent = old.tail[opening : old.parsed.start]
        closing = old.tail.find("\n", old.parsed.end) + 1 or len(old.tail)
        block = old.tail[opening:closing].removesuffix("\n").removesuffix("\r") + self.newline
        chunks = re.split(rf"(?m)^(?={indent}-[ \t]+[^\s#])", block)[1:]
        for n in range(len(chunks) - 1):
            # A comment between two elements is about the second.
            if own := _UP_TO_CLOSING_COMMENTS.match(chunks[n]):
                chunks[n : n + 2] = own[0], chunks[n][own.end() :] + chunks[n + 1]
        spaced = any(chunk.endswith("\n" + self.newline) for chunk in chunks)
        unused = list(zip(old.value, chunks, strict=False)) if len(chunks) == len(old.value) else []
        identities, written = [identity(element) for element, _ in unused], []
        for element in new:
            was: tuple[Value, str] = None, ""
            if identity(element) in identities:
                was = unused.pop(at := identities.index(identity(element)))
                del identities[at]
            written.append(self._element(element, indent, *was).rstrip("\r\n"))
        joined = (self.newline * (2 if spaced else 1)).join(written)
        return old.tail[:opening] + joined + self.newline + old.tail[closing:]

    def _element(self, new: Value, indent: str, old: Value, chunk: str) -> str:
        if chunk and _same(old, new):
            return chunk
        if not isinstance(new, Mapping) or not (isinstance(old, Mapping) or _fits_a_block(new)):
            return f"{indent}- {yaml_values.render(new)}"
        dash = chunk.find(f"\n{indent}-") + 1 if chunk.lstrip().startswith("#") else 0
        comments, chunk = chunk[:dash], chunk[dash:]
        is_block = isinstance(old, Mapping) and not chunk.lstrip(" \t-").startswith("{")
        lines = chunk.replace("\r\n", "\n").replace("-", " ", 1) if is_block else ""
        inner = re.sub(rf"(?m)^ {{0,{len(lines) - len(lines.lstrip())}}}", "", lines)
        keys = (*new, *map(Layout().key, old if isinstance(old, Mapping) else ()))
        mapping = Fields.parse(inner, Layout(tuple(new), frozenset(keys), tight=frozenset(keys)), "\n")
        for key in keys:
            mapping = mapping.set(key, new.get(key))
        text = textwrap.indent(mapping.text, indent + "  ").replace("\n", self.newline)
        return f"{comments}{indent}- {text.lstrip()}"


@lru_cache(maxsize=256)
def _parsed_field(key: str, head: str, tail: str, line: int, reader: Reader) -> Field:
    """Most lines of an item are the same as in the items before it."""
    return Field(key, head, tail, reader(tail, line))


def _unquoted(key: str) -> str:
    if key.startswith(('"', "'")):
        with suppress(Unreadable):
            return str(yaml_values.parse(f" {key}", 1).value)
    return key


def _lined_up(text: str, newline: str, line: int) -> tuple[str, dict[str, int]] | None:
    """YAML may also be one `{…}`, or be indented as a whole. This gives it with each key at the start of a line, and
    the rows that the keys came from where those differ."""
    above = _PREAMBLE.match(text)
    preamble = above[0] if above else ""
    rest, skipped = text[len(preamble) :], preamble.count("\n")
    if rest.lstrip(" ").startswith("{"):
        parsed = yaml_values.parse(" " + rest, line + skipped)
        if isinstance(parsed.value, Mapping):
            keys = (
                f"{yaml_values.render(key)}: {yaml_values.render(value)}".rstrip()
                for key, value in parsed.value.items()
            )
            plain = preamble + "".join(row + newline for row in (*yaml_values.comments_in("k: " + rest), *keys))
            return plain, {key: skipped + parsed.rows[key,] for key in parsed.value}
    indent = len(rest) - len(rest.lstrip(" "))
    if indent and all(row.startswith(" " * indent) or row.strip()[:1] in ("", "#") for row in rest.split("\n")):
        return preamble + re.sub(rf"(?m)^ {{1,{indent}}}", "", rest), {}
    return None


def _refuse_swallowed_key(field: Field, layout: Layout, line: int) -> None:
    """A stray space before a key would make its line part of the value above."""
    written = field.tail[field.parsed.start : field.parsed.end]
    if layout.is_literal(field.key) and not written.startswith(('"', "'", "|", ">", "!")):
        _refuse_indented_key(
            field.head + field.tail, line, lambda gap, key: len(gap) == 1 or layout.key(key) in layout.order
        )
    elif isinstance(field.value, Mapping) and field.key in layout.order:
        _refuse_indented_key(field.tail, line, lambda gap, key: len(gap) == 1 and layout.key(key) in layout.order)


def _refuse_indented_key(text: str, line: int, is_stray: Callable[[str, str], bool]) -> None:
    for found in _INDENTED_KEY.finditer(text):
        if is_stray(found[1], found[2]):
            where = line + text.count("\n", 0, found.start())
            raise Unreadable(where, f"broken YAML: {found[2]} is indented", "remove the space before it")


def identity(element: Value) -> Value:
    """What makes two list elements the same one: a column's id, or else the whole value."""
    return element.get("id", element) if isinstance(element, Mapping) else element


def as_list(value: Value) -> list[Value]:
    """`[a, b]`, `a, b` and `a` are all lists."""
    if isinstance(value, str):
        return [part.strip() for part in value.split(",") if part.strip()]
    return [value] if isinstance(value, Mapping) else list(value or ())


def _same(old: Value, new: Value) -> bool:
    normal: Callable[[Value], Value] = as_list if isinstance(new, list | tuple) else lambda value: value
    return normal(old) == normal(new)


def _is_flat(value: Value) -> bool:
    return all(isinstance(element, str) for element in as_list(value))


def _fits_a_block(mapping: Mapping[str, Value]) -> bool:
    """A block is written without its empty values, and with no quotes around its keys."""
    return bool(mapping) and all(key.isidentifier() and value for key, value in mapping.items())


def _comment_of(text: str) -> str:
    comment = text.partition("\n")[0].strip()
    return f" {comment}" if comment else ""


def _render_like(written: str, old: Value, new: Value) -> str:
    """The new value in the quoting and list style of the old."""
    quote = next((mark for mark in "\"'" if written.lstrip("[ ").startswith(mark)), None)
    if isinstance(new, list | tuple) and new and isinstance(old, str) and not quote:
        elements = [yaml_values.render_element(element) for element in new]
        if elements == list(new):
            return ", ".join(elements)
    return yaml_values.render(new, quote)
