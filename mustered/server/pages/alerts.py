"""Where a person's alerts go, and their absence."""

from mustered.integrations import deliveries, linking
from mustered.integrations.telegram import setup
from mustered.rules import absence
from mustered.server.pages.frame import Values, page
from mustered.store.session import Session


@page("settings/alerts.html", "/settings/alerts")
def alerts(session: Session) -> Values:
    return {
        "chats": linking.list_chat_links(session).items,
        "telegram": setup.get_telegram(session),
        "deliveries": deliveries.list_deliveries(session),
        "stand_in": absence.stand_in(session.view, session.actor),
    }
