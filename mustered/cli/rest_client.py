"""Performing an action through a server's REST API."""

import base64
import json
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from http.client import HTTPException, HTTPResponse, IncompleteRead
from typing import Any
from urllib.error import HTTPError, URLError
from urllib.parse import urlencode
from urllib.request import Request

from mustered.cli import output, unanswered_writes
from mustered.cli.early_replies import urlopen
from mustered.cli.server_login import Login
from mustered.model.errors import Busy, Conflict, MusteredError
from mustered.model.url_segments import NONE, segment
from mustered.registry.action import Action, Json, check_text
from mustered.registry.uploads import MEDIA_TYPE, PIECE_BYTES, Spool, Upload
from mustered.store.disk.disk_errors import Unfinished

_TIMEOUT_SECONDS = 120
_TRANSFER_SECONDS = 3600
"""An export or an import of any size is answered only once it is done."""
_PAUSES_SECONDS = (0.2, 1.0, 3.0)
_ASKING_SECONDS = 5
_KEY = "Idempotency-Key"
_GATEWAY_STATUSES = (502, 503, 504)


class _ReplyLost(MusteredError):
    """The server may have got the request."""


def perform(login: Login, action: Action, arguments: Mapping[str, Any]) -> Json:
    check_text(arguments)
    path = action.path.format_map(
        {name: segment(arguments[name]) if arguments.get(name) else NONE for name in action.path_names}
    )
    rest = {name: value for name, value in arguments.items() if name not in action.path_names}
    if isinstance(upload := rest.get("content"), Upload) and _offers(login, MEDIA_TYPE) is False:
        rest["content"] = base64.b64encode(b"".join(upload.spool)).decode()
    query = "" if action.has_body else f"?{urlencode(rest, doseq=True)}"
    body = json.dumps(rest).encode() if action.has_body else None
    request = _request(login, action.method, path + query, body)
    if isinstance(upload := rest.get("content"), Upload):
        query = urlencode({name: value for name, value in rest.items() if name != "content"}, doseq=True)
        request.full_url, request.data = f"{request.full_url}?{query}", upload.spool
        request.add_header("Content-Type", MEDIA_TYPE)
        request.add_header("Content-Length", str(upload.spool.size))
    try:
        result = _write(login, action, request) if action.takes_key else _send(login, request)
    except MusteredError as error:
        _pass_on(error.details)
        raise
    _pass_on(result)
    return result


def _pass_on(reply: Json) -> None:
    """What was written for an agent's run counts as seen by now, and no command's own output would show it."""
    if isinstance(reply, dict) and isinstance(text := reply.get("steering"), str):
        output.note(text)


def download(login: Login, path: str, arguments: Mapping[str, str | None]) -> Spool:
    """An answer that may be too large for memory."""

    def spooled(response: HTTPResponse) -> Spool:
        spool = Spool()
        while piece := response.read(PIECE_BYTES):
            spool.write(piece)
        if response.length:
            raise IncompleteRead(b"")
        return spool

    query = urlencode({name: value for name, value in arguments.items() if value})
    spool: Spool = _send(login, _request(login, "GET", f"{path}?{query}"), spooled)
    return spool


def _request(login: Login, method: str, path: str, body: bytes | None = None) -> Request:
    try:
        request = Request(f"{login.url}/api{path}", body, {"Content-Type": "application/json"}, method=method)
    except ValueError as failure:
        raise no_answer(login, failure) from None
    request.add_unredirected_header("Authorization", f"Bearer {login.token}")
    return request


def _write(login: Login, action: Action, request: Request) -> Json:
    """Every try has the same key, and so has the same command when it is typed again."""
    name = unanswered_writes.name_of(login, request)
    earlier = unanswered_writes.take(name)
    request.add_header(_KEY, key := earlier or unanswered_writes.new_key())
    try:
        return _insist(login, request)
    except (MusteredError, KeyboardInterrupt) as error:
        code = error.code if isinstance(error, MusteredError) else Unfinished.code
        may_be_done = isinstance(error, _ReplyLost) or code == Unfinished.code or (earlier and code != Conflict.code)
        # Setting something twice does no harm, and there an old reply could hide that someone has changed it since.
        if may_be_done and (action.status != 200 or action.name == "undo"):
            unanswered_writes.keep(name, key)
        raise


def _insist(login: Login, request: Request) -> Json:
    try:
        return _send(login, request)
    except _ReplyLost as error:
        cause = error.message
    for pause in _PAUSES_SECONDS:
        time.sleep(pause)
        takes_keys = _offers(login, _KEY)
        if takes_keys is False:
            raise MusteredError(cause, hint="it may have been done, so look before you repeat it")
        try:
            if takes_keys:
                return _send(login, request)
        except MusteredError as error:
            if error.code not in (MusteredError.code, Busy.code):
                raise
    raise _ReplyLost(cause, hint="it may have been done. The same command again does not do it twice")


def _offers(login: Login, feature: str) -> bool | None:
    """Whether the server's reference names it, since the server may be older. None while it is away."""
    with suppress(OSError, HTTPException), urlopen(_request(login, "GET", "/help"), timeout=_ASKING_SECONDS) as reply:
        return feature.encode() in reply.read()
    return None


def _send(login: Login, request: Request, read: Callable[[HTTPResponse], Json] = json.load) -> Json:
    is_transfer = isinstance(request.data, Spool) or read is not json.load
    try:
        with urlopen(request, timeout=_TRANSFER_SECONDS if is_transfer else _TIMEOUT_SECONDS) as response:
            return read(response)
    except HTTPError as failure:
        error = refusal(login, f"{failure.code} {failure.reason}", failure.read())
        is_a_proxys = failure.code in _GATEWAY_STATUSES and error.code == MusteredError.code
        raise _ReplyLost(error.message, error.hint) if is_a_proxys else error from None
    except (URLError, ValueError) as failure:  # A URLError is from before the request was whole.
        raise no_answer(login, getattr(failure, "reason", type(failure).__name__)) from None
    except (OSError, HTTPException) as failure:
        error = no_answer(login, type(failure).__name__)
        raise _ReplyLost(error.message, error.hint) from None


def no_answer(login: Login, cause: object) -> MusteredError:
    hint = "check the address; `mustered logout` or -C DIR goes back to a local workspace"
    return MusteredError(f"no Mustered server answers at {login.url}: {cause}", hint=hint)


def refusal(login: Login, status: str, body: bytes) -> MusteredError:
    try:
        sent = json.loads(body)["error"]
        error = MusteredError(sent.pop("message"), sent.pop("hint"))
        error.code, error.details = sent.pop("code"), sent
    except (ValueError, KeyError, TypeError, AttributeError):
        limit = "raise its proxy's limit, or run the command on the server's machine"
        hint = limit if status.startswith("413") else "check the address"
        return MusteredError(f"{login.url} answered {status}", hint=hint)
    return error
