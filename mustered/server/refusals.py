"""An error as an HTTP reply."""

from collections.abc import Mapping

from starlette.responses import JSONResponse, Response

from mustered.model.errors import MusteredError
from mustered.model.hints import without_commands
from mustered.model.words import sentence
from mustered.server.access import Headers, status_of


def for_a_page(error: MusteredError) -> MusteredError:
    error.message, error.hint = sentence(error.message), without_commands(error.hint)
    return error


def response(error: MusteredError, asked: Headers, headers: Mapping[str, str] | None = None) -> Response:
    status, shown = status_of(error), for_a_page(error) if asked.get("x-csrf-token", "") else error
    return JSONResponse(shown.to_json(), status, {"WWW-Authenticate": "Bearer"} if status == 401 else headers)
