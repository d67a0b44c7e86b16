import pytest

from mustered.workers import worker_pool
from tests.support.project import Project, code_repository
from tests.support.workers import Broker, Worker


@pytest.fixture
def broker(tmp_path, stack, monkeypatch):
    stack.callback((broker := Broker(tmp_path).start()).stop)
    monkeypatch.setenv("MUSTERED_BROKER_URL", broker.url)
    monkeypatch.setattr(worker_pool, "OFFER_AGAIN_SECONDS", 1)
    return broker


@pytest.fixture
def server(broker, hosted):
    """It starts after the broker, and so knows of it."""
    return hosted


@pytest.fixture
def hire(led, tmp_path, stack):
    """Starts a worker, with a new key unless one is given."""

    def start(server, home, *options, key=None, **variables):
        key = key or led.do("create_worker_key", name=home)["key"]
        stack.callback((worker := Worker(tmp_path / home, server.url, key, *options, **variables)).stop)
        return worker

    return start


@pytest.fixture
def project(short_path, led, tmp_path):
    origin, person = code_repository(tmp_path)
    led.do("set_repository", board="WEB", url=str(origin.path), development="develop")
    return Project(led, origin, person)
