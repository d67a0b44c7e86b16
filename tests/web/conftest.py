import pytest
from playwright.sync_api import expect

from tests.support.browser import chromium, visits
from tests.support.services import model_service

expect.set_options(timeout=30_000)


@pytest.fixture(scope="package")
def browser():
    """Not for the session: while Playwright runs, no other test in the process can start an event loop."""
    with chromium() as browser:
        yield browser


@pytest.fixture
def visit(browser, served, stack):
    """Its pages close before the servers in `served` and `stack` stop."""
    with visits(browser) as open_link:
        yield open_link


@pytest.fixture
def page(visit, served):
    """Signed in as ana, on the board."""
    return visit(served.signin)


@pytest.fixture
def go(page, served):
    return lambda path: page.goto(served.url + path)


@pytest.fixture
def model(ws, stack):
    """Connects dev to a scripted model."""

    def connect(script):
        ws.do("add_provider", name="llm", kind="openai", url=stack.enter_context(model_service(script)).url + "/v1")
        ws.do("connect_agent", handle="dev", runtime="builtin", provider="llm", model="gpt-4o")

    return connect
