"""The door for workers: one WebSocket each."""

import asyncio
import re
from contextlib import suppress

from pydantic import TypeAdapter
from starlette.websockets import WebSocket, WebSocketDisconnect

from mustered.model.errors import Invalid, MusteredError, Refused
from mustered.server.access import bearer
from mustered.workers import broker, worker_socket
from mustered.workers.worker_pool import WorkerPool
from mustered.workers.worker_socket import Hello


async def connect(pool: WorkerPool | None, socket: WebSocket) -> None:
    """Only a key opens it, never a cookie, so another site's page has nothing to gain."""
    secret = bearer(socket.headers)
    await socket.accept()
    with suppress(WebSocketDisconnect, TimeoutError, RuntimeError):  # The last is a socket that has closed.
        try:
            if pool is None:
                raise Refused("this server hosts its runs itself", hint=f"start it with {broker.VARIABLE} set")
            await socket.send_json(await asyncio.to_thread(pool.welcome, secret))
            hello = _hello(await asyncio.wait_for(socket.receive_text(), 6 * worker_socket.LEASE_SECONDS))
            async with pool.joined(secret, hello) as joined:
                await joined.keep(socket.receive_text, socket.send_text)
        except MusteredError as error:
            await socket.send_json(error.to_json())
        await socket.close()


def _hello(text: str) -> Hello:
    with suppress(ValueError):
        hello = TypeAdapter(Hello).validate_json(text)
        if re.fullmatch(r"[\w-]{1,64}", hello.name) and hello.slots > 0:
            return hello
    raise Invalid("the server does not understand this worker", hint="install the same version of Mustered on both")
