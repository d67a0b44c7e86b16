"""A real OpenID Connect provider on a free loopback port."""

import os
import re
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import httpx
import pytest

from tests.support.clone import eventually

_PROGRAM = Path(__file__).parents[2] / ".venv-oidc/bin/oidc-provider-mock"


class Provider:
    def __init__(self, url):
        self.url = url

    def knows(self, subject, **claims):
        httpx.put(f"{self.url}/users/{subject}", json=claims).raise_for_status()

    def consent(self, browser, start, **form):
        """Follows `start` to the provider and submits its form. Returns where it sends the browser back to."""
        sent = browser.get(start)
        assert sent.status_code == 302, sent.text
        return httpx.post(sent.headers["location"], data=form).headers["location"]


@contextmanager
def provider():
    if not _PROGRAM.exists():
        pytest.skip("needs oidc-provider-mock: run `make .venv-oidc/ready`")
    with tempfile.TemporaryDirectory() as folder, (log := Path(folder, "log")).open("w") as output:
        command = [_PROGRAM, "-p", "0", "-H", "127.0.0.1", "--require-nonce", "true"]
        with subprocess.Popen(
            command, stdout=output, stderr=output, env={"HOME": folder, "PATH": os.defpath}
        ) as process:
            try:
                yield Provider(eventually(lambda: re.search(r"http://127\.0\.0\.1:[1-9]\d*", log.read_text()), 60)[0])
            finally:
                process.terminate()
