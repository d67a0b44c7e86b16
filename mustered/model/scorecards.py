"""One check of a routine's scorecard."""

import re
from enum import StrEnum
from math import prod

from mustered.model.errors import Invalid
from mustered.model.frozen import frozen
from mustered.model.names import one_line

MOST_CHECKS = 20
_NAME_CHARS = 60
_VALUE_CHARS = 300
_MOST_REPEATS = 20_000
_KIND = r"(?P<kind>contains|not[_ -]contains|matches):?\s+"
# A name or a value may itself hold “contains”, so the less ambiguous forms go first.
_FORMS = (
    rf'(?P<name>){_KIND}(?P<value>".*")',
    rf"(?P<name>\S.*?)(?:\s\s|\t|:\s)\s*{_KIND}(?P<value>.+)",
    rf'(?P<name>.*?)(?<!\S){_KIND}(?P<value>".*")',
    rf"(?P<name>.*?)(?<!\S){_KIND}(?P<value>.+)",
)


class CheckKind(StrEnum):
    CONTAINS = "contains"
    NOT_CONTAINS = "not_contains"
    MATCHES = "matches"


@frozen
class Check:
    name: str
    kind: CheckKind
    value: str

    def __str__(self) -> str:
        """The form that `parse_check` reads."""
        return f'{self.name}  {self.kind} "{self.value}"'.lstrip()


def parse_check(line: str) -> Check:
    """`[NAME] KIND VALUE`, as `mentions total  contains "total"`."""
    text = line.strip()[: 2 * (_NAME_CHARS + _VALUE_CHARS)]
    found = next(filter(None, (re.fullmatch(form, text, re.IGNORECASE | re.ASCII) for form in _FORMS)), None)
    if not found:
        hint = 'write a name, then contains, not_contains or matches, then the text: has a total contains "total"'
        raise Invalid(f"“{text[:80]}” is not a check", hint=hint)
    value, kind = found["value"], CheckKind(re.sub("[ -]", "_", found["kind"].lower()))
    return checked(
        found["name"], kind, value[1:-1] if len(value) > 1 and value[0] + value[-1] in ('""', "“”", "''") else value
    )


def checked(name: str, kind: CheckKind, value: str) -> Check:
    check = Check(one_line(name), kind, value)
    if not value.strip() or "\n" in value:
        raise Invalid(f"{kind} needs one line of text to look for", hint=f'write `{kind}: "some text"`')
    if len(check.name) > _NAME_CHARS or len(value) > _VALUE_CHARS:
        message = f"a check's name is at most {_NAME_CHARS} characters long, and its text {_VALUE_CHARS}"
        raise Invalid(message, hint="shorten it")
    if kind is CheckKind.MATCHES:
        _check_pattern(value)
    return check


def _check_pattern(pattern: str) -> None:
    import regex  # Most workspaces have no pattern.

    # Compiling unrolls counted repeats, and has no time limit.
    counts = [(after, int(n) or 1) for after, n in re.findall(r"(\)?)\{([0-9]+)", "".join(pattern.split()))]
    if prod(n for after, n in counts if after) * max([1, *(n for after, n in counts if not after)]) > _MOST_REPEATS:
        raise Invalid(f"the pattern {pattern} repeats more than {_MOST_REPEATS:,} times", hint="use + or *")
    try:
        regex.compile(pattern, regex.MULTILINE)
    except Exception as error:  # noqa: BLE001 (the package also raises KeyError, ValueError and others)
        raise Invalid(f"{pattern} is not a regular expression: {error}", hint="correct it") from None
