"""What the browser's tools do on a run's machine."""

import base64
from typing import TYPE_CHECKING, Any

from mustered.agents.browser import chromium, tabs
from mustered.agents.machines import Here, operation
from mustered.agents.network import allowances
from mustered.model.frozen import frozen

if TYPE_CHECKING:
    from mustered.agents.browser.tab import Tab


@frozen
class Seen:
    """Nothing in it is masked yet."""

    url: str
    text: str
    notes: list[str]


@operation
def has_chromium(_here: Here) -> bool:
    return bool(chromium.find())


@operation
def read_after(here: Here, run_id: str, act: str | None, arguments: dict[str, Any]) -> Seen:
    """`act` names a method of the run's `Tab`."""

    def work(tab: "Tab") -> Seen:
        if act:
            getattr(tab, act)(**arguments)
        return Seen(tab.page.url, tab.outline(), tab.take_notes())

    return tabs.use(here.workspace, run_id, allowances.rules(here.state), work)


@operation
def screenshot(here: Here, run_id: str, whole: bool) -> tuple[str, str]:
    """The page's URL, and a PNG in base64."""

    def work(tab: "Tab") -> tuple[str, str]:
        return tab.page.url, base64.b64encode(tab.screenshot(whole=whole)).decode()

    return tabs.use(here.workspace, run_id, allowances.rules(here.state), work)


@operation
def fetch(here: Here, url: str) -> Seen:
    from mustered.agents.browser import fetching

    return Seen(*fetching.read(url, allowances.rules(here.state)))
