"""A Markdown file with frontmatter. Reading and writing it back gives the same bytes."""

import codecs
import re
from collections.abc import Mapping
from dataclasses import replace

from frontmatter.default_handlers import YAMLHandler

from mustered.files.errors import Unreadable
from mustered.files.frontmatter import Fields, Layout, as_list
from mustered.files.yaml_values import Value, render
from mustered.model import input_limits
from mustered.model.frozen import frozen

# The library's own boundary swallows the blank lines after it, and with them the offsets.
_FENCE = re.compile(r"^-{3,}[ \t]*(?:\r?\n|\Z)", re.MULTILINE)
_NEARLY_A_FENCE = re.compile(r"^[ \t]*+(?:--|[\u2013\u2014]|\.\.\.)", re.MULTILINE)
_SPLITTER = YAMLHandler(fm_boundary=_FENCE)
_CONFLICT_OR_CODE = re.compile(r"^(?:(```+|~~~+)|<{7}(?: |\r?$))", re.MULTILINE)
_YES, _NO = ("true", "yes", "on", "1"), ("false", "no", "off", "0")
_CRLF = re.compile(r"\r(?<!\r\r)\r*\n")
"""Tried only where a run of carriage returns starts, or a long run would take minutes."""
_BLANK_LINES = re.compile(r"(?:[ \t]*\r?\n)*")


@frozen
class Document:
    fields: Fields
    opening: str = ""
    closing: str = ""
    raw_body: str = ""
    bom: bool = False
    fenced: bool = True
    """False for a plain YAML file, which is all fields."""

    @classmethod
    def new(cls, layout: Layout, fields: Mapping[str, Value], body: str = "") -> "Document":
        return cls(Fields(layout)).updated(fields).with_body(body)

    @staticmethod
    def fresh(layout: Layout, fields: Mapping[str, Value], body: str) -> bytes:
        """The bytes of a new file, written in one pass. For thousands of files, `new` is too slow."""
        text = ""
        for key in (*(key for key in layout.order if key in fields), *(k for k in fields if k not in layout.order)):
            if fields[key] or key not in layout.optional:
                gap = "\n" if text and key not in layout.tight else ""
                text += f"{gap}{key}: {render(fields[key])}".rstrip() + "\n"
        return (f"---\n{text}---\n" + (f"\n{clean}\n" if (clean := clean_body(body)) else "")).encode()

    @classmethod
    def parse(cls, data: bytes, layout: Layout, *, fenced: bool = True, quoting: bool = False) -> "Document":
        """With `quoting`, conflict markers in the body are taken for quoted text."""
        text, bom = decode(data), data.startswith(codecs.BOM_UTF8)
        newline = "\r\n" if text.partition("\n")[0].endswith("\r") else "\n"
        if not quoting:
            _refuse_conflict(text)
        if not fenced:
            return cls(_fields(text, layout, newline, 1), bom=bom, fenced=False)
        rest = _without_blank_lines(text)
        if rest.startswith("---\r") and "\n" not in rest:
            raise Unreadable(1, "the lines end in a carriage return alone", "save it with LF or CRLF line ends")
        if not _SPLITTER.detect(rest):
            return cls(Fields(layout, newline), raw_body=text, bom=bom)
        try:
            front, body = _SPLITTER.split(rest)
        except ValueError:
            near = _NEARLY_A_FENCE.search(text, text.index("---") + 3)
            line = text.count("\n", 0, near.start()) + 1 if near else 1
            raise Unreadable(line, "the frontmatter never ends", "close it with a line of ---") from None
        opening = text[: len(text) - len(rest) + rest.index("\n") + 1]
        closing = text[len(opening) + len(front) : len(text) - len(body)]
        return cls(_fields(front, layout, newline, opening.count("\n") + 1), opening, closing, body, bom)

    def to_bytes(self) -> bytes:
        text = self.opening + self.fields.text + self.closing + self.raw_body
        return text.encode("utf-8-sig" if self.bom else "utf-8")

    @property
    def body(self) -> str:
        """The body with plain line ends and no blank lines around it. An indent on its first line stays."""
        return clean_body(self.raw_body)

    @property
    def lines(self) -> dict[str, int]:
        return self.fields.lines(self.opening.count("\n") + 1)

    def line(self, key: str, *path: str | int) -> int:
        """The line of an element or a key within a value, or else of the nearest one that holds it."""
        field = self.fields.field(key)
        rows = field.parsed.rows if field and not (self.fields.original and self.fields.original.rows) else {}
        return self.lines.get(key, 1) + next((rows[path[:n]] for n in range(len(path), 0, -1) if path[:n] in rows), 0)

    def get(self, key: str) -> Value:
        field = self.fields.field(key)
        return field.parsed.value if field else None

    def text(self, key: str) -> str | None:
        """A single value. A list of one counts as its element."""
        if (value := self.get(key)) is None:
            return None
        if isinstance(value, list) and len(value) < 2:
            value = value[0] if value else None
        if value is None or isinstance(value, str):
            return value.strip() or None if value else None
        raise Unreadable(self.lines[key], f"{key} must be a single value", f"write `{key}: value`")

    def flag(self, key: str) -> bool:
        word = (self.text(key) or "false").lower()
        if word not in _YES + _NO:
            raise Unreadable(self.lines[key], f"{key} is “{word}”", "write true or false")
        return word in _YES

    def words(self, key: str) -> tuple[str, ...]:
        if not (elements := as_list(self.get(key))):
            return ()
        if not all(isinstance(element, str) for element in elements):
            odd = next(n for n, element in enumerate(elements) if not isinstance(element, str))
            raise Unreadable(self.line(key, odd), f"{key} must be a plain list", f"write `{key}: [a, b]`")
        return tuple(dict.fromkeys(str(element).strip() for element in elements if str(element).strip()))

    def updated(self, changes: Mapping[str, Value]) -> "Document":
        fields = self.fields
        for key, value in changes.items():
            fields = fields.set(key, value)
        return self.with_fields(fields)

    def with_fields(self, fields: Fields) -> "Document":
        if self.opening or not self.fenced or not fields.text:
            return replace(self, fields=fields)
        fence = "---" + fields.newline
        body = fields.newline + _without_blank_lines(self.raw_body) if self.raw_body.strip() else ""
        return replace(self, fields=fields, opening=fence, closing=fence, raw_body=body)

    def with_body(self, body: str) -> "Document":
        body, newline = clean_body(body), self.fields.newline
        if body == self.body:
            return self
        opening, closing = self.opening, self.closing.rstrip("\r\n") + newline if self.closing else ""
        if not opening and _SPLITTER.detect(body):
            # Without frontmatter of its own, a body that starts with a rule would be read as one.
            opening = closing = "---" + newline
        lead = self.raw_body.removesuffix(_without_blank_lines(self.raw_body)) if self.body else newline
        raw = (lead if opening else "") + body.replace("\n", newline) + newline if body else ""
        return replace(self, opening=opening, closing=closing, raw_body=raw)


def clean_body(text: str) -> str:
    return _without_blank_lines(without_crlf(text)).rstrip()


def without_crlf(text: str) -> str:
    """A carriage return that no line feed follows stays."""
    return _CRLF.sub("\n", text)


def decode(data: bytes) -> str:
    check_size(len(data))
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise Unreadable(line, "the file is not UTF-8 text", "save it as UTF-8") from None
    if "\0" in text:
        raise Unreadable(
            text.count("\n", 0, text.index("\0")) + 1, "the text holds a NUL character", "save it as UTF-8 text"
        )
    return text


def check_size(size: int) -> None:
    if size > input_limits.TEXT_FILE_BYTES:
        limit = input_limits.in_words(input_limits.TEXT_FILE_BYTES)
        raise Unreadable(1, f"the text is larger than the limit of {limit}", "shorten it, or attach it as a file")


def _without_blank_lines(text: str) -> str:
    blank = _BLANK_LINES.match(text)
    return text[blank.end() :] if blank else text


def _fields(text: str, layout: Layout, newline: str, first_line: int) -> Fields:
    if len(text.encode()) > input_limits.FRONTMATTER_BYTES:
        limit = input_limits.in_words(input_limits.FRONTMATTER_BYTES)
        raise Unreadable(1, f"the frontmatter is larger than the limit of {limit}", "move long text to the body")
    return Fields.parse(text, layout, newline, first_line)


def _refuse_conflict(text: str) -> None:
    """Markers inside a code block are an example, such as in a bug report about merging."""
    if "\n>>>>>>>" not in text:
        return
    fence = None
    for match in _CONFLICT_OR_CODE.finditer(text):
        if match[1]:
            fence = match[1] if fence is None else None if match[1].startswith(fence) else fence
        elif fence is None:
            raise Unreadable(
                text.count("\n", 0, match.start()) + 1,
                "the text holds merge conflict markers",
                "keep the right lines and delete the <<<<<<<, ======= and >>>>>>> lines, "
                "or put an example in a ``` block",
            )
