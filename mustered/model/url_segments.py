"""A name as one segment of a URL's path. web/static/segments.js writes it in the same way."""

from urllib.parse import quote

NONE = "-"
"""Stands for an argument that is left out."""
_RESERVED = (".", "..", NONE)
"""Escaping does not help these, since browsers and proxies undo it and then fold dots away. So a space follows them."""


def segment(name: object) -> str:
    return quote(f"{name} " if name in _RESERVED else str(name), safe="")


def name_in(decoded: str) -> str:
    return decoded[:-1] if decoded.endswith(" ") and decoded[:-1] in _RESERVED else decoded
