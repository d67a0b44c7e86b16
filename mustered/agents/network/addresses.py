"""Which addresses may be reached. Nothing here opens a socket."""

import re
from collections.abc import Callable, Collection
from contextlib import suppress
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address, ip_network
from urllib.parse import urlsplit

from mustered.actions.inputs import LOOPBACK
from mustered.model.errors import Forbidden, Invalid
from mustered.model.frozen import frozen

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
class Rules:
    internet: bool
    allowed: Collection[Place] = ()
    own: Collection[Address] = ()
    """This machine's addresses. Even a public one leads past its firewall."""

    def check(self, host: str, port: int, resolve: Callable[[str], list[Address]]) -> list[Address]:
        """Where to connect. Resolving the name again could give another answer."""
        if self._allows(host, port):
            return resolve(host)
        if not self.internet:
            # Even looking a name up would carry it out.
            raise Forbidden(f"{Place(host, port)} cannot be reached: an operator has not allowed the network")
        found = resolve(host)
        if usable := [a for a in found if (is_public(a) and _plain(a) not in self.own) or self._allows(str(a), port)]:
            return usable
        raise Forbidden(
            f"{Place(host, port)} is a private address, which an operator has not allowed",
            hint=f"an operator can run: mustered browser allow {Place(host, port)}",
        )

    def _allows(self, host: str, port: int) -> bool:
        return any(allowed.covers(host, port) for allowed in self.allowed)
