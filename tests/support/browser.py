"""Real Chromium: the system's, or the one that `make test` fetched for Playwright."""

import os
import shutil
from contextlib import ExitStack, contextmanager
from unittest import mock

import pytest
from playwright.sync_api import Error, sync_playwright

# The whole browser also renders its address bar for each context, which doubles the cost of a short test.
_PROGRAMS = ("chromium-headless-shell", "chromium", "chromium-browser", "google-chrome")


@contextmanager
def chromium():
    path = next(filter(None, map(shutil.which, _PROGRAMS)), None)
    with mock.patch.dict(os.environ, HOME=os.environ["TEST_USERS_HOME"]):
        playwright = sync_playwright().start()
    try:
        try:
            browser = playwright.chromium.launch(
                executable_path=path, args=["--disable-gpu"], env={"HOME": os.environ["HOME"], "PATH": os.defpath}
            )
        except Error:
            pytest.skip("needs Chromium: install it, or run `.venv/bin/playwright install --with-deps chromium`")
        yield browser
        browser.close()
    finally:
        playwright.stop()


@contextmanager
def visits(browser):
    """Yields a function that opens a link in a browser of its own. A script error or a blocked resource fails."""
    complaints = []

    def open_link(link, **options):
        context = browser.new_context(**{"viewport": {"width": 1400, "height": 800}, **options})
        contexts.callback(context.close)
        page = context.new_page()
        page.on("pageerror", lambda error: complaints.append(str(error)))
        page.on("console", lambda message: "status of 4" not in message.text and complaints.append(message.text))
        page.goto(link)
        return page

    with ExitStack() as contexts:
        yield open_link
        assert complaints == []
