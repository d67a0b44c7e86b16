"""How a text looks once an everyday program has encoded it."""

import binascii
import json
import re
from collections.abc import Iterator
from urllib.parse import quote, quote_plus

_URL_SAFE, _STANDARD = str.maketrans("+/", "-_"), str.maketrans("-_", "+/")
_HTML_SAFE = {code: rf"\u{code:04x}" for code in b"<>&"}
"""Go writes JSON like this, and PHP escapes the slash."""


def escaped(text: str) -> set[str]:
    """In JSON and in URLs."""
    if re.fullmatch(r"[A-Za-z0-9_.-]*", text):
        return set()
    data = text.encode(errors="replace")
    in_json = {json.dumps(text, ensure_ascii=only_ascii)[1:-1] for only_ascii in (True, False)}
    in_json |= {new for old in in_json for new in (old.replace("/", r"\/"), old.translate(_HTML_SAFE))}
    in_urls = {quote_plus(data), *(quote(data, safe) for safe in ("", "/", "!*'()"))}
    lowered = {re.sub("%..", lambda escape: escape[0].lower(), form) for form in in_urls}
    return in_json | {json.dumps(form, ensure_ascii=False)[1:-1] for form in in_json} | in_urls | lowered


def packed(text: str) -> set[str]:
    """In hex and base64. The latter depends on how many bytes come first, and shares a character at either end."""
    data = text.encode(errors="replace")
    forms = {data.hex(), data.hex().upper()}
    for before in range(3):
        whole = binascii.b2a_base64(bytes(before) + data).decode()
        own = whole[(before * 8 + 5) // 6 : (before + len(data)) * 8 // 6]
        forms |= {own, own.translate(_URL_SAFE)}
    return forms


def unpacked(run: str) -> Iterator[str]:
    """What a run of base64's characters may stand for, wherever in it the encoding starts."""
    if re.fullmatch("[0-9a-fA-F]+", run):
        yield from (bytes.fromhex(run[start : len(run) - (len(run) - start) % 2]).decode("latin-1") for start in (0, 1))
    standard = run.translate(_STANDARD)
    for start in range(4):
        yield binascii.a2b_base64(standard[start:] + "A" * ((start - len(run)) % 4)).decode("latin-1")
