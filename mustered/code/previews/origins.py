"""The origin of each preview: a name of its own, below a domain that shares no cookies with Mustered."""

import re
import sqlite3
from contextlib import suppress
from ipaddress import ip_address
from urllib.parse import urlsplit

from mustered.model.code import Pull
from mustered.model.errors import Invalid
from mustered.model.frozen import frozen
from mustered.model.names import new_id
from mustered.store.state import state
from mustered.store.state.records import Table
from mustered.tracker.inputs import is_loopback

LOCAL = "localhost"
"""Browsers lead every name below it to their own machine, and take each for a site of its own."""
_DOMAIN = re.compile(r"(?=.{1,220}$)(?:[a-z0-9](?:[a-z0-9-]{0,61}[a-z0-9])?\.)+[a-z][a-z0-9-]{0,62}")
_EXAMPLE = "such as example-previews.net"


@frozen
class Origins:
    """Previews have the scheme and the port of the server's own address."""

    server_url: str
    domain: str | None

    @classmethod
    def of(cls, server_url: str, typed: str | None = None) -> "Origins":
        if typed:
            return cls(server_url, _checked(typed, server_url))
        is_local = is_loopback(server_url) or _host_of(server_url).endswith(f".{LOCAL}")
        return cls(server_url, LOCAL if is_local and server_url.startswith("http:") else None)

    @property
    def scheme(self) -> str:
        return urlsplit(self.server_url).scheme

    def url(self, name: str, port: int | None = None) -> str:
        port = port or urlsplit(self.server_url).port
        return f"{self.scheme}://{name}.{self.domain}" + f":{port}" * bool(port)

    def name_in(self, host: str) -> str | None:
        """What a Host header has before the domain. None where it is no preview's, so that Mustered answers."""
        name = host.lower().partition(":")[0].removesuffix(".")
        is_ours = self.domain and name.endswith(f".{self.domain}") and name != _host_of(self.server_url)
        return name.removesuffix(f".{self.domain}") if is_ours else None


ORIGINS = Table("preview origins", Origins)
"""Under the empty key, as the server was last started."""


def name_of(db: sqlite3.Connection, pull: Pull) -> str:
    """It lasts through new commits, and no other pull request or organization has it."""
    return f"pr{pull.number}-{new_id(10, source=f'{state.installation(db)} {pull.key}'.encode())}"


def _host_of(url: str) -> str:
    return urlsplit(url).hostname or ""


def _checked(typed: str, server_url: str) -> str:
    domain, own = typed.strip().lower().removeprefix("*").strip("."), _host_of(server_url)
    if domain != LOCAL and not _DOMAIN.fullmatch(domain):
        raise Invalid(f"“{typed}” is not a domain", hint=f"give a name with no scheme or port, {_EXAMPLE}")
    if domain != LOCAL and (f".{own}".endswith(f".{domain}") or _site(f"preview.{domain}") == _site(own)):
        raise Invalid(
            f"a preview below {domain} could overwrite the cookies of {own}, since browsers take them for one site",
            hint=f"register another domain for them, {_EXAMPLE}",
        )
    return domain


def _site(host: str) -> str:
    """A page can set cookies for every host of its site."""
    from publicsuffixlist import PublicSuffixList

    with suppress(ValueError):
        return str(ip_address(host))
    return PublicSuffixList().privatesuffix(host) or host
