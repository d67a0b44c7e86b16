"""Reading a call and a result out of a transcript's lines, and writing their values as plain text."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

from pydantic_core import from_json

from mustered.model.frozen import frozen
from mustered.model.terminal_text import without_escapes

Masker = Callable[[str], str]
_CALL = re.compile(r'(.*?) ([{\["].*|null)', re.DOTALL)
_CLAUDES_EXIT = re.compile(r"Exit code (-?\d{1,9})(?:\n|$)")
_CLAUDES_ERROR = re.compile(r"<tool_use_error>(?:Error: )?(.*?)(?:</tool_use_error>)?", re.DOTALL)
_LONG_TEXTS = ("text", "output", "diff", "entries", "briefing", "markdown")
_EMPTY: tuple[object, ...] = (None, "", [], {})


@frozen
class Call:
    tool: str
    arguments: dict[str, Any]


@frozen
class Result:
    text: str
    facts: dict[str, Any]
    """What came as JSON before the text."""
    is_error: bool = False
    exit_code: int | None = None


def call_in(line: str, mask: Masker) -> Call:
    """A line has the tool's name and then its arguments, which a model may have written as anything."""
    found = _CALL.fullmatch(line := without_escapes(line, mask))
    tool, written = (found[1], found[2]) if found else line.partition(" ")[::2]
    call = Call(tool, _arguments(written, mask))
    if call.tool == "use_tool" and isinstance(name := call.arguments.get("name"), str):
        inner = call.arguments.get("arguments")
        beside = {key: value for key, value in call.arguments.items() if key not in ("name", "arguments")}
        inner = inner if isinstance(inner, dict) else _arguments(str(inner or ""), mask)
        return Call(name.strip().removeprefix("mcp__mustered__"), beside | inner)
    return call


def _arguments(written: str, mask: Masker) -> dict[str, Any]:
    value = _value_in(written, mask)
    return value if isinstance(value, dict) else {} if value in _EMPTY else {"input": value}


def result_in(line: str, mask: Masker, *, is_verbatim: bool, has_passed: bool = False) -> Result:
    """What a CLI's own tool has read or printed `is_verbatim`, even if that is JSON or looks like an error."""
    text = without_escapes(line, mask)
    if is_verbatim and has_passed:
        return Result(text, {})
    if exited := _CLAUDES_EXIT.match(text):
        return Result(text[exited.end() :], {}, exit_code=int(exited[1]))
    if error := _CLAUDES_ERROR.fullmatch(text):
        return Result(error[1], {}, is_error=True)
    if is_verbatim or not text.startswith(("{", '["', "[{", '"')):
        return Result(text, {})
    first, _, rest = text.partition("\n")
    value = _value_in(first, mask)
    if value is first or value in _EMPTY:  # It may be JSON that takes several lines.
        whole = _value_in(text, mask)
        value, rest = (value, rest) if whole is text and value is not first else (whole, "")
    if not isinstance(value, dict):
        return Result(f"{plain(value)}\n{rest}", {})
    if isinstance(error := value.get("error"), dict) and "message" in error:
        said = (error["message"], error.get("hint") and f"Hint: {error['hint']}", rest)
        return Result("\n".join(map(str, filter(None, said))), {}, is_error=True)
    long = next((name for name in _LONG_TEXTS if value.get(name) and not rest), "")
    body = value.pop(long, rest)
    return Result("\n".join(map(plain, body)) if isinstance(body, list) else plain(body), value)


def _value_in(written: str, mask: Masker) -> Any:
    """The text itself, where it is no JSON. A line that was cut gives what it has."""
    with suppress(ValueError):
        return _cleaned(from_json(written), mask)
    with suppress(ValueError):
        if written.startswith('{"') and (value := from_json(written, allow_partial="trailing-strings")):
            with suppress(ValueError):  # Whole JSON with something after it is no cut line.
                if value == from_json(written[: written.rindex("}") + 1]):
                    return written
            return _cleaned(value, mask)
    return written


def _cleaned(value: Any, mask: Masker) -> Any:
    if isinstance(value, dict):
        return {without_escapes(key, mask): _cleaned(each, mask) for key, each in value.items()}
    if isinstance(value, list):
        return [_cleaned(each, mask) for each in value]
    return without_escapes(value, mask) if isinstance(value, str) else value


def plain(value: Any) -> str:
    """A line for each field, with no quotes and no escapes."""
    return "\n".join(_lines(value))


def _lines(value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        for key, each in value.items():
            lines = list(_lines(each))
            if len(lines) == 1 and not isinstance(each, dict):
                yield f"{label(key)}: {lines[0].removeprefix('- ') if isinstance(each, list) else lines[0]}"
            elif lines:
                yield from (f"{label(key)}:", *(f"  {line}" for line in lines))
    elif isinstance(value, list):
        for each in value:
            yield from (f"{' ' if n else '-'} {line}" for n, line in enumerate(_lines(each)))
    elif isinstance(value, bool):
        yield "yes" if value else "no"
    elif value not in _EMPTY:
        yield from str(value).split("\n")


def label(key: str) -> str:
    return key.replace("_", " ")
