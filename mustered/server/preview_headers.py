"""What passes between a browser and a preview's app, besides the bodies. The app is not trusted."""

import re
from collections.abc import Iterable, Iterator, Set
from urllib.parse import urlsplit

from starlette.datastructures import Headers

from mustered.machines.network.bridge import OWN
from mustered.model.frozen import frozen
from mustered.server.access import bearer
from mustered.store.state.credentials import Kind

Pairs = list[tuple[str, str]]

GUARDS = {
    "cross-origin-resource-policy": "same-origin",
    "origin-agent-cluster": "?1",  # Otherwise two previews could both set `document.domain`, and become one.
    "x-accel-buffering": "no",
}
_OF_ONE_CONNECTION = r"connection|keep-alive|te|trailer|transfer-encoding|upgrade|proxy-.*"
_NOT_FOR_THE_APP = re.compile(rf"{_OF_ONE_CONNECTION}|host|expect|forwarded|x-forwarded-.*|x-real-ip|sec-websocket-.*")
# These would reach beyond the preview's origin or its life, or give orders to a proxy in front of the server.
_NOT_FOR_THE_BROWSER = re.compile(
    rf"{_OF_ONE_CONNECTION}|date|alt-svc|clear-site-data|strict-transport-security|nel|x-accel-.*|x-sendfile"
    rf"|(.*-)?cache-control|surrogate-control|{'|'.join(GUARDS)}"
)
_DOMAIN_ATTRIBUTE = re.compile(r";\s*domain\s*=[^;]*", re.IGNORECASE)


def cookies_in(line: str) -> Iterator[tuple[str, str]]:
    """Each one's name, and all its text. A parser would not give an app's cookies back as they were."""
    return ((text.partition("=")[0].strip(), text.strip()) for text in line.split(";") if text.strip())


def is_navigation(method: str, headers: Headers) -> bool:
    """Of a whole tab. Browsers send `Sec-Fetch-…` only over TLS and to localhost."""
    is_page = "text/html" in headers.get("accept", "")
    return method == "GET" and headers.get("sec-fetch-dest", "document" * is_page) == "document"


def is_foreign(method: str, headers: Headers, origin: str) -> bool:
    """Previews below one domain are one site, so a browser sends each one's cookies along from the others' pages."""
    if site := headers.get("sec-fetch-site"):
        return site not in ("same-origin", "none") and not is_navigation(method, headers)
    return headers.get("origin", origin) != origin


@frozen
class Translation:
    """Development servers refuse other hosts and origins than their own, so an app is told that it is at localhost."""

    outside: str
    """The preview's origin."""
    port: int
    knows_its_address: bool
    our_cookies: Set[str]

    @property
    def inside(self) -> str:
        return self.outside if self.knows_its_address else f"http://localhost:{self.port}"

    @property
    def host(self) -> str:
        return urlsplit(self.inside).netloc

    def for_the_app(self, headers: Headers) -> Pairs:
        """All but `Host`."""
        passed = [("x-forwarded-proto", urlsplit(self.outside).scheme)] * self.knows_its_address
        for name, value in headers.items():
            if name in ("origin", "referer") and f"{value}/".startswith(f"{self.outside}/"):
                passed.append((name, self.inside + value.removeprefix(self.outside)))
            elif name == "cookie":
                kept = [text for cookie, text in cookies_in(value) if cookie not in self.our_cookies]
                passed += [(name, "; ".join(kept))] * bool(kept)
            elif not (_NOT_FOR_THE_APP.fullmatch(name) or bearer({name: value}).startswith(f"{Kind.KEY}_")):
                passed.append((name, value))
        return passed

    def for_the_browser(self, headers: Iterable[tuple[str, str]]) -> Pairs:
        """Nothing is used again without asking, since the next commit or a sign-out may have come."""
        passed, caching = [*GUARDS.items(), ("content-security-policy", "frame-ancestors 'self'")], "private, no-cache"
        for name, value in headers:
            if name == "cache-control" and "no-store" in value:
                caching = "no-store"
            elif name == "location":
                passed.append((name, self._seen_from_outside(value)))
            elif name == "set-cookie":
                is_ours = value.lstrip("= \t").partition("=")[0].strip() in self.our_cookies
                passed += [(name, _DOMAIN_ATTRIBUTE.sub("", value))] * (not is_ours)
            elif not _NOT_FOR_THE_BROWSER.fullmatch(name):
                passed.append((name, value))
        return [*passed, ("cache-control", caching)]

    def _seen_from_outside(self, url: str) -> str:
        hosts = "|".join(re.escape(f"[{host}]" if ":" in host else host) for host in OWN)
        own = re.match(rf"(?:https?:)?//(?:{hosts}):{self.port}(?=[/?#]|$)", url, re.IGNORECASE)
        return self.outside + url[own.end() :] if own else url
