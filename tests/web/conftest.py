from contextlib import ExitStack

import pytest
from playwright.sync_api import expect

from tests.support.browser import chromium
from tests.support.services import model_service

expect.set_options(timeout=30_000)


@pytest.fixture(scope="package")
def browser():
    """Not for the session: while Playwright runs, no other test in the process can start an event loop."""
    with chromium() as browser:
        yield browser


@pytest.fixture
def stack():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def visit(browser, served, stack):
    """Opens a link in a browser of its own. A script error or a blocked resource fails the test."""
    complaints = []

    def open_link(link, **options):
        context = browser.new_context(**{"viewport": {"width": 1400, "height": 800}, **options})
        stack.callback(context.close)
        page = context.new_page()
        page.on("pageerror", lambda error: complaints.append(str(error)))
        page.on("console", lambda message: "status of 4" not in message.text and complaints.append(message.text))
        page.goto(link)
        return page

    yield open_link
    assert complaints == []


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
