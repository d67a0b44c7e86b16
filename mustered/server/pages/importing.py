"""The page that imports from another tracker."""

from mustered.integrations.importing.kinds import KINDS
from mustered.model import limits
from mustered.server.pages.frame import Values, page
from mustered.store.session import Session


@page("settings/import.html", "/settings/import")
def importing(session: Session) -> Values:
    return {
        "kinds": KINDS.values(),
        "limit": limits.IMPORT_BYTES,
        "limit_in_words": limits.in_words(limits.IMPORT_BYTES),
    }
