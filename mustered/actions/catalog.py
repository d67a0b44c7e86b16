"""Every action, for the doors that offer them all. Importing a module registers its actions."""

from functools import cache
from importlib import import_module

from mustered.actions.registry import ACTIONS, Action

SECTIONS = {
    "Reading items": "mustered.actions.reading",
    "Search": "mustered.actions.searching",
    "Timeline": "mustered.actions.timeline",
    "Filing and changing items": "mustered.actions.items",
    "Comments and questions": "mustered.actions.comments",
    "Bulk edit": "mustered.actions.bulk",
    "Attachments": "mustered.actions.attachments",
    "Home": "mustered.agents.overview",
    "Links": "mustered.actions.links",
    "Claiming": "mustered.actions.claiming",
    "Deleting": "mustered.actions.deletion",
    "Taking work": "mustered.agents.work",
    "Why an item waits": "mustered.agents.explaining",
    "Runs, pauses and approvals": "mustered.agents.activity",
    "Providers and connections": "mustered.agents.connecting",
    "Connectors": "mustered.agents.connectors",
    "Operators and limits": "mustered.agents.operators",
    "Workers": "mustered.workers.keys",
    "Doctor": "mustered.daemon.doctor",
    "The lead": "mustered.daemon.leading",
    "Monitoring": "mustered.daemon.monitoring",
    "Repositories": "mustered.shipping.repositories",
    "Files in a run": "mustered.shipping.files",
    "Branches in a run": "mustered.shipping.branches",
    "Pull requests": "mustered.shipping.pulls",
    "Releases": "mustered.shipping.releases",
    "The sandbox": "mustered.agents.sandbox.setup",
    "Commands in a run": "mustered.shipping.shell",
    "Addresses that the browser may reach": "mustered.agents.browser.setup",
    "The browser in a run": "mustered.agents.browser.tools",
    "GitHub": "mustered.integrations.github.setup",
    "Recurring tasks": "mustered.automation.recurring",
    "Schedules": "mustered.automation.schedules",
    "Routines": "mustered.automation.routines",
    "Firings of routines": "mustered.automation.firings",
    "Journals": "mustered.automation.journals",
    "Skills": "mustered.automation.skills",
    "Uses": "mustered.automation.uses",
    "Chat": "mustered.automation.chat",
    "Slack": "mustered.integrations.slack.setup",
    "Telegram": "mustered.integrations.telegram.setup",
    "Where alerts go": "mustered.integrations.linking",
    "Deliveries of alerts": "mustered.integrations.deliveries",
    "Import": "mustered.integrations.importing.actions",
    "Export": "mustered.integrations.exporting.actions",
    "GitHub Issues": "mustered.integrations.github.issues",
    "Milestones": "mustered.actions.milestones",
    "Insights": "mustered.insights.actions",
    "Boards and columns": "mustered.actions.boards",
    "Values, guidelines and settings": "mustered.actions.guidance",
    "The guidelines' template": "mustered.actions.templates",
    "Invitations and single sign-on": "mustered.actions.invitations",
    "Resetting a sign-in": "mustered.actions.resets",
    "Members": "mustered.actions.members",
    "Being away": "mustered.actions.absence",
    "Keys": "mustered.actions.keys",
    "Undo": "mustered.actions.undoing",
    "Review": "mustered.actions.reviewing",
    "Proposals": "mustered.actions.proposals",
    "Sync": "mustered.actions.syncing",
    "Sync status": "mustered.actions.sync_status",
    "The remote": "mustered.actions.publishing",
    "Repair": "mustered.actions.repair",
}


def section(title: str) -> list[Action]:
    module = import_module(SECTIONS[title])
    return [action for action in ACTIONS.values() if action.function.__module__ == module.__name__]


@cache
def everything() -> tuple[Action, ...]:
    return tuple(action for title in SECTIONS for action in section(title))
