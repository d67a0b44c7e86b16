"""Real Chromium: the system's, or the one that `make test` fetched for Playwright."""

import os
import shutil
from contextlib import contextmanager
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
