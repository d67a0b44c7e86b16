"""Slack's settings."""

from contextlib import suppress

from mustered.integrations.slack import setup
from mustered.model.errors import Refused
from mustered.server.pages.frame import Values, page
from mustered.store.session import Session


@page("settings/slack.html", "/settings/slack")
def slack(session: Session) -> Values:
    values: Values = {"slack": setup.get_slack(session), "manifest": setup.get_slack_manifest(session).manifest}
    with suppress(Refused):
        values["http_manifest"] = setup.get_slack_manifest(session, http=True).manifest
    return values
