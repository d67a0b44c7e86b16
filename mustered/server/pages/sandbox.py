"""The settings of the sandbox and the browser."""

from mustered.agents.browser import chromium
from mustered.agents.browser.setup import list_addresses
from mustered.agents.sandbox.setup import get_sandbox
from mustered.server.pages.frame import Values, page
from mustered.store.session import Session


@page("settings/sandbox.html", "/settings/sandbox")
def sandbox(session: Session) -> Values:
    return {"sandbox": get_sandbox(session), "addresses": list_addresses(session).items, "browser": chromium.find()}
