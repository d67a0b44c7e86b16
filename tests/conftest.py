import fcntl
import gc
import os
import shutil
import signal
import sys
import tempfile
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime
from pathlib import Path
from unittest import mock

import pytest
from hypothesis import settings

pytest.register_assert_rewrite("tests.support")

from tests.support.home import furnish, leave_users_home  # noqa: E402

settings.register_profile("quick", derandomize=True, deadline=None, database=None, max_examples=150)
settings.register_profile("long", deadline=None, database=None, max_examples=5000)  # --hypothesis-profile long
settings.load_profile("quick")

# A shell's background job ignores Ctrl-C, and so would each process that a test interrupts.
signal.signal(signal.SIGINT, signal.default_int_handler)
# Without bytecode, each of the hundreds of processes that the tests start compiles all that it imports.
sys.dont_write_bytecode = False
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)

# Writes are synced to disk, which a folder in memory does at no cost. In a container it is often small or `noexec`.
_MEMORY = os.statvfs("/dev/shm") if os.access("/dev/shm", os.W_OK) else None
if _MEMORY and _MEMORY.f_bavail * _MEMORY.f_frsize > 2**32 and not _MEMORY.f_flag & os.ST_NOEXEC:
    _ROOT = tempfile.TemporaryDirectory(prefix="mustered-tests-", dir="/dev/shm")  # `--basetemp DIR` keeps the files.
    os.environ.setdefault("PYTEST_DEBUG_TEMPROOT", _ROOT.name)

_HOME = leave_users_home()

from mustered.runtimes.coding_clis import login_renewal  # noqa: E402
from mustered.store.disk import connection_pool  # noqa: E402
from mustered.store.git import git  # noqa: E402
from mustered.store.workspace import read_ref  # noqa: E402
from tests.support import git_config, private_keys  # noqa: E402
from tests.support.clone import Clone  # noqa: E402
from tests.support.copies import copied, moved  # noqa: E402
from tests.support.forks import hurry_uvicorn, put_off_url_builders, share_compiled_templates  # noqa: E402
from tests.support.github import github_service  # noqa: E402
from tests.support.hosted import Hosted  # noqa: E402
from tests.support.project import code_repository  # noqa: E402
from tests.support.served import Served  # noqa: E402
from tests.support.services import KEY, model_service  # noqa: E402
from tests.support.team import Team  # noqa: E402

_HANDLING_FILES = ("admin", "cli", "faults", "formats", "machines", "server", "store")


@pytest.fixture(scope="session", autouse=True)
def _warm(tmp_path_factory):
    share_compiled_templates(str(tmp_path_factory.mktemp("templates")))
    put_off_url_builders()
    hurry_uvicorn()
    gc.freeze()  # Every full collection would walk all the modules and tests.
    with mock.patch.object(git, "config", git_config.remembered), private_keys.remembered():
        yield


@pytest.fixture
def kept_connections():
    """As in a server, databases stay open between actions."""
    with connection_pool.keeping():
        yield


@pytest.fixture(autouse=True)
def _connections(request):
    """Opening them for each action is a tenth of a test's time. Tests that handle the files themselves still do."""
    if request.path.relative_to(Path(__file__).parent).parts[0] not in _HANDLING_FILES:
        request.getfixturevalue("kept_connections")


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """A home folder where git knows Ana."""
    folder = furnish(tmp_path / "home")
    monkeypatch.setenv("HOME", str(folder))
    return folder


@pytest.fixture(scope="module")
def module_home(tmp_path_factory):
    """For a server that a whole file shares."""
    with _at_home(tmp_path_factory.mktemp("module")) as folder:
        yield folder


@contextmanager
def _at_home(folder):
    with mock.patch.dict(os.environ, HOME=str(furnish(folder))):
        yield folder


@pytest.fixture(scope="session")
def _founded(tmp_path_factory):
    with _at_home(tmp_path_factory.mktemp("founded")) as folder:
        return Clone.init(folder / "ws").path


@pytest.fixture(scope="session")
def _prompt(tmp_path_factory, _founded):
    with _at_home(tmp_path_factory.mktemp("prompt")) as folder:
        return _without_quiet_period(*copied(_founded.parent, folder, "ws")).path


@pytest.fixture(scope="session")
def _led(tmp_path_factory, _prompt):
    with _at_home(tmp_path_factory.mktemp("led")) as folder:
        copied(_prompt.parent, folder, "ws")[0].tick()
        return folder


@pytest.fixture(scope="session")
def _team(tmp_path_factory, _led):
    with _at_home(tmp_path_factory.mktemp("team")) as folder:
        Team.around(*moved(_led, folder, "ws"))
        return folder


@pytest.fixture(scope="session")
def _code(tmp_path_factory):
    with _at_home(tmp_path_factory.mktemp("code")) as folder:
        code_repository(folder)
        return folder


def _without_quiet_period(ws):
    if "\nquiet_period: 0\n" not in (ws.path / "mustered.yml").read_text():
        ws.do("update_settings", quiet_period=0)
    return ws


@pytest.fixture
def ws(request, tmp_path, home, _founded, _prompt):
    """A new workspace with the starter team, owned by ana. It starts as the test's other fixtures need it."""
    if prepared := next((name for name in ("_team", "_led") if name in request.fixturenames), None):
        return moved(request.getfixturevalue(prepared), tmp_path, "ws")[0]
    return copied((_prompt if "served" in request.fixturenames else _founded).parent, tmp_path, "ws")[0]


@pytest.fixture
def led(request, ws, _led):
    """The same, with no quiet period, after the daemon's first pass."""
    if "_team" not in request.fixturenames and ws.workspace.head() != read_ref(_led / "ws/.git", ws.workspace.ref):
        ws.tick()  # Another fixture has added to it.
    return ws


@pytest.fixture
def served(ws):
    with Served(_without_quiet_period(ws)) as server:
        yield server


@pytest.fixture
def stack():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def hosted(led, stack):
    """The server in a thread, on the test's clock."""
    login_renewal._unused.clear()  # An earlier test's server had agents with the same ids.
    return stack.enter_context(Hosted(led))


@pytest.fixture
def model(led, hosted, stack):
    """Connects agents to a scripted model, and returns its server."""

    def connect(script, *agents, kind="openai", name="gpt-4o", **options):
        service = stack.enter_context(model_service(script))
        url = service.url + {"anthropic": "", "gemini": "/v1beta"}.get(kind, "/v1")
        led.do("add_provider", name="llm", kind=kind, url=url, key=options.pop("key", KEY))
        for agent in agents or ("dev",):
            led.do("connect_agent", handle=agent, runtime="builtin", provider="llm", model=name, **options)
        return service

    return connect


@pytest.fixture
def short_path(monkeypatch):
    """For work in a task's clone. Each git there gets a new sandbox, which mounts every toolchain on PATH."""
    found = filter(None, map(shutil.which, ("git", "git-lfs", "git-crypt", "jq", "bwrap")))
    monkeypatch.setenv("PATH", os.pathsep.join([*(str(Path(program).parent) for program in found), os.defpath]))


@pytest.fixture
def quick_passes(monkeypatch):
    """A hosted server finds at once what it otherwise finds only when it looks around, every 20 seconds."""
    monkeypatch.setattr("mustered.daemon.watcher._IDLE_PASS_SECONDS", 0.5)


@pytest.fixture
def hourly():
    """A schedule whose slots are half an hour from now, so that none comes up by itself during a test."""
    return f"{(datetime.now(UTC).minute + 30) % 60} * * * *"


@pytest.fixture
def team(led, tmp_path, _team):
    """Ana, who leads, and Bo, an admin, in step with a bare remote."""
    remote, bo = moved(_team, tmp_path, "remote.git", "bo")
    return Team(remote, led, bo)


@pytest.fixture
def hub(tmp_path):
    with github_service(tmp_path) as hub:
        yield hub


@pytest.fixture
def shop(hub):
    return hub.repository("acme/shop")


@pytest.hookimpl(wrapper=True, optionalhook=True)
def pytest_xdist_auto_num_workers():
    """One more than there are cores, since a test often waits for a server or a browser."""
    return (yield) + 1


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    """Workers take turns at each file, so that one compiles it and what it imports, and the others read the result."""
    if not isinstance(collector, pytest.Module):
        return (yield)
    with collector.path.open("rb") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        return (yield)


def pytest_collection_modifyitems(items):
    """Workers steal from the end of a queue. So the longest tests go first, and set up what they share only once."""
    items.sort(key=lambda item: ("/web/test_every_" not in item.nodeid, not item.nodeid.startswith("tests/web/")))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("FORBID_SKIPS"):
        report.outcome, report.longrepr = "failed", f"CI skips nothing: {report.longrepr}"
    return report
