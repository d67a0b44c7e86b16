"""Who a request is from."""

import hashlib
import hmac
from typing import Protocol

from werkzeug.http import dump_cookie, parse_cookie

from mustered.model.errors import Forbidden, Unauthenticated
from mustered.model.frozen import frozen
from mustered.store import authentication
from mustered.store.session import Caller
from mustered.store.state.credentials import LIFETIMES, Kind
from mustered.store.workspace import Workspace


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
