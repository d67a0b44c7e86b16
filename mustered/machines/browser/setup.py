"""The addresses that agents may reach, and what the doctor finds."""

from collections.abc import Iterator
from typing import Annotated

from mustered.machines.browser import chromium, refused_addresses, tabs
from mustered.machines.browser.refused_addresses import RefusedAddress
from mustered.machines.network import address_rules
from mustered.machines.network.allowed_addresses import ALLOWED, SITES
from mustered.model.errors import MusteredError, NotFound, suggest
from mustered.model.findings import Finding, Level
from mustered.registry.action import Doc, action
from mustered.rules.permissions import Permission
from mustered.store.disk.sqlite import atomic
from mustered.store.session import Session
from mustered.tracker import shapes
from mustered.tracker.shapes import Done, Page

Address = Annotated[str, Doc("A host, host:port, a range such as 10.0.0.0/24, or a URL.")]


@action(Permission.PERSON, "GET /addresses")
def list_addresses(session: Session) -> Page[str]:
    """List the addresses that an operator has allowed, for the browser and for a sandbox with network."""
    return shapes.page(session.view, sorted(ALLOWED.keys(session.state) | SITES.keys(session.state)))


@action(Permission.PERSON, "GET /addresses/refused")
def list_refused_addresses(session: Session) -> Page[RefusedAddress]:
    """List the addresses that agents could not reach, and that wait for an operator to allow or forbid them."""
    return shapes.page(session.view, refused_addresses.waiting(session.state))


@action(Permission.OPERATOR, "POST /addresses 201", command="browser allow ADDRESS")
def allow_address(
    session: Session,
    address: Address,
    public: Annotated[bool, Doc("Only as a public site, so that its name cannot lead to a private address.")] = False,
) -> Done:
    """Let agents reach a private address, or a site while the network is off. Without a port, that is every port."""
    db, place = session.state, address_rules.place(address)
    with atomic(db):
        (ALLOWED if public else SITES).delete(db, str(place))
        (SITES if public else ALLOWED).put(db, str(place), place)
        refused_addresses.drop_allowed(db)
    return Done(f"Agents may reach {place}{'' if place.port else ', on every port'}")


@action(Permission.OPERATOR, "POST /addresses/forbid", command="browser forbid ADDRESS")
def forbid_address(session: Session, address: Address) -> Done:
    """Take an allowed address off the list, or turn down one that was refused, which is then not offered again."""
    db, name = session.state, str(place := address_rules.place(address))
    with atomic(db):
        allowed = list_addresses(session).items
        if not refused_addresses.decline(db, place) and name not in allowed:
            raise NotFound(f"{name} is not on the list", hint=suggest(name, allowed))
        ALLOWED.delete(db, name)
        SITES.delete(db, name)
    return Done(f"{name} is off the list")


def findings(session: Session) -> Iterator[Finding]:
    if waiting := refused_addresses.waiting(session.state):
        text = f"agents could not reach {waiting[0].address}" + f" and {len(waiting) - 1} more" * bool(waiting[1:])
        yield Finding(Level.NOTE, "browser", text, "mustered browser list")
    try:
        if not (found := chromium.find()):
            raise NotFound("there is none", hint=chromium.how_to_install())
        tabs.try_out(found)
    except MusteredError as error:
        yield Finding(Level.NOTE, "browser", f"{error.message}, so agents cannot click through a site", error.hint)
    else:
        yield Finding(Level.OK, "browser", found)
