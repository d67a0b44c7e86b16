"""What diff.html draws with, and the routes from which a page loads a changed file's rows and pictures."""

import hashlib
import re
from collections.abc import Callable, Sequence
from typing import TypeVar
from urllib.parse import urlencode

from flask import Blueprint, Response, get_template_attribute, request

from mustered.code.diffs import changes, contents, rows, snippets
from mustered.code.diffs.changes import File, FileKind
from mustered.code.diffs.rows import Comparison, Gap, Row
from mustered.code.mirrors.mirror import Mirror
from mustered.code.pulls.pull_requests import get_pull_request
from mustered.model.errors import Invalid, NotFound
from mustered.registry.action import Call, action_of
from mustered.server.access import Gate
from mustered.server.pages import diff_markup
from mustered.store.session import Session
from mustered.store.state.credentials import Kind
from mustered.store.state.repositories import REPOSITORIES

T = TypeVar("T")
_LARGE_LINES = 1500
_SIDES = ("old", "new")
_INERT = "sandbox; default-src 'none'; style-src 'unsafe-inline'; img-src data:"


def blueprint(gate: Gate) -> Blueprint:
    routes = Blueprint("diff", __name__, url_prefix="/repositories/<repository>/diff")
    routes.record_once(lambda state: state.app.jinja_env.globals.update(_FOR_TEMPLATES))

    def as_reader(repository: str, read: Callable[[Mirror], T]) -> T:
        def authorized(session: Session) -> T:
            Call(action_of(get_pull_request), session.workspace, session.caller, {}).authorize(session)
            for board, attached in REPOSITORIES.all(session.state).items():
                if attached.id == repository and board in session.view.boards:
                    return read(Mirror.of(session, board))
            raise NotFound("no board has this repository any more")

        caller = gate.authenticate(Kind.BROWSER, gate.browser_secret(request.headers))
        return Session.run(gate.workspace, caller, authorized)

    @routes.get("/rows")
    def file_rows(repository: str) -> str:
        """A file's whole body, or with `start` and `stop` what takes the place of that gap."""
        query, old, new = request.args, _blob("old"), _blob("new")
        if not (old or new):
            raise Invalid("name the file's old or new blob")
        path, old_path, is_split = query.get("path", ""), query.get("old_path"), query.get("layout") == "split"
        found = as_reader(repository, lambda mirror: contents.of_file(mirror, path, old_path, old, new))
        drawn = _rows_asked_for(found.comparison) if found.comparison else []
        # A file that has only one side would leave half of the page empty.
        is_split = is_split and bool(old and new)
        arranged = drawn if is_split else list(rows.unified(drawn))
        if "start" in query:
            return str(get_template_attribute("diff.html", "rows")(arranged, is_split))
        pictures = f"{request.script_root}/repositories/{repository}/diff/picture"
        is_reordered = any(map(diff_markup.reorders, found.new_lines))
        body = get_template_attribute("diff.html", "body")
        return str(body(found, arranged, is_split, pictures, old_path or path, path, is_reordered))

    @routes.get("/picture")
    def picture(repository: str) -> Response:
        """An `img` runs no script. Opened by itself, an SVG is a download, and could run nothing even if it showed."""
        blob, kind = _blob("blob"), changes.picture_type(request.args.get("path", ""))
        if not (blob and kind):
            raise NotFound("there is no such picture")
        headers = {
            "Content-Security-Policy": _INERT,
            "Content-Disposition": "attachment" if kind == changes.SVG else "inline",
            "Cross-Origin-Resource-Policy": "same-origin",
        }
        return Response(as_reader(repository, lambda m: contents.picture(m, blob)), content_type=kind, headers=headers)

    return routes


def _blob(name: str) -> str | None:
    if (given := request.args.get(name)) and not re.fullmatch("[0-9a-f]{40}", given):
        raise Invalid(f"{name} must be a blob's full id")
    return given or None


def _rows_asked_for(comparison: Comparison) -> list[Row | Gap]:
    query, everything = request.args, range(len(comparison.pairs))
    within = everything[query.get("start", type=int) : query.get("stop", type=int)]
    shown: Sequence[int]
    match query.get("show"):
        case "down":
            shown = within[: rows.STEP]
        case "up":
            shown = within[-rows.STEP :]
        case "all":
            shown = within
        case str(side) if side in _SIDES:
            shown = comparison.around(_SIDES.index(side), query.get("line", 0, type=int), within)
        case _:
            shown = comparison.changes(within)
    return comparison.rows(shown, within)


def _digest(*parts: object) -> str:
    return hashlib.sha256("\0".join(map(str, parts)).encode()).hexdigest()[:16]


def anchor(path: str) -> str:
    return f"file-{_digest(path)}"


def source(repository: str, file: File) -> str | None:
    """Where the file's body is loaded from. None where its header and notes say all."""
    sides = ((file.old_blob, file.old_mode), (file.new_blob, file.new_mode))
    old, new = (None if changes.KINDS_BY_MODE.get(mode or "") is FileKind.SUBMODULE else blob for blob, mode in sides)
    if not (old or new):
        return None
    query = {"path": file.path, "old_path": file.old_path, "old": old, "new": new}
    return (
        f"{request.script_root}/repositories/{repository}/diff/rows?{urlencode({k: v for k, v in query.items() if v})}"
    )


def is_large(file: File) -> bool:
    return file.added + file.removed > _LARGE_LINES


_FOR_TEMPLATES = {
    "diff_anchor": anchor,
    "diff_digest": _digest,
    "diff_source": source,
    "diff_is_large": is_large,
    "diff_step": rows.STEP,
    "diff_code": diff_markup.code,
    "diff_depth": diff_markup.depth,
    "diff_visible": diff_markup.visible,
    "diff_size": contents.size_in_words,
    "diff_of_patch": snippets.of_patch,
    "diff_last_number": snippets.last_number,
    "diff_of_code": snippets.of_code,
}
