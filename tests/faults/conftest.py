import pytest

from tests.support.clone import Clone, git


@pytest.fixture(params=["checkout", "bare"])
def either(request, led, tmp_path):
    """A led workspace in a checkout, and then in a bare repository."""
    if request.param == "checkout":
        return led
    git(tmp_path, "clone", "-q", "--bare", led.path, "bare.git")
    bare = Clone(tmp_path / "bare.git")
    bare.git("remote", "remove", "origin")
    bare.tick(take_over=True)
    return bare
