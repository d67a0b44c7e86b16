"""A sandbox's only way out: a proxy outside it, reached through a unix socket."""

import sqlite3
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from urllib.parse import urlsplit

from mustered.machines import run_cleanup
from mustered.machines.network import allowed_addresses, bridge
from mustered.machines.network.address_rules import PORTS, Place
from mustered.machines.network.inbound_traffic import Inlet
from mustered.machines.network.proxy import Proxy
from mustered.machines.sandbox import command_line, visible_files
from mustered.machines.sandbox.command_line import Cell
from mustered.machines.sandbox.engines import Sandbox
from mustered.store.workspace import Workspace


@contextmanager
def opened(
    workspace: Workspace,
    db: sqlite3.Connection,
    sandbox: Sandbox,
    cell: Cell,
    granted: Sequence[Place] = (),
    app: Inlet | None = None,
) -> Iterator[tuple[list[str], Proxy]]:
    """The prefix of a command that reaches `granted`, its run's app, and the internet if an operator allows that."""
    is_online = bool(sandbox.choices.network)
    rules = allowed_addresses.rules(db, internet=is_online, listed=is_online, also=granted)
    # The sandbox has a loopback of its own, where its tests can listen. Only these ports of ours show on it.
    local = {place.port: str(place) for place in granted if place.host in bridge.OWN and place.port}
    local |= {port: str(Place("127.0.0.1", port)) for port in (app.ports() if app else ())}
    # A socket's path is limited to about 100 bytes, which rules out the run's own folder.
    with run_cleanup.scratch() as folder, Proxy(rules, path := Path(folder, "s")) as proxy:
        proxy.inlet = app
        cell, start = bridged(sandbox, cell, path, *local.values())
        yield [*command_line.argv(workspace, sandbox, cell), *start], proxy


def bridged(sandbox: Sandbox, cell: Cell, socket: Path, *places: str) -> tuple[Cell, list[str]]:
    """The cell with what the bridge needs, and the words that start it in there."""
    programs = (*cell.programs, *visible_files.program(Path(sys.executable).resolve()))
    start = [*command_line.script(sandbox, bridge.__file__), command_line.socket_inside(sandbox, socket), *places, "--"]
    return replace(cell, sockets=(*cell.sockets, socket), programs=programs), start


def url_inside(url: str) -> str:
    with suppress(ValueError, KeyError):
        parts = urlsplit(url)
        port = parts.port or PORTS[parts.scheme]
        if parts.hostname in bridge.OWN and (moved := bridge.port_inside(port)) != port:
            return parts._replace(netloc=f"{parts.netloc.removesuffix(f':{port}')}:{moved}").geturl()
    return url
