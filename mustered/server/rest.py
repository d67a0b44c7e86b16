"""REST: one route for each action."""

import json
from collections.abc import Mapping
from functools import partial
from typing import Any

from flask import Blueprint, Response, jsonify, request

from mustered.actions import catalog, schema
from mustered.actions.attachments import attach
from mustered.actions.registry import Action, Call
from mustered.integrations.importing.actions import import_items
from mustered.model.errors import Invalid
from mustered.model.limits import ATTACHMENT_BYTES, IMPORT_BYTES
from mustered.server import reference
from mustered.server.access import MAX_BODY_BYTES, Gate, TooLarge
from mustered.store.session import Session

_FILE_BYTES: dict[object, int] = {attach: ATTACHMENT_BYTES, import_items: IMPORT_BYTES}


def blueprint(gate: Gate) -> Blueprint:
    api = Blueprint("api", __name__, url_prefix="/api")

    def perform(action: Action, /, **in_path: str) -> tuple[Response, int]:
        caller = gate.caller(request.method, request.headers)
        limit = MAX_BODY_BYTES + _FILE_BYTES.get(action.function, 0) * 4 // 3
        if action.function is import_items:
            # Nobody else gets to send that much.
            Session.run(gate.workspace, caller, Call(action, gate.workspace, caller, {}).authorize)
        given = arguments(action, request.args.to_dict(flat=False), read_body(limit), in_path)
        return jsonify(action.perform(gate.workspace, caller, given)), action.status

    def require_member() -> None:
        Session.run(gate.workspace, gate.caller(request.method, request.headers), lambda s: s.actor)

    for action in catalog.everything():
        if not action.waits:
            rule = (
                action.path.replace("/proposals/{name}", "/proposals/{path:name}").replace("{", "<").replace("}", ">")
            )
            api.add_url_rule(rule, action.name, partial(perform, action), methods=[action.method])

    @api.get("/help")
    def help_text() -> Response:
        require_member()
        return Response(reference.help_text(), mimetype="text/plain")

    @api.get("/openapi.json")
    def openapi() -> Response:
        require_member()
        return jsonify(reference.openapi())

    return api


def read_body(limit: int = MAX_BODY_BYTES) -> bytes:
    # Werkzeug reads a body that comes in chunks as empty without this key, and cuts it off at the limit with it.
    request.environ["wsgi.input_terminated"], request.max_content_length = True, limit + 1
    if (request.content_length or 0) > limit or len(body := request.get_data()) > limit:
        raise TooLarge
    return body


def arguments(
    action: Action, query: Mapping[str, list[str]], body: bytes, in_path: Mapping[str, str]
) -> dict[str, Any]:
    kinds = {name: about["type"] for name, about in schema.properties(action).items()}
    given: dict[str, Any] = {}
    for name, values in query.items():
        # A bare `?all` switches it on.
        given[name] = values if kinds.get(name) == "array" else values[-1] or (kinds.get(name) == "boolean" or "")
    for name, value in json_object(body).items():
        cleared = {"array": [], "string": ""}.get(kinds.get(name, "")) if action.method == "PATCH" else None
        given[name] = cleared if value is None else value
    return schema.checked(action, given | {name: None if value == "-" else value for name, value in in_path.items()})


def json_object(body: bytes) -> dict[str, Any]:
    try:
        sent = json.loads(body) if body.strip() else {}
    except (ValueError, RecursionError) as error:
        raise Invalid(f"the request's body is not JSON: {error}", hint='send an object, as {"title": "…"}') from None
    if not isinstance(sent, dict):
        raise Invalid("the request's body is not a JSON object", hint='send an object, as {"title": "…"}')
    return sent
