"""A request's body, up to a limit."""

import json
from typing import Any

import flask
from starlette.requests import Request

from mustered.model.errors import Invalid, MusteredError
from mustered.model.input_limits import ATTACHMENT_BYTES, IMPORT_BYTES, in_words
from mustered.registry.uploads import Spool, Upload

MAX_BODY_BYTES = 4 * 1024 * 1024


class TooLarge(MusteredError):
    code = "request_entity_too_large"

    def __init__(self) -> None:
        super().__init__(
            f"the request is larger than the limit of {in_words(MAX_BODY_BYTES)}, "
            f"or {in_words(ATTACHMENT_BYTES)} for an attachment, or {in_words(IMPORT_BYTES)} for an import"
        )


async def receive(request: Request, limit: int) -> bytes:
    body = bytearray()
    if int(request.headers.get("content-length", 0)) > limit:
        raise TooLarge
    async for chunk in request.stream():
        body += chunk
        if len(body) > limit:
            raise TooLarge
    return bytes(body)


async def upload(request: Request, limit: float) -> Upload:
    """The body, which is a file."""
    spool = Spool()
    if int(request.headers.get("content-length", 0)) > limit:
        raise TooLarge
    async for chunk in request.stream():
        spool.write(chunk)
        if spool.size > limit:
            raise TooLarge
    return Upload.of(spool)


def read(limit: int = MAX_BODY_BYTES) -> bytes:
    """That of the request which Flask is answering."""
    request = flask.request
    # Werkzeug reads a body that comes in chunks as empty without this key, and cuts it off at the limit with it.
    request.environ["wsgi.input_terminated"], request.max_content_length = True, limit + 1
    if (request.content_length or 0) > limit or len(body := request.get_data()) > limit:
        raise TooLarge
    return body


def json_object(body: bytes) -> dict[str, Any]:
    try:
        sent = json.loads(body) if body.strip() else {}
    except (ValueError, RecursionError) as error:
        raise Invalid(f"the request's body is not JSON: {error}", hint='send an object, as {"title": "…"}') from None
    if not isinstance(sent, dict):
        raise Invalid("the request's body is not a JSON object", hint='send an object, as {"title": "…"}')
    return sent
