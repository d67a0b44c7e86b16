"""An export as JSON, written and read with one of its files in memory at a time."""

import codecs
import json
from collections.abc import Iterator
from types import SimpleNamespace
from typing import IO, Any

from mustered.registry.action import Json

FILES = "files"
_BUFFER_BYTES = 4 * 2**20
"""The parser starts a long string anew with each buffer."""


def pieces(export: Json) -> Iterator[bytes]:
    """The lists after `files` may still grow while those are read."""
    for n, (key, value) in enumerate(export.items()):
        yield b"%s\n %s: " % (b"," if n else b"{", json.dumps(key).encode())
        if key not in (FILES, "items"):
            yield _indented(value, 1)
            continue
        opening = b"[\n  "
        for each in value:
            yield from (opening, _indented(each, 2))
            opening = b",\n  "
        yield b"\n ]" if opening.startswith(b",") else b"[]"
    yield b"\n}\n"


def parts(file: IO[bytes], *keys: str) -> Iterator[tuple[str, Any]]:
    """The values of these keys as they come, and of `files` each entry by itself. Raises ValueError."""
    import ijson

    file.seek(0)
    encoding = json.detect_encoding(file.read(4))  # PowerShell's `>` saves UTF-16.
    file.seek(0)
    decode = codecs.getincrementaldecoder(encoding)().decode
    source = file if encoding == "utf-8" else SimpleNamespace(read=lambda size: decode(file.read(size)).encode())
    wanted = {f"{key}.item" if key == FILES else key: key for key in keys}
    builder = None
    try:
        for prefix, event, value in ijson.parse(source, buf_size=_BUFFER_BYTES, use_float=True):
            if builder is None and prefix in wanted:
                builder, inside = ijson.ObjectBuilder(), prefix
            if builder is not None:
                builder.event(event, value)
                if prefix == inside and event not in ("start_map", "start_array", "map_key"):
                    yield wanted[inside], builder.value
                    builder = None
    except ijson.JSONError as error:
        cause = error.args[0].decode(errors="replace") if isinstance(error.args[0], bytes) else str(error)
        raise Malformed(cause.partition("\n")[0].rstrip(".")) from None


class Malformed(ValueError):
    """It is not JSON."""


def _indented(value: Json, depth: int) -> bytes:
    return json.dumps(value, ensure_ascii=False, indent=1).encode().replace(b"\n", b"\n" + b" " * depth)
