"""An export as one file."""

from collections.abc import Callable
from typing import IO, Protocol, cast
from zipfile import ZIP_DEFLATED, ZipFile

from mustered.model.names import slugify
from mustered.registry.action import Json
from mustered.server import static_site
from mustered.transfer.exports import json_document, spreadsheet


class Sink(Protocol):
    def write(self, piece: bytes, /) -> int: ...

    def flush(self) -> None: ...


def name(export: Json) -> str:
    subject = export["boards"][0]["name"] if len(export["boards"]) == 1 else export["name"]
    return f"{slugify(subject, 'board')}-{export['exported'][:10]}"


def _json(export: Json, sink: Sink) -> None:
    for piece in json_document.pieces(export):
        sink.write(piece)


def _csv(export: Json, sink: Sink) -> None:
    sink.write(spreadsheet.render(export))


def _zipped_site(export: Json, sink: Sink) -> None:
    with ZipFile(cast(IO[bytes], sink), "w", ZIP_DEFLATED) as archive:
        for path, data in static_site.render(export):
            archive.writestr(f"{name(export)}/{path}", data)


FORMATS: dict[str, Callable[[Json, Sink], None]] = {"json": _json, "csv": _csv, "zip": _zipped_site}
"""By the file's extension."""
