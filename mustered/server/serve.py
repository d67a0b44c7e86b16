"""Starting and stopping the server."""

import asyncio
import gc
import logging
import os
import resource
import signal
import socket
import threading
from collections.abc import Callable, Sequence
from pathlib import Path
from types import FrameType

import uvicorn

from mustered.daemon import logs
from mustered.daemon.watcher import happens
from mustered.model.errors import MusteredError
from mustered.runs.start import Addresses
from mustered.server import index_progress
from mustered.server.app import App
from mustered.server.cross_site import Hosts
from mustered.store.disk import wait_limits
from mustered.store.git import git_processes
from mustered.store.progress import PROGRESS
from mustered.store.workspace import Workspace

log = logging.getLogger("mustered")

_STOPPING_SECONDS = 75
"""systemd kills a service after 90."""
_OPEN_FILES = 10_240
"""Each organization keeps about 30 open, and the usual soft limits are 256 and 1,024. macOS gives no more than this."""


def serve(
    workspaces: Sequence[Workspace],
    host: str,
    port: int,
    on_ready: Callable[[str], None],
    *,
    public_url: str | None = None,
    preview_domain: str | None = None,
    folder: Path | None = None,
    only_run: str | None = None,
    log_format: str = "text",
    log_level: str = "info",
) -> None:
    """Runs until interrupted. `on_ready` gets the server's URL. With `only_run`, no other run is started."""
    _allow_open_files()
    listener = _listen(host, port)
    port, everywhere = listener.getsockname()[1], host in ("0.0.0.0", "::")
    own = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    local = f"http://[{own}]:{port}" if ":" in own else f"http://{own}:{port}"
    url = public_url.rstrip("/") if public_url else f"http://{socket.gethostname()}:{port}" if everywhere else local
    app = App(workspaces, Addresses(local, url), folder, only_run, Hosts.of(host, url), preview_domain)
    logs.start(app.organizations.workspaces, as_json=log_format == "json", level=log_level)
    PROGRESS.set(index_progress.note)

    class Server(uvicorn.Server):
        _signalled: asyncio.Event | None = None

        async def startup(self, sockets: list[socket.socket] | None = None) -> None:
            await super().startup(sockets)
            on_ready(url)
            log.info("serving at %s", url)

        async def main_loop(self) -> None:
            """Uvicorn's own wakes ten times a second, which is most of what an idle server would cost."""
            self._signalled = signalled = asyncio.Event()
            while not await self.on_tick(0):
                await happens(signalled, 1)

        def handle_exit(self, sig: int, frame: FrameType | None) -> None:
            super().handle_exit(sig, frame)
            if self._signalled:
                asyncio.get_running_loop().call_soon_threadsafe(self._signalled.set)

        async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
            log.info("stopping")
            wait_limits.run_out()
            deadline = threading.Timer(_STOPPING_SECONDS, _give_up)
            deadline.daemon = True
            deadline.start()
            await app.close()
            await super().shutdown(sockets)
            git_processes.end_all()
            log.info("stopped")

    # No access log: it would record sign-in links. h11 bounds a request's headers, and the other parser does not.
    config = uvicorn.Config(
        app.asgi,
        http="h11",
        loop="asyncio",
        log_config=None,
        access_log=False,
        server_header=False,
        timeout_keep_alive=130,  # Longer than proxies and clients keep a connection, or a write on it could be cut off.
        timeout_graceful_shutdown=10,
    )
    if signal.getsignal(signal.SIGHUP) is not signal.SIG_IGN:  # Under nohup, it is to outlive its terminal.
        signal.signal(signal.SIGHUP, lambda *_: signal.raise_signal(signal.SIGTERM))
    gc.freeze()  # Otherwise each full collection walks all that was imported, and stalls every request.
    Server(config).run([listener])


def _allow_open_files() -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, _OPEN_FILES)), hard))


def _give_up() -> None:
    """This is as safe as a crash, which the next start recovers from."""
    log.error("stopping took more than %d seconds, so the rest is left to the next start", _STOPPING_SECONDS)
    git_processes.end_for_good()
    os._exit(1)


def _listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET, backlog=1024
        )
    except OSError as error:
        raise MusteredError(
            f"cannot listen on {host}:{port}: {error.strerror}", hint="choose another with --port"
        ) from None
    # asyncio sets this only on sockets that it made itself, and without it each reply waits 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
