"""Who a request is from, and which status an error gets."""

import hashlib
import hmac
from typing import Protocol

from werkzeug.exceptions import HTTPException
from werkzeug.http import dump_cookie, parse_cookie

from mustered.model.errors import Forbidden, MusteredError, Unauthenticated
from mustered.model.frozen import frozen
from mustered.model.input_limits import ATTACHMENT_BYTES, IMPORT_BYTES, in_words
from mustered.store import authentication
from mustered.store.session import Caller
from mustered.store.state.credentials import LIFETIMES, Kind
from mustered.store.workspace import Workspace

MAX_BODY_BYTES = 4 * 1024 * 1024
_STATUSES = {
    "invalid": 400,
    "unauthenticated": 401,
    "forbidden": 403,
    "not_found": 404,
    **dict.fromkeys(("ambiguous", "refused", "conflict", "not_leader", "unconfirmed", "needs_authorization"), 409),
    "rewritten": 409,
    "request_entity_too_large": 413,
    "too_many_attempts": 429,
    "unreachable": 502,
    **dict.fromkeys(("busy", "workspace_gone"), 503),
}


class TooLarge(MusteredError):
    code = "request_entity_too_large"

    def __init__(self) -> None:
        super().__init__(
            f"the request is larger than the limit of {in_words(MAX_BODY_BYTES)}, "
            f"or {in_words(ATTACHMENT_BYTES)} for an attachment, or {in_words(IMPORT_BYTES)} for an import"
        )


class Unserved(MusteredError):
    """One of HTTP's own errors."""

    def __init__(self, failure: HTTPException, path: str) -> None:
        is_lost = path.startswith("/api") and failure.code in (404, 405)
        super().__init__(failure.description or failure.name, "/api/help lists the routes" if is_lost else None)
        self.code, self.status = failure.name.lower().replace(" ", "_"), failure.code or 500


class Headers(Protocol):
    """What Flask's and Starlette's headers have in common."""

    def get(self, key: str, default: str, /) -> str: ...


@frozen
class Gate:
    workspace: Workspace
    url: str
    """Where people and remote agents reach the server."""
    cookie: str
    """Browsers share cookies across ports, so each server names its own."""

    def caller(self, method: str, headers: Headers) -> Caller:
        """By key, or else by the browser's sign-in."""
        if bearer(headers) or not (secret := self.browser_secret(headers)):
            return self.key_holder(headers)
        caller = self.authenticate(Kind.BROWSER, secret)
        sent = headers.get("x-csrf-token", "").encode(errors="replace")
        if method not in ("GET", "HEAD") and not hmac.compare_digest(sent, csrf_token(secret).encode()):
            raise Forbidden("this request did not come from a Mustered page", hint="reload the page")
        return caller

    def key_holder(self, headers: Headers) -> Caller:
        if not (secret := bearer(headers)):
            raise Unauthenticated(
                "sign in, or send a key as `Authorization: Bearer tsk_…`",
                hint="`mustered signin` prints a sign-in link, and `mustered key create HANDLE` a key",
            )
        return self.authenticate(Kind.KEY, secret)

    def browser_secret(self, headers: Headers) -> str:
        return parse_cookie(headers.get("cookie", "")).get(self.cookie, "")

    def keeping(self, browser_secret: str) -> dict[str, str]:
        """The header that has a browser keep its sign-in."""
        lifetime, secure = LIFETIMES[Kind.BROWSER], self.url.startswith("https:")
        cookie = dump_cookie(self.cookie, browser_secret, lifetime, httponly=True, samesite="Lax", secure=secure)
        return {"Set-Cookie": cookie}

    def authenticate(self, kind: Kind, secret: str) -> Caller:
        return authentication.authenticate(self.workspace, kind, secret)


def bearer(headers: Headers) -> str:
    """Any other scheme is a proxy's own sign-in, which the browser sends with every request."""
    scheme, _, secret = headers.get("authorization", "").partition(" ")
    return secret.strip() if scheme.lower() == "bearer" else ""


def csrf_token(browser_secret: str) -> str:
    return hashlib.sha256(f"csrf {browser_secret}".encode(errors="replace")).hexdigest()


def status_of(error: MusteredError) -> int:
    return error.status if isinstance(error, Unserved) else _STATUSES.get(error.code, 500)
