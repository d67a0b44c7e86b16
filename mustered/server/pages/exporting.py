"""The downloads of an export."""

from mustered.server.pages.frame import Values, page
from mustered.store.session import Session


@page("settings/export.html", "/settings/export")
def export(_: Session) -> Values:
    return {}
