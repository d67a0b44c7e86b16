"""One side of a changed file: what it holds, as lines that are safe to show."""

import codecs
from collections.abc import Callable, Sequence

from mustered.model.frozen import frozen

MOST_BYTES, MOST_LINES = 5 * 1024 * 1024, 100_000
"""The lines of a larger file are not shown."""
NOT_UTF8 = "not UTF-8"
_AS_WINDOWS = {0xDC00 + byte: bytes([byte]).decode("cp1252", errors="ignore") or chr(byte) for byte in range(128, 256)}
"""By the surrogate that stands for a byte which is not UTF-8."""
_SNIFFED_BYTES = 8000
"""Git calls a file binary if there is a zero among as many."""


@frozen
class Text:
    data: bytes
    """What is compared. Its lines are the file's."""
    lines: Sequence[str]
    """With secrets masked, and without their line feeds."""
    encoding: str

    @property
    def lacks_newline(self) -> bool:
        return self.data[-1:] not in (b"", b"\n")

    @property
    def line_ending(self) -> str | None:
        feeds, returns = self.data.count(b"\n"), self.data.count(b"\r\n")
        return None if not feeds else "CRLF" if returns == feeds else "mixed" if returns else "LF"


def read(data: bytes, mask: Callable[[str], str]) -> Text | None:
    """None for a binary file. Code with a stray zero in it still runs, so that is text."""
    encoding = "UTF-8"
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        data, encoding = data.decode("utf-16", errors="replace").encode(), "UTF-16"
    is_utf8 = data.decode(errors="ignore").encode() == data
    if b"\0" in data[:_SNIFFED_BYTES] and not (is_utf8 and data.count(b"\0") <= max(len(data) // 100, 1)):
        return None
    text = data.decode() if is_utf8 else data.decode(errors="surrogateescape").translate(_AS_WINDOWS)
    return Text(data, _lines(text, mask), encoding if is_utf8 else NOT_UTF8)


def _lines(text: str, mask: Callable[[str], str]) -> list[str]:
    """A secret of several lines is masked a line at a time, so that those below it keep their numbers."""
    lines = text.removesuffix("\n").split("\n") if text else []
    return lines if mask(text) == text else [mask(line) for line in lines]
