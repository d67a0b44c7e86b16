"""Which sections of guidelines and playbooks a run is told. A heading says so, as `## Release (when: wrap-up)`."""

import re
from collections.abc import Iterator, Set
from enum import StrEnum

from mustered.model.frozen import frozen
from mustered.rules.run_roles import Moment

_HEADING = re.compile(r"(#{1,6})[ \t]")
_FENCE = re.compile(r" {0,3}(`{3,}|~{3,})")
_WHEN = re.compile(r"\(when:([^()]*)\)[ \t#]*$", re.IGNORECASE)
_TERM = re.compile(r"(not? )?(.*)")


class Fact(StrEnum):
    REPOSITORY = "repository"
    RELEASES = "releases"
    """The board has separate development and production branches."""
    STAGING = "staging"
    RELEASED = "released"
    """All of the issue's code is in production."""


@frozen
class Occasion:
    moment: Moment | None
    """None for a run that has no item."""
    facts: Set[Fact] = frozenset()


WORDS = (*Moment, *Fact)


def for_occasion(text: str, occasion: Occasion) -> str:
    """A section goes with its subsections. One whose heading has an unknown word is kept, so a typo hides nothing."""
    kept, skipping = [], 0
    for line, level, when in _lines(text):
        if skipping and not 0 < level <= skipping:
            continue
        skipping = 0
        if not when or _unknown(when[1]):
            kept.append(line)
        elif _holds(when[1], occasion):
            kept.append(line[: when.start()].rstrip())
        else:
            skipping = level
    return "\n".join(kept).strip()


def unknown_words(text: str) -> list[str]:
    return [word for _, _, when in _lines(text) if when for word in _unknown(when[1])]


def _lines(text: str) -> Iterator[tuple[str, int, re.Match[str] | None]]:
    """Each with its level as a heading, or 0, and its condition."""
    fence = ""
    for line in text.splitlines():
        mark = found[1] if (found := _FENCE.match(line)) else ""
        heading = None if fence else _HEADING.match(line)
        fence = mark if not fence else "" if mark.startswith(fence) else fence
        yield line, len(heading[1]) if heading else 0, _WHEN.search(line) if heading else None


def _terms(condition: str) -> list[tuple[str, bool]]:
    """Each word, and whether it is to hold."""
    found = (_TERM.match(" ".join(term.lower().split())) for term in condition.split(","))
    return [(term[2].replace(" ", "-"), not term[1]) for term in found if term and term[2]]


def _unknown(condition: str) -> list[str]:
    return [word for word, _ in _terms(condition) if word not in WORDS]


def _holds(condition: str, occasion: Occasion) -> bool:
    """Any one of the moments will do. All else has to be so."""
    terms, true = _terms(condition), {occasion.moment, *occasion.facts}
    moments = {word for word, is_wanted in terms if is_wanted and word in set(Moment)}
    others = all((word in true) == is_wanted for word, is_wanted in terms if word not in moments)
    return others and (not moments or occasion.moment in moments)
