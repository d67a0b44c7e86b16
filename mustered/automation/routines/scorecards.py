"""Grading a run's output against its routine's checks."""

from unicodedata import normalize

from mustered.model.journals import Grade
from mustered.model.routines import Routine
from mustered.model.scorecards import Check, CheckKind
from mustered.rules.closing_lines import Reply

_PATTERN_SECONDS = 1.0


def scorecard(routine: Routine, reply: Reply) -> tuple[Grade, ...]:
    """A goal has one check more: that the agent reports it done."""
    said = f"the reply {'says' if reply.is_done else 'does not say'} GOAL: done"
    done = [Grade("reported done", reply.is_done, said)] if routine.goal else []
    return *done, *(grade(check, reply.output) for check in routine.checks)


def grade(check: Check, output: str) -> Grade:
    passed, reason = _match(check.value, output) if check.kind is CheckKind.MATCHES else _look_for(check, output)
    return Grade(check.name or f"{check.kind} {check.value}", passed, reason)


def _look_for(check: Check, output: str) -> tuple[bool, str]:
    wanted, text = (normalize("NFC", each).casefold() for each in (check.value, output))
    at = text.find(wanted)
    line = text.count("\n", 0, at) + 1
    reason = f"“{check.value}” is on line {line}" if at >= 0 else f"“{check.value}” is not in the output"
    return (at >= 0) == (check.kind is CheckKind.CONTAINS), reason


def _match(pattern: str, output: str) -> tuple[bool, str]:
    """The reason goes into the receipt, so it quotes none of the output."""
    import regex

    try:
        found = regex.search(pattern, output, regex.MULTILINE, timeout=_PATTERN_SECONDS)
    except (TimeoutError, MemoryError):
        return False, f"{pattern} was stopped after {_PATTERN_SECONDS:g} s"
    line = output.count("\n", 0, found.start()) + 1 if found else None
    return bool(found), f"{pattern} matches on line {line}" if found else f"nothing matches {pattern}"
