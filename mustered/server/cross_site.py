"""What keeps other sites away from every route."""

import socket
from collections.abc import Container, Mapping
from ipaddress import ip_address
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.middleware import Middleware
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from mustered.model.errors import Forbidden
from mustered.model.frozen import frozen
from mustered.server import error_replies
from mustered.tracker.inputs import LOOPBACK

_HEADERS = {
    "content-security-policy": (
        "default-src 'self'; object-src 'none'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
    ),
    "x-content-type-options": "nosniff",
    "referrer-policy": "same-origin",
    "cache-control": "no-store",
}
_OVER_TLS = {"strict-transport-security": "max-age=31536000"}


@frozen
class Hosts:
    """Those that the server answers to. Another site can point a name of its own at this machine, but no other."""

    names: frozenset[str]
    any_address: bool
    """Behind a container's or a router's port mapping, the machine does not know the address that reaches it."""

    @classmethod
    def of(cls, listening_on: str, url: str) -> "Hosts":
        names, is_open = {*LOOPBACK, listening_on, urlsplit(url).hostname or ""}, listening_on not in LOOPBACK
        if is_open:
            short = socket.gethostname().partition(".")[0]
            names |= {socket.gethostname(), socket.getfqdn(), short, f"{short}.local"}
        return cls(frozenset(name.lower() for name in names if name), is_open)

    def __contains__(self, host: object) -> bool:
        try:
            return host in self.names or (self.any_address and bool(ip_address(str(host))))
        except ValueError:
            return False


def around(public_url: str, hosts: Container[str] | None) -> list[Middleware]:
    headers = _HEADERS | (_OVER_TLS if public_url.startswith("https:") else {})
    return [Middleware(_WithHeaders, headers), Middleware(_SameSite, hosts, public_url)]


class _WithHeaders:
    """Adds those that a reply lacks."""

    def __init__(self, app: ASGIApp, headers: Mapping[str, str]) -> None:
        self.app = app
        self.headers = {name.encode(): value.encode() for name, value in headers.items()}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def sending(message: Message) -> None:
            if message["type"] == "http.response.start":
                own = {name for name, _ in message["headers"]}
                message["headers"] = [*message["headers"], *(h for h in self.headers.items() if h[0] not in own)]
            await send(message)

        await self.app(scope, receive, sending)


class _SameSite:
    """Turns away other sites' pages, also those that point a name of their own at this machine."""

    def __init__(self, app: ASGIApp, hosts: Container[str] | None, public_url: str) -> None:
        self.app = app
        self.hosts = hosts
        self.public_url = public_url

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refusal = self._check(headers := Headers(scope=scope)) if scope["type"] == "http" else None
        await (error_replies.response(refusal, headers) if refusal else self.app)(scope, receive, send)

    def _check(self, headers: Mapping[str, str]) -> Forbidden | None:
        host, origin = headers.get("host", ""), headers.get("origin")
        try:
            name, scheme = urlsplit(f"//{host}").hostname, urlsplit(origin or "").scheme
        except ValueError:
            name = scheme = None
        if self.hosts and name not in self.hosts:
            return Forbidden(
                f"this server does not answer to the host “{host}”",
                hint="use its address, or serve with that name in --public-url",
            )
        # Behind TLS, a page at the public name but on plain HTTP is anyone's who sits on the network.
        own = self.public_url if host == urlsplit(self.public_url).netloc else f"{scheme}://{host}"
        is_foreign = origin and origin not in (own, self.public_url)
        return Forbidden("requests from other sites are refused") if is_foreign else None
