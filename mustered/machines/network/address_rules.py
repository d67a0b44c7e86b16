"""Which addresses may be reached. Nothing here opens a socket."""

import re
from collections.abc import Callable, Collection
from contextlib import suppress
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address, ip_network
from urllib.parse import urlsplit

from mustered.model.errors import Forbidden, Invalid
from mustered.model.frozen import frozen
from mustered.tracker.inputs import LOOPBACK

Address = IPv4Address | IPv6Address
PORTS = {"http": 80, "https": 443}

_NAT64 = IPv6Network("64:ff9b::/96")
_GLOBAL_UNICAST = IPv6Network("2000::/3")
# Some Pythons call the first and last two global. The second is Azure's host, on a public-looking address.
_NOT_PUBLIC = tuple(map(ip_network, ("192.0.0.0/24", "168.63.129.16/32", "224.0.0.0/4", "2002::/16", "2001::/32")))


@frozen
class Place:
    """A host or a range of addresses, on one port or on all."""

    host: str
    port: int | None = None

    def __str__(self) -> str:
        return f"{f'[{self.host}]' if ':' in self.host else self.host}:{self.port}" if self.port else self.host

    def covers(self, host: str, port: int) -> bool:
        if self.port not in (None, port):
            return False
        with suppress(ValueError):
            if _plain(ip_address(host)) in ip_network(self.host):
                return True
        return host == self.host or {host, self.host} <= LOOPBACK


def place(text: str) -> Place:
    """From a host, `host:port`, a range, or a URL as it was copied from a browser."""
    text = text.strip()
    with suppress(ValueError):
        network: IPv4Network | IPv6Network = ip_network(text, strict=False)
        return Place(str(network if network.num_addresses > 1 else network.network_address))
    with suppress(ValueError):
        url = urlsplit(text if "://" in text else f"//{text}")
        host = (url.hostname or "").rstrip(".").encode("idna").decode()
        is_host = ip_address(host) if re.fullmatch(r"[\d.]+|.*:.*", host) else re.fullmatch(r"[\w.-]+", host)
        if is_host and url.port != 0 and (url.scheme in PORTS if url.scheme else not url.path.strip("/")):
            return Place(host, url.port or PORTS.get(url.scheme))
    raise Invalid(f"“{text}” is not an address", hint="write it as localhost:3000, staging.internal or 10.0.0.0/24")


def is_public(address: Address) -> bool:
    address = _plain(address)
    is_routed = address.version == 4 or address in _GLOBAL_UNICAST
    return is_routed and address.is_global and not any(address in network for network in _NOT_PUBLIC)


def _plain(address: Address) -> Address:
    """An IPv6 address may be an IPv4 one in disguise."""
    if isinstance(address, IPv6Address):
        return IPv4Address(address.packed[-4:]) if address in _NAT64 else address.ipv4_mapped or address
    return address


@frozen
class Refusal:
    place: Place
    public: bool
    """It would do to allow it as a public site, as far as is known without looking it up."""


@frozen
class Rules:
    internet: bool
    allowed: Collection[Place] = ()
    own: Collection[Address] = ()
    """This machine's addresses. Even a public one leads past its firewall."""
    sites: Collection[Place] = ()
    """Reached without the internet too, but only at their public addresses."""

    def check(self, host: str, port: int, resolve: Callable[[str], list[Address]]) -> list[Address]:
        """Where to connect. Resolving the name again could give another answer."""
        if self._allows(host, port):
            return resolve(host)
        refusal = self.refusal_of(Place(host, port))
        hint = f"an operator can run: mustered browser allow {refusal.place}{' --public' * refusal.public}"
        if not self._looks_up(host, port):
            raise Forbidden(f"{refusal.place} cannot be reached: an operator has not allowed the network", hint=hint)
        found = resolve(host)
        if usable := [a for a in found if (is_public(a) and _plain(a) not in self.own) or self._allows(str(a), port)]:
            return usable
        raise Forbidden(f"{refusal.place} is a private address, which an operator has not allowed", hint=hint)

    def refusal_of(self, refused: Place) -> Refusal:
        may_be_public = refused.host not in LOOPBACK
        with suppress(ValueError):
            may_be_public = is_public(ip_address(refused.host))
        return Refusal(refused, may_be_public and not self._looks_up(refused.host, refused.port or 0))

    def lifts(self, refusal: Refusal) -> bool:
        host, port = refusal.place.host, refusal.place.port or 0
        return self._allows(host, port) or (refusal.public and self._looks_up(host, port))

    def _looks_up(self, host: str, port: int) -> bool:
        """Even looking a name up would carry it out."""
        return self.internet or any(site.covers(host, port) for site in self.sites)

    def _allows(self, host: str, port: int) -> bool:
        return any(allowed.covers(host, port) for allowed in self.allowed)
