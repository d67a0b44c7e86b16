"""Real Chromium: the system's, or the one that `make test` fetched for Playwright."""

import os
import re
import shutil
from contextlib import ExitStack, contextmanager
from unittest import mock

import pytest
from playwright.sync_api import Error, sync_playwright

from tests.support.clone import eventually

# The whole browser also renders its address bar for each context, which doubles the cost of a short test.
_PROGRAMS = ("chromium-headless-shell", "chromium", "chromium-browser", "google-chrome")
# Otherwise each page in a tab gets a new frame and compositor, which is a tenth of what it costs to load.
_OPTIONS = ["--disable-gpu", "--enable-features=RenderDocument:level/crashed-frame"]
PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="
PASTE = """(box, bytes) => {
    const clipboardData = new DataTransfer();
    clipboardData.items.add(new File([new Uint8Array(bytes)], "my shot.png", { type: "image/png" }));
    box.dispatchEvent(new ClipboardEvent("paste", { clipboardData, bubbles: true }));
}"""


@contextmanager
def chromium():
    path = next(filter(None, map(shutil.which, _PROGRAMS)), None)
    with mock.patch.dict(os.environ, HOME=os.environ["TEST_USERS_HOME"]):
        playwright = sync_playwright().start()
    try:
        try:
            browser = playwright.chromium.launch(
                executable_path=path, args=_OPTIONS, env={"HOME": os.environ["HOME"], "PATH": os.defpath}
            )
        except Error:
            pytest.skip("needs Chromium: install it, or run `.venv/bin/playwright install --with-deps chromium`")
        yield browser
        browser.close()
    finally:
        playwright.stop()


_EXPECTED = re.compile("status of 4|ERR_INTERNET_DISCONNECTED")
"""A refusal, and what a test causes by going offline."""
_PROBE = "fetch('/probe').then(reply => reply.status, () => null)"


@contextmanager
def visits(browser):
    """Yields a function that opens a link in a browser of its own. A script error or a blocked resource fails."""
    complaints = []

    def open_link(link, **options):
        context = browser.new_context(**{"viewport": {"width": 1400, "height": 800}, **options})
        contexts.callback(context.close)
        page = context.new_page()
        page.on("pageerror", lambda error: complaints.append(str(error)))
        page.on("console", lambda message: not _EXPECTED.search(message.text) and complaints.append(message.text))
        page.goto(link)
        return page

    with ExitStack() as contexts:
        yield open_link
        assert complaints == []


def until(page, look):
    """As `eventually`, for what waits on the page: its routes are served only during a call to it."""
    return eventually(lambda: page.wait_for_timeout(0) or look())


def intercept(page, address, handle):
    """`page.route` returns before the page has heard of it, and a key that is pressed next can get there first."""
    page.route(address, handle)
    page.route("**/probe", lambda route: route.fulfill(status=204))
    eventually(lambda: page.evaluate(_PROBE) == 204)


def go_offline(page):
    page.context.set_offline(True)
    eventually(lambda: page.evaluate(_PROBE) is None)


class Held:
    """A slow network: the writes to an address wait until the test lets them go."""

    def __init__(self, page, address="**/api/**"):
        self.page, self.routes, self.is_open = page, [], False
        intercept(page, address, self._hold)

    def _hold(self, route):
        if self.is_open or route.request.method == "GET":
            route.continue_()
        else:
            self.routes.append(route)

    def first(self):
        return until(self.page, lambda: self.routes)[0]

    def release(self):
        self.first()
        self.is_open = True
        for route in self.routes:
            route.continue_()


def titles(page, column):
    return page.locator(f"#column-{column} .card .title")
