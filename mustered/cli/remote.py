"""Performing an action through a server's REST API."""

import json
from collections.abc import Mapping
from http.client import HTTPException
from typing import Any
from urllib.error import HTTPError
from urllib.parse import quote, urlencode
from urllib.request import Request, urlopen

from mustered.actions.registry import Action, Json, check_text
from mustered.cli.logins import Login
from mustered.model.errors import MusteredError

_TIMEOUT_SECONDS = 120


def perform(login: Login, action: Action, arguments: Mapping[str, Any]) -> Json:
    check_text(arguments)
    path = action.path.format_map({name: quote(arguments.get(name) or "-", safe="") for name in action.path_names})
    rest = {name: value for name, value in arguments.items() if name not in action.path_names}
    query = "" if action.has_body else f"?{urlencode(rest, doseq=True)}"
    body = json.dumps(rest).encode() if action.has_body else None
    try:
        request = Request(
            f"{login.url}/api{path}{query}", body, {"Content-Type": "application/json"}, method=action.method
        )
        request.add_unredirected_header("Authorization", f"Bearer {login.token}")
        with urlopen(request, timeout=_TIMEOUT_SECONDS) as response:
            return json.load(response)
    except HTTPError as failure:
        raise refusal(login, f"{failure.code} {failure.reason}", failure.read()) from None
    except (OSError, HTTPException, ValueError) as failure:
        raise no_answer(login, getattr(failure, "reason", type(failure).__name__)) from None


def no_answer(login: Login, cause: object) -> MusteredError:
    hint = "check the address; `mustered logout` or -C DIR goes back to a local workspace"
    return MusteredError(f"no Mustered server answers at {login.url}: {cause}", hint=hint)


def refusal(login: Login, status: str, body: bytes) -> MusteredError:
    try:
        sent = json.loads(body)["error"]
        error = MusteredError(sent["message"], sent["hint"])
        error.code = sent["code"]
    except (ValueError, KeyError, TypeError):
        return MusteredError(f"{login.url} answered {status}", hint="check the address")
    return error
