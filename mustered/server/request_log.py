"""Giving each request an id, a time in the metrics and a line in the log."""

import logging
import secrets
import time

import flask
from starlette.routing import Route
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from mustered.daemon import logs
from mustered.model.frozen import frozen
from mustered.server.metrics import Metrics

log = logging.getLogger("mustered")

_DOORS = ("api", "mcp", "hooks", "static", "events", "metrics", "healthz")
_ROUTE = "mustered.route"


def name_route(scope: Scope, pattern: str, *, waits: bool = False) -> None:
    scope[_ROUTE] = pattern, waits


def name_flasks_route() -> None:
    if rule := flask.request.url_rule:
        name_route(flask.request.environ["asgi.scope"], rule.rule)


@frozen
class Observed:
    """An ASGI app. It names a request by its route's pattern, since a path or a query may hold a credential."""

    app: ASGIApp
    metrics: Metrics
    organization: str

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request_id, started = secrets.token_hex(6), time.monotonic()

        async def sending(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], (b"x-request-id", request_id.encode())]
                self._record(scope, message["status"], time.monotonic() - started)
            await send(message)

        with logs.about(organization=self.organization, request=request_id):
            await self.app(scope, receive, sending)

    def _record(self, scope: Scope, status: int, seconds: float) -> None:
        own = scope.get("route")
        route, waits = scope.get(_ROUTE) or (own.path if isinstance(own, Route) else "/…", False)
        first = route.split("/")[1]
        door = "wait" if waits else first if first in _DOORS else "page"
        self.metrics.requests.labels(door, f"{status // 100}xx").observe(seconds)
        if log.isEnabledFor(level := logging.WARNING if status >= 500 else logging.DEBUG):
            with logs.about(method=scope["method"], route=route, status=status, ms=round(seconds * 1000, 1)):
                log.log(level, "answered")
