"""An error as an HTTP reply, and which status it gets."""

from collections.abc import Mapping

from starlette.responses import JSONResponse, Response
from werkzeug.exceptions import HTTPException

from mustered.model.errors import MusteredError, UncommittedEdit
from mustered.model.hints import for_the_host, without_commands
from mustered.model.words import sentence
from mustered.server.access import Headers
from mustered.store.disk.disk_errors import DiskFailed, Unfinished
from mustered.store.disk.moved_workspace import Gone

_ON_THE_MACHINE = (UncommittedEdit, DiskFailed, Unfinished, Gone)
"""Their advice is about the server's own folders."""
_STATUSES = {
    "invalid": 400,
    "unauthenticated": 401,
    "forbidden": 403,
    "not_found": 404,
    **dict.fromkeys(("ambiguous", "refused", "conflict", "not_leader", "unconfirmed", "needs_authorization"), 409),
    **dict.fromkeys(("rewritten", "unseen"), 409),
    "request_entity_too_large": 413,
    "too_many_attempts": 429,
    "unreachable": 502,
    **dict.fromkeys(("busy", "workspace_gone", "cannot_check"), 503),
}


class Unserved(MusteredError):
    """One of HTTP's own errors."""

    def __init__(self, failure: HTTPException, path: str) -> None:
        is_lost = path.startswith("/api") and failure.code in (404, 405)
        super().__init__(failure.description or failure.name, "/api/help lists the routes" if is_lost else None)
        self.code, self.status = failure.name.lower().replace(" ", "_"), failure.code or 500


def status_of(error: MusteredError) -> int:
    return error.status if isinstance(error, Unserved) else _STATUSES.get(error.code, 500)


def for_a_page(error: MusteredError) -> MusteredError:
    hint = (
        for_the_host(error.hint) if error.hint and isinstance(error, _ON_THE_MACHINE) else without_commands(error.hint)
    )
    error.message, error.hint = sentence(error.message), hint
    return error


def response(error: MusteredError, asked: Headers, headers: Mapping[str, str] | None = None) -> Response:
    status, shown = status_of(error), for_a_page(error) if asked.get("x-csrf-token", "") else error
    return JSONResponse(shown.to_json(), status, {"WWW-Authenticate": "Bearer"} if status == 401 else headers)
