"""One YAML value: reading it with every scalar kept as text, and writing it."""

import re
from bisect import bisect_left
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import field
from itertools import pairwise
from typing import Any, TypeAlias

import yaml
from yaml.reader import ReaderError

from mustered.files import yaml_faults
from mustered.files.errors import Unreadable
from mustered.model.frozen import frozen
from mustered.model.input_limits import NESTED_BRACKETS

Value: TypeAlias = "str | Sequence[Value] | Mapping[str, Value] | None"
Path: TypeAlias = tuple[str | int, ...]


class Bare(str):
    """Text that is written without quotes, because it is meant as a date or a number."""


@frozen
class Parsed:
    value: Value
    start: int
    end: int
    rows: Mapping[Path, int] = field(default_factory=dict, compare=False)
    """How many lines below the key each nested element or key stands."""


_WORD = r"\w[\w./+-]*(?::[\w./+-]+)*"
# Nearly every value is one word or a list of words. PyYAML reads those alike, 50 times slower.
_SIMPLE = re.compile(rf"[ \t]*({_WORD}|\[(?:{_WORD}(?:, {_WORD})*)?\])\s*", re.ASCII)
_PHRASE = r"\w(?:[\w./()+@#-]|:(?=\w)| (?=[\w(]))*"
_PLAIN = re.compile(_PHRASE, re.ASCII)
_ONE_LINE = rf"(?:({_PHRASE})|'([ -&(-~]+)')\r?\n"
_PLAIN_LINE = re.compile(rf" +{_ONE_LINE}[\r\n]*", re.ASCII)
_ELEMENT = re.compile(rf"  - {_ONE_LINE}", re.ASCII)
_PLAIN_LIST = re.compile(rf"\r?\n(?:{_ELEMENT.pattern})+[\r\n]*", re.ASCII)
_QUOTED = re.compile(r"""[^\S\n]*("(?:[^"\\]|\\.)*"|'(?:[^']|'')*')[^\S\n]*(?:[^\S\n]#.*)?(?:\n|\Z)""", re.DOTALL)
_BLOCK_SCALAR = re.compile(r"[ \t]*[|>](?:[+-]?\d?|\d[+-])[ \t]*(?:#.*)?\r?\n[ \t\r\n]")
_BELOW_KEY = re.compile(r"[ \t]*+(?:#(?!\w).*+)?\r?\n(?:[ \t]*+(?:#.*+)?\r?\n)*+(?=[ \t]*\S)")
_YAML_SYNTAX = re.compile(r"""[ \t]*(?:["'|>\[]|- )""")
_TAG = re.compile(r"\s*!(?:!\w+)? ")
_COMMENT_OR_BLANK = re.compile(r"\s*+(#.*+)?\s*|\.\.\.\s*")
_BLANK_ROW = re.compile(r"^[^\S\r\n]++(?=\r?$)", re.MULTILINE)
_CLOSING_GAP = re.compile(r"(?<![^\S\r\n])[^\S\r\n]++(?=#|\r?$)", re.MULTILINE)
# To YAML, `labels: #bug` is a comment. People mean a value, and put a space after the # of a comment.
_HASH_WORD = re.compile(r"[ \t]*#\w.*(?:\n[ \t\r]*(?:#.*)?)*\Z")
# To YAML, `*/15 * * * *` is a broken alias. People mean cron.
_CRON = re.compile(r"[ \t]*(\*[0-9/,]*(?:[ \t]+[\w*][\w*/,#-]*)+)(?:[ \t]+#.*+)?[ \t\r]*(?:\n[ \t\r]*(?:#.*+)?)*\Z")
_NULLS = ("", "~", "null", "Null", "NULL")
_NO_CHARACTER = "an escape in this value stands for no character"


class _Malformed(Exception):
    """Explaining a syntax error takes many parses, so that is put off until no other reading is left."""

    def __init__(self, source: str, error: yaml.MarkedYAMLError) -> None:
        self.source, self.error = source, error


class _Loader(yaml.BaseLoader):
    def check_plain(self) -> bool:
        """YAML reserves `@`, and people write `@ana`."""
        return bool(self.peek() == "@" or super().check_plain())

    def fetch_flow_collection_start(self, kind: Any) -> None:
        """For each token, the scanner goes over all the brackets that are open."""
        if self.flow_level >= NESTED_BRACKETS:
            raise RecursionError
        super().fetch_flow_collection_start(kind)

    def compose_node(self, parent: Any, index: Any) -> Any:
        if self.check_event(yaml.AliasEvent):
            mark = self.peek_event().start_mark  # type: ignore[no-untyped-call]
            raise yaml.MarkedYAMLError(problem="alias", problem_mark=mark)
        return super().compose_node(parent, index)


def parse(text: str, line: int, *, literal: bool = False) -> Parsed:
    """Read what follows a key's colon. An unquoted `literal` value is the rest of its line, whatever it holds."""
    if simple := _SIMPLE.fullmatch(text):
        word = simple[1]
        if word.startswith("["):
            return Parsed([part for part in word[1:-1].split(", ") if part not in _NULLS], *simple.span(1))
        return Parsed(None if word in _NULLS and not literal else word, *simple.span(1))
    if not text.strip():
        return Parsed(None, 0, 0)
    if plain := _PLAIN_LINE.fullmatch(text):
        return Parsed(plain[1] or plain[2], len(text) - len(text.lstrip()), len(text.rstrip()))
    if not literal and _PLAIN_LIST.fullmatch(text):
        found = enumerate(_ELEMENT.findall(text), start=1)
        kept = {row: word or quoted for row, (word, quoted) in found if quoted or word not in _NULLS}
        rows: dict[Path, int] = {(n,): row for n, row in enumerate(kept)}
        return Parsed(list(kept.values()), text.index("-"), len(text.rstrip()), rows)
    if _HASH_WORD.match(text):
        return _rest_of_line(text.partition("\n")[0], line)
    if literal and not _QUOTED.match(text) and not _BLOCK_SCALAR.match(text):
        return _literal(text, line)
    if cron := _CRON.match(text):
        return Parsed(cron[1], *cron.span(1))
    try:
        return _yaml(text, line)
    except _Malformed as malformed:
        raise yaml_faults.explained(malformed.source, line, malformed.error, _first_error) from None


def comments_in(text: str) -> list[str]:
    """The comments of a valid YAML text: whatever starts with # between its tokens."""
    tokens = list(yaml.scan(text, Loader=_Loader))
    gaps = (text[one.end_mark.index : other.start_mark.index] for one, other in pairwise(tokens))
    return [comment.rstrip() for gap in gaps for comment in re.findall("#.*", gap)]


def _literal(text: str, line: int) -> Parsed:
    """Formatters start a long value below its key. There, quotes and lists mean what YAML says."""
    below = _BELOW_KEY.match(text)
    if _TAG.match(text) or (below and _YAML_SYNTAX.match(text, below.end())):
        with suppress(_Malformed):
            if not isinstance((parsed := _yaml(text, line)).value, Mapping):
                return parsed
    comment = text.index("\n") if below else 0
    return _rest_of_line(" " * comment + text[comment:], line)


def _yaml(text: str, line: int) -> Parsed:
    try:
        return _compose(_as_spaces(_BLANK_ROW, text), line)
    except (_Malformed, Unreadable):
        # YAML refuses odd blanks after a value, and a control character in a comment below. The forms above take both.
        rows = _as_spaces(_CLOSING_GAP, text).split("\n")
        while rows[1:] and _COMMENT_OR_BLANK.fullmatch(rows[-1]):
            rows.pop()
        return _compose("\n".join(rows) + "\n", line)


def _as_spaces(gap: re.Pattern[str], text: str) -> str:
    return gap.sub(lambda found: " " * len(found[0]), text)


def _rest_of_line(text: str, line: int) -> Parsed:
    """Indented lines continue the value, as other YAML tools fold long titles."""
    pieces: list[str] = []
    offset = start = end = last = 0
    for n, row in enumerate(text.split("\n")):
        if row.strip() and not (n and _COMMENT_OR_BLANK.fullmatch(row)):
            if n and not row[0].isspace():
                raise Unreadable(line + n, "this line is not `key: value`", "add the key, or indent the line")
            start = start if pieces else offset + len(row) - len(row.lstrip())
            gap = text[end:offset].split("\n")[1:-1] if pieces and n > last + 1 else []
            pieces.append(("\n" * sum(not blank.strip() for blank in gap) or " " * bool(pieces)) + row.strip())
            end, last = offset + len(row.rstrip()), n
        offset += len(row) + 1
    return Parsed("".join(pieces) or None, start, end)


def _compose(text: str, line: int) -> Parsed:
    prefix = "k: "
    first, newline, rest = text.partition("\n")
    padding = len(first) - len(first.lstrip())
    first = " " * padding + first[padding:] if first.strip() else " " * len(first)
    source = prefix + first + newline + rest
    reading = _Reading(source, line)
    try:
        root = yaml.compose(source, Loader=_Loader)
        assert root
        if len(root.value) != 1:
            raise Unreadable(line + reading.row(root.value[1][0]), "this key is malformed", "write `key: value`")
        node = root.value[0][1]
        value = reading.plain(node, ())
    except yaml.MarkedYAMLError as error:
        raise _Malformed(source, error) from None
    except ReaderError as error:
        where = line + source.count("\n", 0, error.position)
        raise Unreadable(where, "this value holds a control character", "remove it") from None
    except (ValueError, OverflowError):
        where = line + source.count("\n", 0, max(source.lower().find("\\u"), 0))
        raise Unreadable(where, _NO_CHARACTER, "write the character itself") from None
    except RecursionError:
        raise Unreadable(line, "this value is nested too deeply", "flatten it") from None
    if node.start_mark.index == node.end_mark.index:
        return Parsed(None, 0, 0)
    end = len(source[: _last_mark(node)].rstrip())
    return Parsed(value, node.start_mark.index - len(prefix), end - len(prefix), reading.rows)


def _first_error(source: str) -> yaml.MarkedYAMLError | None:
    try:
        yaml.compose(source, Loader=_Loader)
    except yaml.MarkedYAMLError as error:
        return error
    except (ValueError, OverflowError, RecursionError):
        return yaml.MarkedYAMLError()
    return None


def _last_mark(node: yaml.Node) -> int:
    """Where a value's text ends. A block's own end mark lies past the comments that follow it."""
    if isinstance(node, yaml.CollectionNode) and not node.flow_style and node.value:
        last = node.value[-1]
        return _last_mark(last[1] if isinstance(node, yaml.MappingNode) else last)
    return int(node.end_mark.index)


class _Reading:
    """Turns nodes into values, and notes the row of each."""

    def __init__(self, source: str, line: int) -> None:
        self.rows: dict[Path, int] = {}
        self._line = line
        self._line_ends = [found.start() for found in re.finditer("\n", source)]

    def row(self, node: yaml.Node) -> int:
        return bisect_left(self._line_ends, int(node.start_mark.index))

    def plain(self, node: yaml.Node, path: Path) -> Value:
        if isinstance(node, yaml.SequenceNode):
            elements: list[Value] = []
            for child in node.value:
                self.rows[*path, len(elements)] = self.row(child)
                if (value := self.plain(child, (*path, len(elements)))) is not None:
                    elements.append(value)
            return elements
        if isinstance(node, yaml.MappingNode):
            entries: dict[str, Value] = {}
            for written, child in node.value:
                if (key := str(self.plain(written, path))) in entries:
                    fix = "keep one of the two lines, or start a list's next entry with a dash"
                    raise Unreadable(self._line + self.row(written), f"{key} is given twice", fix)
                self.rows[*path, key] = self.row(written)
                entries[key] = self.plain(child, (*path, key))
            return entries
        if re.search("[\0\ud800-\udfff]", node.value):
            raise Unreadable(self._line + self.row(node), _NO_CHARACTER, "write the character itself")
        unquoted = isinstance(node, yaml.ScalarNode) and node.style is None
        return None if (unquoted and node.value in _NULLS) or node.tag.endswith(":null") else str(node.value)


def render(value: Value, quote: str | None = None) -> str:
    """A value on one line, in a form that any YAML reader takes for the same text."""
    if value is None:
        return ""
    if isinstance(value, str):
        return value if isinstance(value, Bare) else _scalar(value, quote, in_flow=False)
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{render_element(key)}: {render_element(child)}" for key, child in value.items()) + "}"
    return "[" + ", ".join(render_element(child, quote) for child in value) + "]"


def render_element(value: Value, quote: str | None = None) -> str:
    return _scalar(value, quote, in_flow=True) if isinstance(value, str) else render(value)


def _scalar(text: str, quote: str | None, *, in_flow: bool) -> str:
    plain_text = "".join(text)  # The dumper refuses subclasses of str, such as enums.
    if not quote and _PLAIN.fullmatch(text) and not (in_flow and ":" in text):
        # The dumper writes these alike, 30 times slower.
        is_typed = any(form.match(text) for _, form in yaml.SafeDumper.yaml_implicit_resolvers.get(text[0], ()))
        return f"'{plain_text}'" if is_typed else plain_text
    style = quote if text.isprintable() else '"'
    dumped = yaml.safe_dump(
        [plain_text], default_flow_style=in_flow, default_style=style, allow_unicode=True, width=2**31
    ).rstrip("\n")
    return dumped[1:-1] if in_flow else dumped.removeprefix("- ")
