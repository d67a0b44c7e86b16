"""The REST routes that are not actions on one board: the reference, files, downloads, previews and organizations."""

from collections.abc import Iterator
from contextlib import contextmanager

from flask import Blueprint, Response, request
from flask.typing import ResponseReturnValue

from mustered.model import input_limits
from mustered.model.errors import Invalid
from mustered.registry.action import action_of, check_text, to_json
from mustered.registry.idempotency import Repeated, once
from mustered.rules.permissions import Permission, require
from mustered.server import bodies, downloads, idempotency, large_replies, markup, reference, rest
from mustered.server.access import Gate
from mustered.server.organizations import Organizations
from mustered.store.session import Session
from mustered.tracker.items import attachments
from mustered.transfer.exports.actions import export_workspace, with_files

_EXPORT_TYPES = {"json": "application/json", "csv": "text/csv", "zip": "application/zip"}


def blueprint(gate: Gate, organizations: Organizations) -> Blueprint:
    api = Blueprint("extras", __name__, url_prefix="/api")
    attached, exports = large_replies.Spools(), large_replies.Spools()

    def text(name: str) -> str:
        value = bodies.json_object(bodies.read()).get(name, "")
        if not isinstance(value, str) or len(value) > input_limits.TEXT_FILE_BYTES:
            raise Invalid(f"{name} must be text of at most {input_limits.in_words(input_limits.TEXT_FILE_BYTES)}")
        check_text({name: value})
        return value

    @contextmanager
    def as_member() -> Iterator[Session]:
        with Session.open(gate.workspace, gate.caller(request.method, request.headers)) as session:
            require(session.actor, Permission.READ, "read the board")
            yield session

    @api.get("/help")
    def help_text() -> Response:
        with as_member():
            return Response(reference.help_text(), mimetype="text/plain")

    @api.get("/openapi.json")
    def openapi() -> ResponseReturnValue:
        with as_member():
            return reference.openapi()

    @api.get("/files/<path:path>")
    def file(path: str) -> Response:
        with as_member() as session:
            (blob, read), image = attachments.find(session, path), attachments.image_type(path)
        if request.if_none_match.contains_weak(blob.id):
            response = Response(status=304)
        else:
            spool = attached.get((path, blob.id), lambda spool: spool.write(read()))
            response = large_replies.response(spool, image or "application/octet-stream")
        response.headers["Content-Disposition"] = "inline" if image else "attachment"
        response.headers["Content-Security-Policy"] = "sandbox; default-src 'none'"
        response.headers["Cache-Control"] = "private, no-cache"
        response.set_etag(blob.id)
        return response

    @api.get("/export")
    @api.get("/export.<any(json, csv, zip):extension>")
    def download(extension: str | None = None) -> Response:
        action, caller = action_of(export_workspace), gate.caller(request.method, request.headers)
        given, kind = rest.arguments(action, request.args.to_dict(flat=False), b"", {}), extension or "json"
        has_files = kind != "csv" and bool(extension or given.get("files", True))
        export = action.perform(gate.workspace, caller, given | {"files": False})
        if has_files:
            export = with_files(gate.workspace, export, given.get("board"))
        same = (kind, has_files, export["commit"], given.get("board"), export["exported"][: len("2027-01-31T09:30")])
        spool = exports.get(same, lambda spool: downloads.FORMATS[kind](export, spool))
        response = large_replies.response(spool, _EXPORT_TYPES[kind])
        response.headers["Cache-Control"] = "no-store"
        if extension:
            response.headers.set("Content-Disposition", "attachment", filename=f"{downloads.name(export)}.{kind}")
        return response

    @api.post("/preview")
    def preview() -> ResponseReturnValue:
        with as_member() as session:
            return {"html": markup.markdown(text("text"), markup.Context.of(session, request.script_root))}

    @api.get("/organizations")
    def list_organizations() -> ResponseReturnValue:
        with as_member():
            found = to_json(organizations.open_to(gate, request.headers))
        return {"items": found, "total": len(found), "next": None, "problems": []}

    @api.post("/organizations")
    def create_organization() -> ResponseReturnValue:
        caller, name, board = gate.caller(request.method, request.headers), text("name"), text("board") or None
        ticket = idempotency.with_ticket(caller, gate, request.headers, request.path, name, board).ticket
        try:
            with Session.open(gate.workspace, caller) as session:
                return once(session, ticket, lambda: {"url": organizations.create(session, name, board)}), 201
        except Repeated as repeat:
            return repeat.body, 201, idempotency.REPLAYED

    return api
