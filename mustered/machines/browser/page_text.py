"""Reading a page as text with no browser, through the same proxy."""

import re
import threading
from contextlib import suppress
from html.parser import HTMLParser
from urllib.parse import urljoin

import httpx

from mustered import __version__
from mustered.machines.network.proxy import Proxy
from mustered.model.errors import MusteredError, Refused

_SECONDS = 25
_MOST_CHARS = 3_000_000
_MOST_REDIRECTS = 10
_UNSEEN = frozenset(("script", "style", "template", "svg"))
_INLINE = frozenset(("a", "b", "i", "em", "strong", "span", "code", "small", "sub", "sup", "time", "abbr"))


def read(url: str, proxy: Proxy) -> tuple[str, str, list[str]]:
    """Where it ended up, its text, and notes on it. The proxy is closed afterwards."""
    with proxy:
        # httpx times each read, so a server that drips could hold it for ever.
        (timer := threading.Timer(_SECONDS, proxy.close)).start()
        try:
            found = _fetch(url, proxy)
        except (httpx.HTTPError, httpx.InvalidURL, UnicodeError) as error:
            failure = MusteredError(f"{url} cannot be read: {str(error) or type(error).__name__}")
            raise next(iter(proxy.failures.values()), failure) from None
        finally:
            is_late = timer.finished.is_set()
            timer.cancel()
    if is_late:
        raise MusteredError(f"{url} was not read within {_SECONDS} seconds")
    for refusal in proxy.failures.values():
        raise refusal
    return found


def _fetch(url: str, proxy: Proxy) -> tuple[str, str, list[str]]:
    # Unpacking could turn a small reply into gigabytes.
    headers = {"User-Agent": f"Mustered/{__version__}", "Accept-Encoding": "identity"}
    with httpx.Client(proxy=proxy.url, headers=headers, timeout=_SECONDS) as client:
        for _ in range(_MOST_REDIRECTS):
            with client.stream("GET", url) as response:
                if not response.next_request:
                    return url, *_text_of(response)
                url = str(response.next_request.url)
    raise MusteredError(f"{url} redirects more than {_MOST_REDIRECTS} times")


def _text_of(response: httpx.Response) -> tuple[str, list[str]]:
    kind, text = response.headers.get("content-type", "text/plain").lower(), ""
    if not re.match(r"text/|.*(json|xml|javascript|yaml)", kind):
        raise Refused(f"{response.url} is {kind}, not text")
    notes = [f"The server answered {response.status_code}."] if response.is_error else []
    for part in response.iter_text():
        if len(text := text + part) > _MOST_CHARS:
            notes.append(f"Only its first {_MOST_CHARS:,} characters were read.")
            break
    if "html" not in kind:
        return text, notes
    (page := _Words(str(response.url))).feed(text)
    page.close()
    return "\n".join(filter(None, (" ".join(line.split()) for line in "".join(page.parts).split("\n")))), notes


class _Words(HTMLParser):
    def __init__(self, url: str) -> None:
        super().__init__()
        self.parts: list[str] = []
        self._url = url
        self._link = ""
        self._unseen = 0

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self._unseen += tag in _UNSEEN
        self.parts.append("" if tag in _INLINE else " | " if tag in ("td", "th") else "\n")
        if tag == "a":
            with suppress(ValueError):
                self._link = urljoin(self._url, dict(attrs).get("href") or "#")

    def handle_endtag(self, tag: str) -> None:
        self._unseen = max(self._unseen - (tag in _UNSEEN), 0)
        if tag == "a" and self._link.startswith("http") and self._link.partition("#")[0] != self._url:
            self.parts.append(f" <{self._link}>")
        elif tag not in (*_INLINE, "td", "th"):
            self.parts.append("\n")

    def handle_data(self, data: str) -> None:
        if not self._unseen:
            self.parts.append(data)
