import base64
import io
import zipfile

import pytest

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


@pytest.fixture(autouse=True)
def _leaves_no_problem(request):
    ws = request.getfixturevalue("ws") if "ws" in request.fixturenames else None
    yield
    assert ws is None or (ws.problems(), ws.git("status", "--porcelain")) == ([], "")
