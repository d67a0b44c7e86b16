"""One word or phrase of a query. The index knows only letters and digits, so its symbols are checked in the hits."""

import re

from mustered.model.frozen import frozen
from mustered.store.index.search_text import WORD, searchable

_LETTERS = "0-9a-z\u00df-\u1fff"
_OPENING, _CLOSING = " \"'`([{‘“«„¿¡「『", " \"'`)]}’”».,;:!?。、」』"
_PROSE = re.compile(r"[^\W_]+(?:[-‐–—'’, ]+[^\W_]+)*|[-–—.,;:'\"]")
"""People write `sign-in` and `sign in` for one thing."""
_VERSION = re.compile(r"v?(\d+(?:\.\d+)+.*)")
_LANGUAGES = ("c", "f")
"""Each is another language with a + or # after it."""


@frozen
class Literal:
    """Text that a hit must hold as it is. Each end has the characters that must not stand beside it."""

    text: str
    before: str = ""
    after: str = ""

    @property
    def glob(self) -> str:
        """For a lower-case text with a space at each end."""
        before, after = (f"[^{barred}]" * bool(barred) for barred in (self.before, self.after))
        return "*" + before + re.sub(r"[*?[]", r"[\g<0>]", self.text) + after + "*"

    @property
    def pattern(self) -> re.Pattern[str]:
        """For an excerpt, which marks the whole word that a prefix starts."""
        after = f"(?![{self.after}])" if self.after else f"[{_LETTERS}]*" * self.text[-1].isalnum()
        text = re.escape(self.text).replace(r"\ ", " *")
        return re.compile(f"(?<![{self.before}])" * bool(self.before) + text + after, re.IGNORECASE)


@frozen
class Term:
    match: str
    """For FTS5. Empty where the term has only symbols."""
    plain: str
    """The words outside its literals, as a phrase of FTS5."""
    literals: tuple[Literal, ...]


def term(text: str, *, is_prefix: bool) -> Term:
    runs: list[list[str]] = [[]]
    plain, literals, chunks = [], [], [searchable(chunk).lower().strip() for chunk in text.split()]
    for n, chunk in enumerate(filter(None, chunks), 1):
        is_open = is_prefix and n == len(chunks)
        core = chunk.lstrip(_OPENING).rstrip(_CLOSING) if WORD.search(chunk) else chunk
        if version := _VERSION.fullmatch(core):
            # Its first number may be the end of a word, as in v1.2 or python3.11.
            literals.append(Literal(version[1], "0-9.", _after(version[1], is_open)))
            runs.append([version[1].partition(".")[2]])
            continue
        runs[-1].append(core)
        if core in _LANGUAGES and not is_open:
            literals.append(Literal(core, _LETTERS, f"{_LETTERS}+#"))
        elif _PROSE.fullmatch(core):
            plain.append(core + "*" * is_open)
        else:
            before = _LETTERS if core[0].isalnum() else f"{_LETTERS}-" if re.match(r"-+\w", core) else ""
            literals.append(Literal(core, before, _after(core, is_open)))
    phrases = [_phrase(run) for run in runs if WORD.search("".join(run))]
    match = " AND ".join(phrases) + "*" * (is_prefix and bool(phrases))
    is_open = bool(plain) and plain[-1].endswith("*") and bool(WORD.search(plain[-1]))
    return Term(f"({match})" if len(phrases) > 1 else match, _phrase(plain) + "*" * is_open, tuple(literals))


def _after(text: str, is_open: bool) -> str:
    return _LETTERS if text[-1].isalnum() and not is_open else ""


def _phrase(words: list[str]) -> str:
    return '"' + " ".join(words).replace('"', " ") + '"'
