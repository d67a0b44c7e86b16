"""Importing another tracker's export, and reading what came of it."""

import base64
import io
import json
import zipfile

from mustered.files import layouts
from mustered.files.document import Document


def zipped(files, under="shop/backlog/"):
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in files.items():
            archive.writestr(under + name, text)
    return packed.getvalue()


def encoded(data):
    return base64.b64encode(data if isinstance(data, bytes) else data.encode()).decode()


def imports(ws, kind, data, source="tasks.csv", **options):
    return ws.do("import_items", kind=kind, source=source, content=encoded(data), **options)


def front(ws, ref, *keys):
    """Values as the item's file has them. Links are given as references."""
    doc, item = Document.parse(ws.file(ref).read_bytes(), layouts.ITEM), ws.get(ref)
    return [item[key] if key in ("parent", "blocked_by", "related", "duplicate_of") else doc.get(key) for key in keys]


def remarks(ws, ref):
    return [(each["author"], each["created"][:16], each["body"]) for each in ws.get(ref)["comments"]]


def reasons(notes):
    return [f"{note['record']}: {note['reason']}" for note in notes]


def issue(key, blocked_by=(), parent=None, comments=(), **fields):
    links = [(other, "blocks") for other in blocked_by] + [(parent, "parent-child")] * bool(parent)
    said = [{"author": "raj", "text": text, "created_at": f"2026-02-0{n}T10:00:00Z"} for n, text in comments]
    needs = [{"depends_on_id": other, "type": kind} for other, kind in links]
    return json.dumps({"id": key, "title": f"Item {key}", "dependencies": needs, "comments": said, **fields}) + "\n"


def beads(ws, *issues, **options):
    return imports(ws, "beads", "".join(issues), **options)
