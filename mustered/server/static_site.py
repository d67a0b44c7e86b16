"""An export as a read-only site. It has no script and no absolute link, so it works from any folder."""

import posixpath
import re
from collections.abc import Iterator, Mapping
from itertools import groupby

from jinja2 import Environment, FileSystemLoader
from markupsafe import Markup

from mustered.bundled import DATA
from mustered.files import paths
from mustered.files.paths import Kind
from mustered.model.frozen import frozen
from mustered.model.item_fields import page_facts
from mustered.model.names import slugify
from mustered.model.url_segments import segment
from mustered.model.words import counted, sentence
from mustered.registry.action import Json
from mustered.server import markup
from mustered.server.local_times import in_zone
from mustered.tracker.items.attachments import IMAGE_TYPES
from mustered.transfer.exports.actions import ExportedFile, content

_SHEETS = ("base", "frame", "board", "pages", "site")
# `git@host:path` and `logo@2x.png` are no addresses.
_EMAIL = re.compile(r"(?<![\w.+-])[\w.+-]++@(?!\dx\.)[\w-]++(?:\.[\w-]++)*\.[^\W\d_]{2,}+(?![\w-]|:\w)")
_CARDS_A_COLUMN = 100


@frozen
class _Links(markup.Context):
    """Only what the site holds is linked."""

    pages: Mapping[str, str]
    files: Mapping[str, str]

    def item_url(self, ref: str) -> str | None:
        return self.pages.get(ref)

    def file_url(self, path: str) -> str | None:
        return self.files.get(path)


def render(export: Json) -> Iterator[tuple[str, bytes]]:
    """Each file of the site, with its path. What the repository keeps encrypted is left out."""
    attached = {path for item in export["items"] for path in item["attachments"]}
    files: dict[str, str] = {}
    for file in (ExportedFile(**each) for each in export["files"] if each["path"] in attached):
        if file.path not in export["encrypted"]:
            files[file.path] = f"files/{len(files) + 1}/{_harmless_name(file)}"
            yield files[file.path], content(file)
    secret = set(export["encrypted"])
    comments = {paths.comment_parts(p)[2] for p in secret if (at := paths.classify(p)) and at.kind is Kind.COMMENT}
    public = [
        item | {"comments": [comment for comment in item["comments"] if comment["id"] not in comments]}
        for item in export["items"]
        if item["path"] not in secret
    ]
    shown = _without_emails({key: export[key] for key in ("name", "exported", "boards", "members")} | {"items": public})
    items, pages = shown["items"], dict[str, str]()
    for item in items:
        # Two items share a number until that is repaired.
        item["page"] = f"{_plain(item['name'] if item['ref'] in pages else item['ref'])}.html"
        pages.setdefault(item["ref"], item["page"])
    pages = {ref: item["page"] for item in items for ref in item["formerly"]} | pages

    templates = Environment(
        loader=FileSystemLoader(DATA / "web/templates"), autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    templates.filters |= {
        "in_zone": in_zone,
        "markdown": _markdown,
        "counted": counted,
        "sentence": sentence,
        "segment": segment,
    }
    for board in shown["boards"]:
        board["page"], board["list"] = (f"{_plain(board['key'])}.{view}.html" for view in ("board", "list"))
        board["lanes"] = _lanes(board, [item for item in items if item["board"] == board["key"]])
    templates.globals |= shown | {
        "members": {member["handle"]: member for member in shown["members"]},
        "by_ref": {item["ref"]: item for item in reversed(items)},
        "text": _Links("", (), (), pages, files),
    }
    board_page, item_page = (templates.get_template(f"site/{name}.html") for name in ("board", "item"))
    for board in shown["boards"]:
        yield board["page"], board_page.render(board=board, view="columns", most=_CARDS_A_COLUMN).encode()
        yield board["list"], board_page.render(board=board, view="list", most=None).encode()
    first = next(iter(shown["boards"]), None)
    yield "index.html", board_page.render(board=first, view="columns", most=_CARDS_A_COLUMN).encode()
    boards = {board["key"]: board for board in shown["boards"]}
    for item in items:
        yield (
            item["page"],
            item_page.render(item=item, facts=page_facts(item), board=boards.get(item["board"])).encode(),
        )
    yield "style.css", b"\n".join((DATA / f"web/static/{sheet}.css").read_bytes() for sheet in _SHEETS)


def _markdown(text: str, links: _Links) -> Markup:
    """Escapes such as `\\@` hide an address until it is rendered."""
    return Markup(_without_emails(str(markup.markdown(text, links))))


def _lanes(board: Json, items: list[Json]) -> list[Json]:
    """The board's columns, then one for each status that is none of them."""
    ordered = sorted(items, key=lambda item: (item["status"], item["place"]))
    cards = {status: list(group) for status, group in groupby(ordered, lambda item: item["status"])}
    lanes = [column | {"cards": cards.pop(column["id"], [])} for column in board["columns"]]
    return lanes + [{"id": key, "name": key, "stage": "unknown", "cards": rest} for key, rest in cards.items()]


def _plain(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9-]", "-", name)


def _harmless_name(file: ExportedFile) -> str:
    """Browsers and web servers choose by the extension, and some by an inner one, whether a file runs."""
    name = posixpath.basename(file.path)
    stem, extension = posixpath.splitext(name.lower())
    if extension in (*IMAGE_TYPES, ".txt", ".zip"):
        return slugify(stem, "file") + extension
    return slugify(name, "file") + (".bin" if file.text is None else ".txt")


def _without_emails(value: Json) -> Json:
    if isinstance(value, dict):
        return {key: _without_emails(each) for key, each in value.items()}
    if isinstance(value, list):
        return [_without_emails(each) for each in value]
    return _EMAIL.sub("(address withheld)", value) if isinstance(value, str) and "@" in value else value
