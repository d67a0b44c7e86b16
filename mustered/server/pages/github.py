"""The settings for GitHub."""

from mustered.integrations.github import health, issues, news, setup
from mustered.server.pages.frame import Values, page
from mustered.store.session import Session


@page("settings/github.html", "/settings/github")
def github(session: Session) -> Values:
    return {
        "github": setup.get_github(session),
        "findings": health.last_known(session),
        "events": news.EVENTS,
        "syncs": {each.board: each for each in issues.list_issue_syncs(session).items},
    }
