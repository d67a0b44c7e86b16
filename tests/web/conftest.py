import pytest

from tests.support.browser import chromium


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser, served):
    """Signed in as ana, on the board. A script error or a blocked resource fails the test."""
    context, complaints = browser.new_context(viewport={"width": 1400, "height": 800}), []
    page = context.new_page()
    page.on("pageerror", lambda error: complaints.append(str(error)))
    page.on("console", lambda message: "status of 4" not in message.text and complaints.append(message.text))
    page.goto(served.signin)
    yield page
    context.close()
    assert complaints == []
