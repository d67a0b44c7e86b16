"""An error as an HTTP reply."""

from collections.abc import Mapping

from starlette.responses import JSONResponse, Response

from mustered.model.errors import MusteredError, UncommittedEdit
from mustered.model.hints import for_the_host, without_commands
from mustered.model.words import sentence
from mustered.server.access import Headers, status_of
from mustered.store.disk.disk_errors import DiskFailed, Unfinished
from mustered.store.disk.moved_workspace import Gone

_ON_THE_MACHINE = (UncommittedEdit, DiskFailed, Unfinished, Gone)
"""Their advice is about the server's own folders."""


def for_a_page(error: MusteredError) -> MusteredError:
    hint = (
        for_the_host(error.hint) if error.hint and isinstance(error, _ON_THE_MACHINE) else without_commands(error.hint)
    )
    error.message, error.hint = sentence(error.message), hint
    return error


def response(error: MusteredError, asked: Headers, headers: Mapping[str, str] | None = None) -> Response:
    status, shown = status_of(error), for_a_page(error) if asked.get("x-csrf-token", "") else error
    return JSONResponse(shown.to_json(), status, {"WWW-Authenticate": "Bearer"} if status == 401 else headers)
