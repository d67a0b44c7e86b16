"""The real server in a thread of the test, so that it shares the test's clock."""

import socket
import threading
from contextlib import contextmanager
from dataclasses import replace

import uvicorn

from mustered.runs.start import Addresses
from mustered.server.app import App
from tests.support.clone import eventually
from tests.support.served import Served


@contextmanager
def asgi_service(make_app):
    """Yields the URL of the app that `make_app` builds for that URL."""
    listener = socket.create_server(("127.0.0.1", 0))
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # As in `serve`, or each reply waits 40 ms.
    url = f"http://127.0.0.1:{listener.getsockname()[1]}"
    server = uvicorn.Server(uvicorn.Config(make_app(url), log_config=None, timeout_graceful_shutdown=1))
    thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
    thread.start()
    eventually(lambda: server.started)
    try:
        yield url
    finally:
        server.should_exit = True
        thread.join()


class Hosted(Served):
    def __init__(self, clone, *others, public_url=None, **options):
        super().__init__(clone)
        self.others, self.public_url, self.options = [other.workspace for other in others], public_url, options

    def __enter__(self):
        def make_app(url):
            return App([workspace, *self.others], Addresses(url, self.public_url or url), **self.options).asgi

        workspace, self._service = self.ws.workspace, asgi_service(make_app)
        self.workspace = replace(workspace, served_with={workspace.git_dir})  # As the server has it, with its workers.
        self.url = self._service.__enter__()
        return self

    def __exit__(self, *failure):
        self._service.__exit__(*failure)
