"""A server or its proxy may refuse a large request and hang up before it is whole. urllib would drop that answer."""

from contextlib import suppress
from http.client import HTTPConnection, HTTPResponse, HTTPSConnection
from ssl import SSLEOFError
from typing import Any
from urllib.request import HTTPHandler, HTTPSHandler, Request, build_opener


class _Connection(HTTPConnection):
    def request(self, *args: Any, **options: Any) -> None:
        self.connect()
        with suppress(BrokenPipeError, ConnectionResetError, SSLEOFError):
            super().request(*args, **options)


class _SecureConnection(_Connection, HTTPSConnection):
    pass


class _Handler(HTTPHandler, HTTPSHandler):
    def http_open(self, req: Request) -> HTTPResponse:
        return self.do_open(_Connection, req)

    def https_open(self, req: Request) -> HTTPResponse:
        return self.do_open(_SecureConnection, req)


def urlopen(request: Request, timeout: float) -> HTTPResponse:
    response: HTTPResponse = build_opener(_Handler).open(request, timeout=timeout)
    return response
