"""The hosts that the server answers to. Another site can point a name of its own at this machine, but no other."""

import socket
from ipaddress import ip_address
from urllib.parse import urlsplit

from mustered.model.frozen import frozen
from mustered.tracker.inputs import LOOPBACK


@frozen
class Hosts:
    names: frozenset[str]
    any_address: bool
    """Behind a container's or a router's port mapping, the machine does not know the address that reaches it."""

    @classmethod
    def of(cls, listening_on: str, url: str) -> "Hosts":
        names, is_open = {*LOOPBACK, listening_on, urlsplit(url).hostname or ""}, listening_on not in LOOPBACK
        if is_open:
            short = socket.gethostname().partition(".")[0]
            names |= {socket.gethostname(), socket.getfqdn(), short, f"{short}.local"}
        return cls(frozenset(name.lower() for name in names if name), is_open)

    def __contains__(self, host: object) -> bool:
        try:
            return host in self.names or (self.any_address and bool(ip_address(str(host))))
        except ValueError:
            return False
