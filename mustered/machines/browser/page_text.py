"""Reading a page as text with no browser, through the same proxy."""

import re
import threading
from contextlib import suppress
from urllib.parse import urljoin

import httpx
import turbohtml

from mustered import __version__
from mustered.machines.network.proxy import Proxy
from mustered.model.errors import MusteredError, Refused

_SECONDS = 25
_MOST_CHARS = 3_000_000
_MOST_REDIRECTS = 10
_STYLING = re.compile(r"</?(?:b|big|code|em|font|i|nobr|s|small|strike|strong|tt|u)(?=[\s/>])", re.IGNORECASE)
"""HTML opens each of these again in every later paragraph until it is closed, which a page could use to fill memory."""
_MARK = "\ufdd0"
"""After a tag's name, it makes the tag an unknown one. Unicode keeps it out of texts, so it can be taken out again."""
_SELF_CLOSED = re.compile(r"<(?:script|style|title|textarea|iframe)\b[^<>]*/>", re.IGNORECASE)
"""XHTML ends these here, and HTML would take the rest of the page for their content."""
_OWN_LINES = ("head", "title", "label", "option", "button", "table", "tr")
"""The library would leave out the title, run a form's words together, and put a table within a table on one line."""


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
    return from_html(text, str(response.url)) if "html" in kind else text, notes


def from_html(html: str, url: str) -> str:
    """A line for each block. A link to another page is followed by its address."""
    html = _STYLING.sub(rf"\g<0>{_MARK}", _SELF_CLOSED.sub("", html))
    page, room = turbohtml.parse(html).remove("svg"), _MOST_CHARS
    for link in page.select("a[href]"):
        href = link.attr("href") or ""
        if (room := room - len(href)) < 0:  # A link that is left open is repeated in every later paragraph.
            break
        with suppress(ValueError):
            target = urljoin(url, href)
            if target.startswith("http") and target.partition("#")[0] != url:
                link.append(turbohtml.Text(f" <{target}>"))
    for cell in page.select("td, th"):
        cell.insert(0, turbohtml.Text(" | "))
    for element in page.select("*"):
        if element.tag in _OWN_LINES or "-" in element.tag:  # A custom element is mostly styled as a block.
            element.tag = "div"
    lines = page.to_text().replace(_MARK, "").split("\n")
    return "\n".join(filter(None, (" ".join(line.split()) for line in lines)))
