"""A proxy on loopback that loses replies, as a bad network does."""

import threading
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx


@dataclass
class Lossy:
    url: str = ""
    losses: int = 0
    """How many of the next writes are passed on and never answered."""
    error_page: bool = False
    """It answers those with a page of its own, and does not just hang up."""
    rewrite: object = bytes
    keys: list = field(default_factory=list)
    types: list = field(default_factory=list)


@contextmanager
def lossy_proxy(served):
    proxy = Lossy()

    class Handler(BaseHTTPRequestHandler):
        def relay(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            reply = http.request(self.command, self.path, headers=dict(self.headers), content=body)
            if self.command != "GET":
                proxy.keys.append(self.headers["Idempotency-Key"])
                proxy.types.append(self.headers["Content-Type"])
                proxy.losses -= 1
                if proxy.losses >= 0:
                    return self.send_error(502) if proxy.error_page else None
            self.send_response(reply.status_code)
            self.end_headers()
            return self.wfile.write(proxy.rewrite(reply.content))

        do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = relay

        def log_message(self, *_):
            pass

    with served.http() as http, ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        proxy.url = str(httpx.URL(scheme="http", host="127.0.0.1", port=server.server_port))
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield proxy
        server.shutdown()
