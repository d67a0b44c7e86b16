"""The private addresses that agents may reach, and what the doctor finds."""

import shlex
import sys
from collections.abc import Iterator
from typing import Annotated

from mustered.actions import shapes
from mustered.actions.registry import Doc, action
from mustered.actions.shapes import Done, Page
from mustered.agents.browser import chromium
from mustered.agents.network import addresses
from mustered.agents.network.allowances import ALLOWED
from mustered.agents.sandbox import engines
from mustered.model.errors import NotFound, suggest
from mustered.model.findings import Finding, Level
from mustered.rules.permissions import Permission
from mustered.store.session import Session

Address = Annotated[str, Doc("A host, host:port, a range such as 10.0.0.0/24, or a URL.")]


@action(Permission.PERSON, "GET /addresses")
def list_addresses(session: Session) -> Page[str]:
    """List the private addresses that the browser, and a sandbox with network, may reach."""
    return shapes.page(session.view, list(ALLOWED.all(session.state)))


@action(Permission.OPERATOR, "POST /addresses 201")
def allow_address(session: Session, address: Address) -> Done:
    """Let agents reach a private or loopback address. Without a port, that is every port."""
    place = addresses.place(address)
    ALLOWED.put(session.state, str(place), place)
    return Done(f"Agents may reach {place}{'' if place.port else ', on every port'}")


@action(Permission.OPERATOR, "POST /addresses/forbid")
def forbid_address(session: Session, address: Address) -> Done:
    """Take an allowed address off the list."""
    name, allowed = str(addresses.place(address)), ALLOWED.all(session.state)
    if name not in allowed:
        raise NotFound(f"{name} is not on the list", hint=suggest(name, allowed))
    ALLOWED.delete(session.state, name)
    return Done(f"{name} is off the list")


def findings(_session: Session) -> Iterator[Finding]:
    found = chromium.find()
    # One that Playwright fetched lacks its libraries on a server with no desktop.
    fault = found and engines.probe(found, "--version")
    if found and not fault:
        yield Finding(Level.OK, "browser", found)
    else:
        cause = f"{found} does not start ({fault})" if found else "there is none"
        install = shlex.join([sys.executable, "-P", "-m", "playwright", "install", "--with-deps", "chromium"])
        fix = f"install Chromium or Chrome, or run: {install}"
        yield Finding(Level.NOTE, "browser", f"{cause}, so agents cannot click through a site", fix)
