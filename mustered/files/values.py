"""One YAML value: reading it with every scalar kept as text, and writing it."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import yaml

from mustered.files.errors import Unreadable
from mustered.model.frozen import frozen
from mustered.model.limits import NESTED_BRACKETS

Value: TypeAlias = "str | Sequence[Value] | Mapping[str, Value] | None"


class Bare(str):
    """Text that is written without quotes, because it is meant as a date or a number."""


@frozen
class Parsed:
    value: Value
    start: int
    end: int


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
_BLOCK_SCALAR = re.compile(r"[ \t]*[|>][+-]?\d?[ \t]*(?:#.*)?\r?\n[ \t\r\n]")
_COMMENT_OR_BLANK = re.compile(r"\s*+(#.*+)?\s*|\.\.\.\s*")
_BLANK_ROW = re.compile(r"^[^\S\r\n]++(?=\r?$)", re.MULTILINE)
_CLOSING_GAP = re.compile(r"(?<![^\S\r\n])[^\S\r\n]++(?=#|\r?$)", re.MULTILINE)
# To YAML, `labels: #bug` is a comment. People mean a value, and put a space after the # of a comment.
_HASH_WORD = re.compile(r"[ \t]*#\w.*(?:\n[ \t\r]*(?:#.*)?)*\Z")
# To YAML, `*/15 * * * *` is a broken alias. People mean cron.
_CRON = re.compile(r"[ \t]*(\*[0-9/,]*(?:[ \t]+[\w*][\w*/,#-]*)+)(?:[ \t]+#.*+)?[ \t\r]*(?:\n[ \t\r]*(?:#.*+)?)*\Z")
_NULLS = ("", "~", "null", "Null", "NULL")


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
            raise yaml.MarkedYAMLError(problem="YAML aliases (*name) are not allowed", problem_mark=mark)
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
        elements = [word or quoted for word, quoted in _ELEMENT.findall(text) if quoted or word not in _NULLS]
        return Parsed(elements, text.index("-"), len(text.rstrip()))
    if _HASH_WORD.match(text):
        return _rest_of_line(text.partition("\n")[0], line)
    if literal and not _QUOTED.match(text) and not _BLOCK_SCALAR.match(text):
        return _rest_of_line(text, line)
    if cron := _CRON.match(text):
        return Parsed(cron[1], *cron.span(1))
    try:
        return _compose(_as_spaces(_BLANK_ROW, text), line)
    except Unreadable:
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
    offset = start = end = 0
    for n, row in enumerate(text.split("\n")):
        if row.strip() and not (n and _COMMENT_OR_BLANK.fullmatch(row)):
            if n and not row[0].isspace():
                raise Unreadable(line + n, "this line is not `key: value`", "add the key, or indent the line")
            start = start if pieces else offset + len(row) - len(row.lstrip())
            end = offset + len(row.rstrip())
            pieces.append(row.strip())
        offset += len(row) + 1
    return Parsed(" ".join(pieces) or None, start, end)


def _compose(text: str, line: int) -> Parsed:
    prefix = "k: "
    first, newline, rest = text.partition("\n")
    padding = len(first) - len(first.lstrip())
    first = " " * padding + first[padding:] if first.strip() else " " * len(first)
    source = prefix + first + newline + rest
    try:
        root = yaml.compose(source, Loader=_Loader)
        assert root
        if len(root.value) != 1:
            raise Unreadable(line + root.value[1][0].start_mark.line, "this key is malformed", "write `key: value`")
        node = root.value[0][1]
        value = _plain(node)
    except yaml.MarkedYAMLError as error:
        mark = error.context_mark or error.problem_mark
        cause = " ".join(filter(None, (error.context, error.problem)))
        where = line + (mark.line if mark else 0)
        raise Unreadable(where, f"broken YAML: {cause}", "correct this line, or quote the value") from None
    except yaml.YAMLError:
        raise Unreadable(line, "this value holds a control character", "remove it") from None
    except (ValueError, OverflowError):
        raise Unreadable(
            line, "an escape in this value stands for no character", "write the character itself"
        ) from None
    except RecursionError:
        raise Unreadable(line, "this value is nested too deeply", "flatten it") from None
    if node.start_mark.index == node.end_mark.index:
        return Parsed(None, 0, 0)
    end = len(source[: _last_mark(node)].rstrip())
    return Parsed(value, node.start_mark.index - len(prefix), end - len(prefix))


def _last_mark(node: yaml.Node) -> int:
    """Where a value's text ends. A block's own end mark lies past the comments that follow it."""
    if isinstance(node, yaml.CollectionNode) and not node.flow_style and node.value:
        last = node.value[-1]
        return _last_mark(last[1] if isinstance(node, yaml.MappingNode) else last)
    return int(node.end_mark.index)


def _plain(node: yaml.Node) -> Value:
    if isinstance(node, yaml.SequenceNode):
        return [value for child in node.value if (value := _plain(child)) is not None]
    if isinstance(node, yaml.MappingNode):
        return {str(_plain(key)): _plain(child) for key, child in node.value}
    if b"\0" in node.value.encode():  # Half of a surrogate pair fails to encode.
        raise ValueError
    unquoted = isinstance(node, yaml.ScalarNode) and node.style is None
    return None if unquoted and node.value in _NULLS else str(node.value)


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
