import pytest

from tests.support.clone import Clone
from tests.support.project import Project, code_repository


@pytest.fixture
def project(short_path, led, tmp_path):
    """WEB works on `develop`, and releases to `main`."""
    origin, person = code_repository(tmp_path)
    led.do("set_repository", board="WEB", url=str(origin.path), development="develop")
    return Project(led, origin, person)


@pytest.fixture
def on_github(short_path, led, hub, shop):
    """The repository starts empty."""
    hub.connect(led)
    assert led.do("set_repository", board="WEB", url=shop.url, development="develop")["github"] == "acme/shop"
    return Project(led, Clone(shop.path), None)
