"""What the browser's tools do on a run's machine."""

import base64
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from mustered.machines.browser import chromium, tabs
from mustered.machines.machine import Here, operation
from mustered.machines.network import allowed_addresses
from mustered.machines.network.address_rules import Refusal, Rules
from mustered.machines.network.proxy import Proxy
from mustered.model.errors import Forbidden
from mustered.model.frozen import frozen

if TYPE_CHECKING:
    from mustered.machines.browser.tab import Tab


@frozen
class Seen:
    """Nothing in it is masked yet."""

    url: str
    text: str
    notes: list[str]
    refused: tuple[Refusal, ...] = ()
    forbidden: tuple[str, ...] = ()
    """The message and the hint, where the page itself was refused. An error could not carry `refused` to the server."""


@operation
def has_chromium(_here: Here) -> bool:
    return bool(chromium.find())


@operation
def read_after(here: Here, run_id: str, act: str | None, arguments: dict[str, Any], internet: bool) -> Seen:
    """`act` names a method of the run's `Tab`."""

    def read(tab: "Tab") -> Seen:
        if act:
            getattr(tab, act)(**arguments)
        return Seen(tab.page.url, tab.outline(), tab.take_notes())

    return tabs.use(here.workspace, run_id, _rules(here, internet), lambda tab: _seen(tab.proxy, lambda: read(tab)))


@operation
def screenshot(here: Here, run_id: str, whole: bool, internet: bool) -> tuple[str, str]:
    """The page's URL, and a PNG in base64."""

    def work(tab: "Tab") -> tuple[str, str]:
        return tab.page.url, base64.b64encode(tab.screenshot(whole=whole)).decode()

    return tabs.use(here.workspace, run_id, _rules(here, internet), work)


@operation
def fetch(here: Here, url: str, internet: bool) -> Seen:
    from mustered.machines.browser import page_text

    proxy = Proxy(_rules(here, internet))
    return _seen(proxy, lambda: Seen(*page_text.read(url, proxy)))


def _rules(here: Here, internet: bool) -> Rules:
    return allowed_addresses.rules(here.state, internet=internet, listed=True)


def _seen(proxy: Proxy, read: Callable[[], Seen]) -> Seen:
    try:
        seen = read()
    except Forbidden as error:
        seen = Seen("", "", [], forbidden=(error.message, error.hint or ""))
    return replace(seen, refused=proxy.take_refusals())
