"""Finding Chromium, without starting Playwright."""

import os
import shutil
from pathlib import Path

from platformdirs import user_cache_path

_NAMES = (
    "chromium",
    "chromium-browser",
    "google-chrome",
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
)


def find() -> str | None:
    """The system's, or else the newest that Playwright has fetched."""
    if found := next(filter(None, map(shutil.which, _NAMES)), None):
        return found
    fetched = Path(os.environ.get("PLAYWRIGHT_BROWSERS_PATH") or user_cache_path("ms-playwright"))
    return max(map(str, fetched.glob("chromium_headless_shell-*/*/*headless?shell")), default=None)
