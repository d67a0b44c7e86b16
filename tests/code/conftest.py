import pytest

from tests.support.clone import Clone
from tests.support.copies import copied
from tests.support.project import Project


@pytest.fixture
def project(short_path, led, tmp_path, _code):
    """WEB works on `develop`, and releases to `main`."""
    origin, person = copied(_code, tmp_path, "app.git", "app")
    led.do("set_repository", board="WEB", url=str(origin.path), development="develop")
    return Project(led, origin, person)


@pytest.fixture
def on_github(short_path, led, hub, shop):
    """The repository starts empty."""
    hub.connect(led)
    assert led.do("set_repository", board="WEB", url=shop.url, development="develop")["github"] == "acme/shop"
    return Project(led, Clone(shop.path), None)
