"""Finding Chromium without starting Playwright, and saying why it does not start."""

import os
import re
import shlex
import shutil
import sys
from pathlib import Path

from platformdirs import user_cache_path

from mustered.model.errors import MusteredError

_NAMES = (
    "chromium",
    "chromium-browser",
    "google-chrome",
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
)
_NO_NAMESPACES = re.compile("No usable sandbox|Chromium sandboxing failed|Failed to move to new namespace")
_PROFILE = "abi <abi/4.0>, profile mustered-chromium {program} flags=(unconfined) {{ userns, }}"


def find() -> str | None:
    """The system's, or else the newest that Playwright has fetched."""
    if found := next(filter(None, map(shutil.which, _NAMES)), None):
        return found
    fetched = Path(os.environ.get("PLAYWRIGHT_BROWSERS_PATH") or user_cache_path("ms-playwright"))
    return max(map(str, fetched.glob("chromium_headless_shell-*/*/*headless?shell")), default=None)


def how_to_install() -> str:
    install = shlex.join([sys.executable, "-P", "-m", "playwright", "install", "--with-deps", "chromium"])
    return f"install Chromium or Chrome, or run: {install}"


def does_not_start(program: str, log: str) -> MusteredError:
    """From Playwright's account, which quotes what Chromium printed."""
    if _NO_NAMESPACES.search(log):
        profile = shlex.quote(_PROFILE.format(program=os.path.realpath(program)))
        allow = f"echo {profile} | sudo tee /etc/apparmor.d/mustered-chromium && sudo systemctl reload apparmor"
        return MusteredError(
            f"{program} does not start (its own sandbox needs user namespaces, which this machine restricts)",
            hint=f"on Debian, install the package chromium-sandbox; on Ubuntu, run: {allow}",
        )
    # One that Playwright fetched lacks its libraries on a server with no desktop.
    cause = next(iter(re.findall(r"\[err\] (.+)", log)[-1:]), log.partition("\n")[0])
    return MusteredError(f"{program} does not start ({cause[:300]})", hint=how_to_install())
