import os
import tempfile
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("quick", derandomize=True, deadline=None, database=None, max_examples=150)
settings.load_profile("quick")

# Set before anything imports pygit2, which reads HOME once. No test sees the user's git config, keys or logins.
os.environ.setdefault("TEST_USERS_HOME", str(Path.home()))
_HOME = tempfile.TemporaryDirectory(prefix="mustered-home-")
for _name in [name for name in os.environ if name.startswith(("GIT_", "MUSTERED_", "XDG_")) or "proxy" in name.lower()]:
    del os.environ[_name]
os.environ.update(HOME=_HOME.name, GIT_CONFIG_NOSYSTEM="1")

pytest.register_assert_rewrite("tests.support")

from tests.support.clone import Clone  # noqa: E402
from tests.support.served import Served  # noqa: E402
from tests.support.team import Team  # noqa: E402


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """A home folder where git knows Ana."""
    folder = tmp_path / "home"
    folder.mkdir()
    (folder / ".gitconfig").write_text(
        "[user]\nname = Ana Silva\nemail = ana@example.com\n[init]\ndefaultBranch = main\n[gc]\nauto = 0\n"
    )
    monkeypatch.setenv("HOME", str(folder))
    return folder


@pytest.fixture
def ws(tmp_path):
    """A new workspace with the starter team, owned by ana."""
    return Clone.init(tmp_path / "ws")


@pytest.fixture
def led(ws):
    """The same, with no quiet period, after the daemon's first pass."""
    ws.do("update_settings", quiet_period=0)
    ws.tick()
    return ws


@pytest.fixture
def served(ws):
    ws.do("update_settings", quiet_period=0)
    with Served(ws) as server:
        yield server


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("FORBID_SKIPS"):
        report.outcome, report.longrepr = "failed", f"CI skips nothing: {report.longrepr}"
    return report


@pytest.fixture
def team(led):
    """Ana, who leads, and Bo, an admin, in step with a bare remote."""
    return Team.around(led)
