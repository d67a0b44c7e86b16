import pytest

from tests.support.hosted import Hosted


@pytest.fixture(params=["local", "server"])
def either_door(request, stack, monkeypatch):
    """Runs a test twice: its commands go to the given clone directly, and then through its server with Ana's key."""

    def use(clone):
        if request.param == "server":
            server = stack.enter_context(Hosted(clone))
            monkeypatch.setenv("MUSTERED_URL", server.url)
            monkeypatch.setenv("MUSTERED_TOKEN", server.key("ana"))
        return clone

    return use
