"""How things are named. An item is `WEB-12-fix-login.k7f3x9`: reference, slug and permanent id."""

import re
from enum import StrEnum
from typing import TypeVar

from mustered.model.errors import Invalid, suggest
from mustered.model.frozen import frozen

E = TypeVar("E", bound=StrEnum)

BOARD_KEY = r"[A-Z][A-Z0-9]{0,9}"
HANDLE = r"[a-z0-9](?:[a-z0-9_-]{0,38})"
ID = r"[a-z0-9]{6}"
NOBODY = ("none", "nobody", "unassigned", "null", "-")

_NAME = re.compile(rf"({BOARD_KEY})-([1-9][0-9]{{0,8}})(?:-([a-z0-9-]+))?\.({ID})")
_LEADING_REF = re.compile(rf"#?({BOARD_KEY})-0*([1-9][0-9]{{0,8}})(?![0-9])", re.IGNORECASE | re.ASCII)
_LINK = re.compile(rf"{_LEADING_REF.pattern}(?:-[a-z0-9-]+)?(?:\.{ID})?(?:\.md)?", re.IGNORECASE | re.ASCII)
_TRAILING_ID = re.compile(rf"\.({ID})(?:\.md)?$")
_GAPS = re.compile(r"[ \x00-\x1f\x7f-\x9f\u2028\u2029]+")


@frozen
class ItemName:
    key: str
    number: int
    slug: str
    id: str

    @classmethod
    def parse(cls, text: str) -> "ItemName | None":
        match = _NAME.fullmatch(text)
        return cls(match[1], int(match[2]), match[3] or "", match[4]) if match else None

    @property
    def ref(self) -> str:
        return f"{self.key}-{self.number}"

    def __str__(self) -> str:
        return f"{self.ref}-{self.slug}.{self.id}" if self.slug else f"{self.ref}.{self.id}"


def leading_ref(text: str) -> tuple[str, int] | None:
    """The board key and number that a text starts with, in any letter case."""
    match = _LEADING_REF.match(text)
    return (match[1].upper(), int(match[2])) if match else None


def is_link(text: str) -> bool:
    """Whether a text is one reference or item name, and nothing else."""
    return _LINK.fullmatch(text) is not None


def link_ref(link: str) -> str:
    """The reference in a link as written: `web-12` and `WEB-12-fix-login.k7f3x9` both give `WEB-12`."""
    found = leading_ref(link)
    return f"{found[0]}-{found[1]}" if found else link


def link_id(link: str) -> str | None:
    """The permanent id in a link, or None for a bare reference."""
    match = _TRAILING_ID.search(link)
    return match[1] if match and leading_ref(link) else None


def link_target(link: str) -> str:
    """What a link resolves by: its id if it has one, else its reference."""
    return (link_id(link) or link_ref(link)) if is_link(link) else link


def new_id(length: int = 6, *, source: bytes | None = None) -> str:
    """Random, or always the same for one `source`."""
    from random import Random, SystemRandom  # Reads never need it.

    random = SystemRandom() if source is None else Random(source)
    return "".join(random.choices("23456789abcdefghjkmnpqrstuvwxyz", k=length))


def as_handle(text: str) -> str:
    return text.strip().removeprefix("@").lower()


def as_skill(text: str) -> str:
    return "-".join(text.lower().split())


def optional_word(text: str | None) -> str | None:
    """People write `none` for an empty value."""
    return None if not text or not text.strip() or text.strip().lower() in NOBODY else text.strip()


def optional_handle(text: str | None) -> str | None:
    return as_handle(optional_word(text) or "") or None


def optional_skill(text: str | None) -> str | None:
    return as_skill(optional_word(text) or "") or None


def parse_choice(choices: type[E], text: str, noun: str) -> E:
    try:
        return choices(text.lower())
    except ValueError:
        raise Invalid(f"“{text}” is not a {noun}", hint=suggest(text, choices)) from None


def one_line(text: str) -> str:
    """The text with each run of spaces, line breaks and control characters as one space."""
    return _GAPS.sub(" ", text).strip()


def slugify(text: str, fallback: str) -> str:
    from anyascii import anyascii  # Reads never need it.

    slug = re.sub(r"[^a-z0-9]+", "-", anyascii(text).lower().replace("'", "")).strip("-")
    return (slug if len(slug) <= 40 else slug[:41].rsplit("-", 1)[0][:40]) or fallback


def code_span(line: str) -> str:
    """As inline code in Markdown, where nothing in it is markup, a link or a mention."""
    ticks = "`" * max([1, *(len(run) + 1 for run in re.findall(r"`+", line))])
    gap = " " * ("`" in line or not line)
    return f"{ticks}{gap}{line}{gap}{ticks}"


def fence_for(text: str) -> str:
    """A Markdown code fence that nothing in the text can close."""
    return "`" * max([3, *(len(run) + 1 for run in re.findall(r"`+", text))])
