"""An export as one file."""

import io
import json
from collections.abc import Callable
from zipfile import ZIP_DEFLATED, ZipFile

from mustered.actions.registry import Json
from mustered.integrations.exporting import spreadsheet
from mustered.model.names import slugify
from mustered.server import static_site


def name(export: Json) -> str:
    subject = export["boards"][0]["name"] if len(export["boards"]) == 1 else export["name"]
    return f"{slugify(subject, 'board')}-{export['exported'][:10]}"


def _json(export: Json) -> bytes:
    return json.dumps(export, ensure_ascii=False, indent=1).encode() + b"\n"


def _zipped_site(export: Json) -> bytes:
    packed = io.BytesIO()
    with ZipFile(packed, "w", ZIP_DEFLATED) as archive:
        for path, data in static_site.render(export):
            archive.writestr(f"{name(export)}/{path}", data)
    return packed.getvalue()


FORMATS: dict[str, Callable[[Json], bytes]] = {"json": _json, "csv": spreadsheet.render, "zip": _zipped_site}
"""By the file's extension."""
