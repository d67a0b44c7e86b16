"""REST: one route for each action."""

import asyncio
import logging
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import field, replace
from functools import cache
from typing import Any
from urllib.parse import parse_qs, unquote
from weakref import WeakValueDictionary

from pydantic_core import to_json
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send
from werkzeug import exceptions
from werkzeug.routing import Map, MapAdapter, Rule

from mustered import features
from mustered.model.errors import MusteredError, UnseenWords
from mustered.model.frozen import frozen
from mustered.model.input_limits import ATTACHMENT_BYTES, IMPORT_BYTES
from mustered.model.url_segments import NONE, name_in
from mustered.registry import schemas, uploads
from mustered.registry.action import Action, Call, Json
from mustered.registry.idempotency import Repeated
from mustered.runs import steering
from mustered.server import bodies, error_replies, idempotency, request_log
from mustered.server.access import Gate
from mustered.server.bodies import MAX_BODY_BYTES
from mustered.server.disconnects import unless
from mustered.server.error_replies import Unserved
from mustered.server.live import Live
from mustered.store.session import Caller, Session
from mustered.tracker.items.attachments import attach
from mustered.transfer.exports.actions import export_workspace
from mustered.transfer.imports import import_kinds
from mustered.transfer.imports.actions import import_items

log = logging.getLogger("mustered")

_FILE_BYTES: dict[object, int] = {attach: ATTACHMENT_BYTES, import_items: IMPORT_BYTES}
_HUNG_UP = 499


@cache
def action_routes() -> MapAdapter:
    """Compiling them takes a while, so the organizations of a server share them."""

    def rule(action: Action) -> Rule:
        path = action.path.replace("/proposals/{name}", "/proposals/{path:name}").replace("{", "<").replace("}", ">")
        return Rule(f"/api{path}", endpoint=action.name, methods=[action.method])

    # An export is too large to be answered from memory, so it is among the downloads in `extras`.
    actions = (action for action in features.catalog() if action.function is not export_workspace)
    return Map(map(rule, actions), merge_slashes=False).bind("")


@frozen
class Rest:
    """An ASGI app. Any address that is no action's is left to `others`."""

    gate: Gate
    live: Live
    others: ASGIApp
    routes: MapAdapter = field(default_factory=action_routes)
    _under_way: WeakValueDictionary[str, asyncio.Lock] = field(default_factory=WeakValueDictionary)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        reply: ASGIApp = self.others
        if scope["type"] == "http":
            reply = await self._reply(Request(scope, receive)) or reply
        await reply(scope, receive, send)

    async def _reply(self, request: Request) -> Response | None:
        # As it was sent, since an escaped slash is part of a name.
        path = request.scope["raw_path"].decode(errors="replace").removeprefix(request.scope["root_path"])
        if not path.startswith("/api/"):
            return None
        try:
            rule, in_path = self.routes.match(path, request.method, return_rule=True)
        except exceptions.MethodNotAllowed as failure:
            allowed = {"Allow": ", ".join(sorted(failure.valid_methods or ()))}
            return error_replies.response(Unserved(failure, path), request.headers, allowed)
        except exceptions.HTTPException:
            return None
        action = features.catalog()[rule.endpoint]
        request_log.name_route(request.scope, rule.rule, waits=action.waits)
        try:
            return await self._perform(action, request, in_path)
        except ClientDisconnect:
            return Response(status_code=_HUNG_UP)
        except MusteredError as error:
            return error_replies.response(error, request.headers)
        except Exception:
            log.exception("%s failed", action.name)
            return error_replies.response(Unserved(exceptions.InternalServerError(), path), request.headers)

    async def _perform(self, action: Action, request: Request, in_path: Mapping[str, str]) -> Response:
        workspace = self.gate.workspace
        caller, has_a_run = await self.live.performer.door.read(lambda: self._who(request))
        if action.function is import_items:  # Nobody else gets to send that much.
            await asyncio.to_thread(Session.run, workspace, caller, Call(action, workspace, caller, {}).authorize)
        query = parse_qs(request.scope["query_string"].decode(errors="replace"), keep_blank_values=True)
        if action.function is import_items and request.headers.get("content-type") == uploads.MEDIA_TYPE and query:
            given = arguments(action, query, b"", in_path)
            given["content"] = await bodies.upload(request, import_kinds.named(given["kind"]).limit)
        else:
            body = await bodies.receive(request, MAX_BODY_BYTES + _FILE_BYTES.get(action.function, 0) * 4 // 3)
            given = arguments(action, query, body, in_path)
        if action.takes_key:
            caller = idempotency.with_ticket(caller, self.gate, request.headers, action.name, given)
        work = self._in_turn(action, caller, given)
        is_read = action.method == "GET" and not action.waits
        headers: dict[str, str] = {}
        try:
            result = await (work if is_read else unless(asyncio.ensure_future(request.receive()), work))
        except Repeated as repeat:
            result, headers = repeat.body, idempotency.REPLAYED
        except MusteredError as error:
            if has_a_run and not isinstance(error, UnseenWords):
                error.details |= await self._steering(caller)
            raise
        if has_a_run and not action.waits and isinstance(result, dict):
            result = result | await self._steering(caller)
        return Response(to_json(result), action.status, headers | idempotency.what_it_did(caller), "application/json")

    def _who(self, request: Request) -> tuple[Caller, bool]:
        caller = self.gate.caller(request.method, request.headers)
        return replace(caller, may_skip_words=True), steering.has_a_run(self.gate.workspace, caller)

    async def _steering(self, caller: Caller) -> dict[str, str]:
        """What was written for the caller's run meanwhile."""
        with suppress(MusteredError):  # The call is done, and the words come with the next.
            if text := await asyncio.to_thread(Session.run, self.gate.workspace, caller, steering.for_a_result):
                return {steering.KEY: text}
        return {}

    async def _in_turn(self, action: Action, caller: Caller, given: Mapping[str, Any]) -> Json:
        """A repeat that arrives while the first is under way waits for its reply."""
        if caller.ticket is None:
            return await self.live.perform(action, caller, given)
        async with self._under_way.setdefault(caller.ticket.id, asyncio.Lock()):
            return await self.live.perform(action, caller, given)


def arguments(
    action: Action, query: Mapping[str, list[str]], body: bytes, in_path: Mapping[str, str]
) -> dict[str, Any]:
    kinds = {name: about["type"] for name, about in schemas.properties(action).items()}
    given: dict[str, Any] = {}
    for name, values in query.items():
        # A bare `?all` switches it on.
        given[name] = values if kinds.get(name) == "array" else values[-1] or (kinds.get(name) == "boolean" or "")
    for name, value in bodies.json_object(body).items():
        cleared = {"array": [], "string": ""}.get(kinds.get(name, "")) if action.method == "PATCH" else None
        given[name] = cleared if value is None else value
    named = {name: None if sent == NONE else name_in(unquote(sent)) for name, sent in in_path.items()}
    return schemas.checked(action, given | named)
