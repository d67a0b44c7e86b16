"""Folding text, so that a search finds it however it is accented or spaced."""

import re
import unicodedata

# Chinese, Japanese and Thai are written without spaces, so each character is indexed as a word.
# The pattern takes milliseconds to compile, so that is left to its first use.
_UNSPACED = "([\u0e00-\u0e7f\u3005-\u3007\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\U00020000-\U0003ffff])"
WORD = re.compile(r"[^\W_]+")
_ACCENTS = re.compile("[\u0300-\u036f]")
_LATIN_LETTERS = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "æ": "ae", "œ": "oe", "ı": "i"})


def searchable(text: str) -> str:
    """Text as the search table holds it. Queries go through this too."""
    if text.isascii():
        return text
    plain = _ACCENTS.sub("", unicodedata.normalize("NFKD", text).casefold()).translate(_LATIN_LETTERS)
    return re.sub(_UNSPACED, r" \1 ", unicodedata.normalize("NFC", plain))
