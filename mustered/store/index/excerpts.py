"""The passage of a text that a search shows. Whoosh picks it, from the places of the matches."""

import re
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import accumulate, islice, pairwise
from typing import Any

from whoosh import analysis, highlight

from mustered.model.names import one_line
from mustered.store.index.search_text import EMOJI, WORD, searchable

_FRAGMENTER = highlight.PinpointFragmenter(maxchars=100, surround=45, charlimit=None)
_MOST_MATCHES = 500
_WORD_CHARS = 15
"""A passage is widened by at most this much, to start and end with a whole word."""
_EMPHASIS = re.compile(r"(?<![\w*\\/])(\*{1,3})(?=[^\s*./])([^*]{1,300})(?<=[^\s\\/])\1(?![\w*])")
_MISTAKABLE = re.compile(r"^\*|\*$|\*(?=\*)|(?<=[*\\])\*|\\(?=\\*(?:\*|$))")
"""In the text between two marks: what could be taken for a part of one, or for an escape."""
_ESCAPE_OR_MARK = re.compile(r"\\(\*|\\(?=\\*(?:\*|$)))|\*\*")


class Excerpts:
    def __init__(self, phrases: Sequence[str], literals: Sequence[re.Pattern[str]] = ()) -> None:
        """`phrases` are in the syntax of FTS5. `literals` match what was typed with symbols."""
        self._literals = literals
        self._words = {_fold(word) for phrase in phrases for word in WORD.findall(phrase.partition('"')[2])}
        self._prefixes = tuple(_fold(WORD.findall(phrase)[-1]) for phrase in phrases if phrase.endswith("*"))
        self._pieces = cache(_pieces)

    def best_of(self, text: str) -> str:
        """With each match, and nothing else, between `**`. Empty where there is none."""
        is_about_stars = any("\\*" in literal.pattern for literal in self._literals)
        chunks = (text if is_about_stars or "*" not in text else _EMPHASIS.sub(r"\2", text)).split()
        text = " ".join(chunks)
        fragments = _FRAGMENTER.fragment_matches(text, list(islice(self._matches(chunks), _MOST_MATCHES)))
        if (best := max(fragments, key=highlight.BasicFragmentScorer(), default=None)) is None:
            return ""
        before = " " * (best.startchar < _WORD_CHARS) + text[max(best.startchar - _WORD_CHARS, 0) : best.startchar]
        after = (text[best.endchar : best.endchar + _WORD_CHARS] + " ")[:_WORD_CHARS]
        best.startchar -= len(before.rpartition(" ")[2]) if " " in before else 0
        best.endchar += max(after.find(" "), 0)
        edges = [best.startchar]
        for match in best.matches:
            if len(edges) > 1 and match.startchar <= edges[-1]:
                edges[-1] = match.endchar
            else:
                edges += match.startchar, match.endchar
        parts = (text[start:end] for start, end in pairwise([*edges, best.endchar]))
        return one_line("**".join(_MISTAKABLE.sub(r"\\\g<0>", part) for part in parts))

    def _matches(self, chunks: Sequence[str]) -> Iterator[Any]:
        """Folding word by word is slow, so only the chunks that hold a wanted word somewhere are looked into."""
        folded, offset = searchable("\n".join(chunks)).lower(), 0
        holding = {n for word in self._words for n in _lines_before(folded.split(word))}
        holding |= {n for literal in self._literals for n in _lines_before(literal.split(folded))}
        for previous, n in pairwise([0, *sorted(holding)]):
            offset += len(" ".join(chunks[previous:n])) + (n > previous)
            reached = 0
            for start, end, word in sorted(self._spans(chunks[n]), key=lambda span: (span[0], -span[1])):
                if start >= reached:
                    yield analysis.Token(text=word, startchar=offset + start, endchar=offset + end, boost=1.0)
                    reached = end

    def _spans(self, chunk: str) -> Iterator[tuple[int, int, str]]:
        for literal in self._literals:
            spans = [match.span() for match in literal.finditer(chunk)]
            # Folding moves the letters, so a match that needs it marks the whole chunk.
            spans = spans or [(0, len(chunk))] * bool(literal.search(searchable(chunk)))
            yield from ((*span, literal.pattern) for span in spans)
        for match in WORD.finditer(chunk) if chunk.isascii() else re.finditer(f"{EMOJI}|{WORD.pattern}", chunk):
            pieces = self._pieces(match[0])
            start, length = match.start(), len(match[0]) // len(pieces)
            for piece in pieces:
                if word := piece if piece in self._words else next(filter(piece.startswith, self._prefixes), ""):
                    yield start, start + length, word
                start += length


def marked(excerpt: str) -> list[str]:
    """The plain text of an excerpt and its matches, in turn."""
    return _ESCAPE_OR_MARK.sub(lambda found: found[1] or "\n", excerpt).split("\n")


def _lines_before(parts: Sequence[str]) -> Iterator[int]:
    """The line of each match that a text was split at."""
    return accumulate(before.count("\n") for before in parts[:-1])


def _fold(word: str) -> str:
    return searchable(word).lower().strip()


def _pieces(word: str) -> tuple[str, ...]:
    """Folded. In a script without spaces, each character is one."""
    if not word.isascii() and re.fullmatch(EMOJI, word):
        return (searchable(word).split()[0],)
    return tuple(map(_fold, word if " " in searchable(word) else (word,)))
