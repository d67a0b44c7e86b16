"""The settings, in a page for each tab."""

from contextlib import suppress

from mustered.admin import monitoring, operators
from mustered.code import repositories, submodule_access
from mustered.code.checks import proposed_commands, trials
from mustered.code.forges import known_forges
from mustered.code.forges.github import credential_checks, webhook_deliveries
from mustered.code.forges.github import setup as github_setup
from mustered.machines.browser import chromium
from mustered.machines.browser.setup import list_addresses, list_refused_addresses
from mustered.machines.sandbox_setup import get_sandbox
from mustered.messaging import deliveries, link_actions
from mustered.messaging.services import Service
from mustered.messaging.slack import setup as slack_setup
from mustered.messaging.telegram import setup as telegram_setup
from mustered.model import input_limits
from mustered.model.errors import Refused
from mustered.rules import absence
from mustered.runs.tools import connectors
from mustered.runtimes import connections
from mustered.server.pages import long_lists
from mustered.server.pages.layout import Values, page
from mustered.store.session import Session
from mustered.tracker.boards import boards, guidance
from mustered.tracker.sync import remote_setup
from mustered.tracker.team import invitations, keys, members, signin_resets
from mustered.transfer.exports.actions import export_workspace
from mustered.transfer.github_issues import issue_setup
from mustered.transfer.imports.import_kinds import KINDS
from mustered.workers.worker_keys import list_workers


@page("settings/general.html", "/settings", reads=[guidance.get_settings])
def general(session: Session) -> Values:
    return {
        "settings": session.view.settings,
        "is_codes_remote": remote_setup.shares_the_codes(session),
        "has_metrics_token": monitoring.has_token(session.state),
    }


@page("settings/boards.html", "/settings/boards", reads=[boards.list_boards])
def board_settings(session: Session) -> Values:
    return {"shapes": boards.list_boards(session).items}


@page("settings/providers.html", "/settings/providers", reads=[connections.list_providers])
def providers(session: Session) -> Values:
    return {"providers": connections.list_providers(session).items}


@page("settings/connectors.html", "/settings/connectors", reads=[connectors.list_connectors])
def connector_settings(session: Session) -> Values:
    return {"connectors": connectors.list_connectors(session).items}


@page("settings/limits.html", "/settings/limits", reads=[operators.get_limits])
def limit_settings(session: Session) -> Values:
    return {"limits": operators.get_limits(session)}


@page("settings/signin.html", "/settings/signin", reads=[invitations.list_identity_providers])
def sign_in(session: Session) -> Values:
    return {"providers": invitations.list_identity_providers(session).items}


@page(
    "settings/profile.html",
    "/settings/profile",
    reads=[members.get_member, invitations.list_identity_providers, keys.list_keys],
)
def profile(session: Session) -> Values:
    me = members.get_member(session, "me")
    return {
        "keys": [key for key in keys.list_keys(session).items if key.handle == me.handle],
        "providers": invitations.list_identity_providers(session).items,
        "used_reset": signin_resets.lately_used(session),
        "used_invitation": invitations.lately_used(session),
    }


@page(
    "settings/repositories.html",
    "/settings/repositories",
    reads=[
        repositories.list_repositories,
        submodule_access.list_submodules,
        proposed_commands.propose_checks,
        trials.get_check_trial,
        get_sandbox,
    ],
)
def repository_settings(session: Session) -> Values:
    attached = {found.board: found for found in repositories.list_repositories(session).items}
    return {
        "attached": attached,
        "submodules": {key: submodule_access.list_submodules(session, key).items for key in attached},
        "proposed": {
            key: proposed_commands.propose_checks(session, key) for key in attached if not attached[key].checks
        },
        "trials": {key: trials.latest(session, key) for key in attached},
        "forges": known_forges.SERVICES,
        "connected": known_forges.connected(session.state),
        "sandbox": get_sandbox(session),
    }


@page("settings/github.html", "/settings/github", reads=[github_setup.get_github, issue_setup.list_issue_syncs])
def github(session: Session) -> Values:
    return {
        "github": github_setup.get_github(session),
        "findings": credential_checks.last_known(session),
        "events": webhook_deliveries.EVENTS,
        "syncs": {each.board: each for each in issue_setup.list_issue_syncs(session).items},
    }


@page("settings/sandbox.html", "/settings/sandbox", reads=[get_sandbox, list_addresses, list_refused_addresses])
def sandbox(session: Session) -> Values:
    return {
        "sandbox": get_sandbox(session),
        "addresses": list_addresses(session).items,
        "refused": list_refused_addresses(session).items,
        "browser": chromium.find(),
    }


@page("settings/workers.html", "/settings/workers", reads=[list_workers])
def workers(session: Session) -> Values:
    return {"pool": list_workers(session)}


@page("settings/slack.html", "/settings/slack", reads=[slack_setup.get_slack, slack_setup.get_slack_manifest])
def slack(session: Session) -> Values:
    values: Values = {
        "slack": slack_setup.get_slack(session),
        "manifest": slack_setup.get_slack_manifest(session).manifest,
    }
    with suppress(Refused):
        values["http_manifest"] = slack_setup.get_slack_manifest(session, http=True).manifest
    return values


@page(
    "settings/alerts.html",
    "/settings/alerts",
    reads=[telegram_setup.get_telegram, deliveries.list_deliveries, link_actions.list_chat_links],
)
def alerts(session: Session) -> Values:
    return {
        "chats": link_actions.list_chat_links(session).items,
        "to_connect": {service: service.load().to_connect for service in Service},
        "telegram": telegram_setup.get_telegram(session),
        "deliveries": deliveries.list_deliveries(session, long_lists.shown("deliveries")),
        "stand_in": absence.stand_in(session.view, session.actor),
    }


@page("settings/import.html", "/settings/import", reads=[boards.list_boards])
def importing(session: Session) -> Values:
    return {
        "kinds": KINDS.values(),
        "limit": input_limits.IMPORT_BYTES,
        "limit_in_words": input_limits.in_words(input_limits.IMPORT_BYTES),
    }


@page("settings/export.html", "/settings/export", reads=[export_workspace])
def export(_: Session) -> Values:
    return {}
