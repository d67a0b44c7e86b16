import pytest

from tests.support.project import Project, code_repository


@pytest.fixture
def project(led, tmp_path):
    """WEB works on `develop`, and releases to `main`."""
    origin, person = code_repository(tmp_path)
    led.do("set_repository", board="WEB", url=str(origin.path), development="develop")
    return Project(led, origin, person)
