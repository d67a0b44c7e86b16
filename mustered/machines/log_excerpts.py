"""The part of a failed command's output that says what went wrong: its first errors, and its end."""

import re
from collections.abc import Callable, Iterator, Sequence
from itertools import islice

from mustered.model.terminal_text import as_shown, without_escapes

MOST_CHARS = 5000
_END_CHARS, _NOTES_CHARS, _LINE_CHARS = 1800, 800, 300
_BEFORE, _AFTER = 3, 12
_ERROR = re.compile(
    r"""
      ^E\ {2,} | ^_{3,}\ .*\ _{3,}$ | ^(?:FAIL|ERROR):\  | ^Traceback\      # pytest, unittest
    | ^\s*●\ (?!Console) | ^\s*FAIL\s+\S+\ >\  | ^\s*not\ ok\ (?!.*\#\ TODO)  # Jest, Vitest, TAP
    | ^\s*\d+\ failing | ^✖\ failing | ^npm\ (?:ERR!|error)                 # Mocha, Node, npm
    | ^\s*---\ FAIL | ^panic: | ^\s*\S+\.go:\d+:                            # Go
    | ^error(?:\[\w+\])?:\  | ^thread\ .*\ panicked                         # Rust, and many more
    | [\d)]:\ (?:fatal\ )?error\b | \berror\ TS\d+ | ^\s+\d+:\d+\s+error\s  # compilers, linters
    | ^\S*make\S*:\ \*\*\* | ^\[ERROR\] | ^FAILURE: | ^Failures: | ^fatal:\  | undefined\ reference
    | ^\s*[\w.]*(?:Error|Exception)(?:\ \[\w+\])?:\  | command\ not\ found
    """,
    re.VERBOSE,
)
_PASSING = re.compile(
    r"\s*(?:--- PASS|=== (?:RUN|PAUSE|CONT)|[✓✔√] |PASS |ok \d+ |\S+::\S+ PASSED )|test .* \.\.\. ok$"
)
_NO_NETWORK = re.compile(
    "ENOTFOUND|EAI_AGAIN|ENETUNREACH|getaddrinfo|name resolution|name or service not known|resolve host|dns error"
    "|network is unreachable|dial (?:tcp|udp)|UnknownHostException|network connection|failed to establish a new conn",
    re.IGNORECASE,
)


def of(output: str, notes: Sequence[str], mask: Callable[[str], str]) -> str:
    """Masking comes after the colours have gone, which may split a secret, and before any cut."""
    plain = "\n".join(line.rstrip() for line in as_shown(without_escapes(mask(output), mask)).split("\n"))
    lines = [_fitted(line) for line in plain.strip("\n").split("\n")]
    said = mask("\n".join(notes))[:_NOTES_CHARS]
    room = MOST_CHARS - len(said) - 2
    if sum(len(line) + 1 for line in lines) > room:
        lines = [line for line in lines if not _PASSING.match(line)]
        lines = list(_with_gaps(lines, _chosen(lines, room)))
    return "\n\n".join(filter(None, ("\n".join(lines), said)))


def wants_network(output: str) -> bool:
    return bool(_NO_NETWORK.search(output))


def _fitted(line: str) -> str:
    return line if len(line) <= _LINE_CHARS else f"{line[: _LINE_CHARS - 100]} … {line[-97:]}"


def _chosen(lines: list[str], room: int) -> set[int]:
    """The end, then the lines around each error from the first on, then more of the end."""
    chosen, backwards = set[int](), range(len(lines) - 1, -1, -1)
    used = gap = len(_gap(len(lines))) + 1

    def take(numbers: range, most: int) -> bool:
        nonlocal used
        for number in (number for number in numbers if number not in chosen):
            is_apart = not {number - 1, number + 1} & chosen
            if (more := used + len(lines[number]) + 1 + gap * is_apart) > most:
                return False
            used = more
            chosen.add(number)
        return True

    take(backwards, _END_CHARS)
    for error in islice((number for number, line in enumerate(lines) if _ERROR.search(line)), MOST_CHARS):
        after, before = range(error, min(error + _AFTER, len(lines))), range(error, max(error - _BEFORE, 0) - 1, -1)
        if not (take(after, room) and take(before, room)):
            break
    take(backwards, room)
    return chosen


def _with_gaps(lines: list[str], chosen: set[int]) -> Iterator[str]:
    expected = 0
    for number in sorted(chosen):
        yield from [_gap(number - expected)] * (number > expected)
        yield lines[number]
        expected = number + 1


def _gap(lines: int) -> str:
    return f"(… {lines:,} left out)"
