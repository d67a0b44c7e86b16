import pytest


@pytest.fixture(autouse=True)
def _leaves_no_problem(request):
    ws = request.getfixturevalue("ws") if "ws" in request.fixturenames else None
    yield
    assert ws is None or (ws.problems(), ws.git("status", "--porcelain")) == ([], "")
