"""Folding text, so that a search finds it however it is accented or spaced."""

import re
import unicodedata

# Chinese, Japanese and Thai are written without spaces, so each character is indexed as a word.
# The pattern takes milliseconds to compile, so that is left to its first use.
_UNSPACED = "([\u0e00-\u0e7f\u3005-\u3007\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\U00020000-\U0003ffff])"
WORD = re.compile(r"[^\W_]+")
_PICTURE = "[\u00a9\u00ae\u2122\u2139\u2190-\u23ff\u25a0-\u2bff\U0001f000-\U0001faff]"
_TONES = "\U0001f3fb-\U0001f3ff"
_STYLED = f"{_PICTURE}[{_TONES}\ufe0e\ufe0f\U000e0020-\U000e007f]*"
EMOJI = f"[\U0001f1e6-\U0001f1ff]{{2}}|[0-9#*]\ufe0f?\u20e3|{_STYLED}(?:\u200d{_STYLED})*"
"""One as it is drawn: a flag, a keycap, or pictures that are joined. Arrows and such signs count too."""
_EMOJI_LETTER = "\ua66e"
"""FTS5 indexes only letters and digits, so an emoji becomes a word that starts with this one, which no word does."""
_ACCENTS = re.compile("[\u0300-\u036f]")
_LATIN_LETTERS = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "æ": "ae", "œ": "oe", "ı": "i"})


def searchable(text: str) -> str:
    """Text as the search table holds it. Queries go through this too."""
    if text.isascii():
        return text
    text = re.sub(EMOJI, _as_words, text)
    plain = _ACCENTS.sub("", unicodedata.normalize("NFKD", text).casefold()).translate(_LATIN_LETTERS)
    return re.sub(_UNSPACED, r" \1 ", unicodedata.normalize("NFC", plain))


def _as_words(emoji: re.Match[str]) -> str:
    """Skin tones follow as words of their own, so a search with none finds every tone."""
    shape = re.sub(f"(?<=.)[{_TONES}\ufe0e\ufe0f]", "", emoji[0])
    parts = (shape, *re.findall(f"(?<=.)[{_TONES}]", emoji[0]))
    return " " + "".join(f"{_EMOJI_LETTER}{part.encode().hex()} " for part in parts)
