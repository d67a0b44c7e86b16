"""Every action, for the doors that offer them all. Importing a module registers its actions."""

from functools import cache
from importlib import import_module

from mustered.registry.action import ACTIONS, Action

SECTIONS = {
    "Reading items": "mustered.tracker.items.reads",
    "Search": "mustered.tracker.items.item_search",
    "Timeline": "mustered.tracker.items.timeline",
    "Filing and changing items": "mustered.tracker.items.edits",
    "Comments and questions": "mustered.tracker.items.comments",
    "Bulk edit": "mustered.tracker.items.bulk_edit",
    "Attachments": "mustered.tracker.items.attachments",
    "Home": "mustered.insights.home_overview",
    "Links": "mustered.tracker.items.links",
    "Claiming": "mustered.tracker.items.claims",
    "Deleting": "mustered.tracker.items.deletion",
    "Taking work": "mustered.runs.pulled_runs",
    "Why an item waits": "mustered.runs.why_waiting",
    "Runs, pauses and approvals": "mustered.runs.run_actions",
    "Providers and connections": "mustered.runtimes.connections",
    "Connectors": "mustered.runs.tools.connectors",
    "Operators and limits": "mustered.admin.operators",
    "Workers": "mustered.workers.worker_keys",
    "Doctor": "mustered.admin.doctor",
    "The lead": "mustered.admin.lead_transfer",
    "Monitoring": "mustered.admin.monitoring",
    "Repositories": "mustered.code.repositories",
    "Files in a run": "mustered.code.tools.file_tools",
    "Branches in a run": "mustered.code.tools.branch_tools",
    "Pull requests": "mustered.code.pulls.pull_requests",
    "Releases": "mustered.code.pulls.releases",
    "The sandbox": "mustered.machines.sandbox_setup",
    "Commands in a run": "mustered.code.tools.shell_tools",
    "Addresses that the browser may reach": "mustered.machines.browser.setup",
    "The browser in a run": "mustered.runs.tools.browser_tools",
    "GitHub": "mustered.code.forges.github.setup",
    "Recurring tasks": "mustered.automation.recurring_tasks",
    "Schedules": "mustered.automation.schedules.upcoming",
    "Routines": "mustered.automation.routines.routines",
    "Firings of routines": "mustered.automation.routines.firings",
    "Journals": "mustered.automation.routines.journals",
    "Skills": "mustered.chat.skills",
    "Uses": "mustered.admin.dependents",
    "Chat": "mustered.chat.conversations",
    "Slack": "mustered.messaging.slack.setup",
    "Telegram": "mustered.messaging.telegram.setup",
    "Where alerts go": "mustered.messaging.link_codes",
    "Deliveries of alerts": "mustered.messaging.deliveries",
    "Import": "mustered.transfer.imports.actions",
    "Export": "mustered.transfer.exports.actions",
    "GitHub Issues": "mustered.transfer.github_issues.issue_setup",
    "Milestones": "mustered.tracker.boards.milestones",
    "Insights": "mustered.insights.actions",
    "Boards and columns": "mustered.tracker.boards.boards",
    "Values, guidelines and settings": "mustered.tracker.boards.guidance",
    "The guidelines' template": "mustered.tracker.boards.guideline_templates",
    "Invitations and single sign-on": "mustered.tracker.team.invitations",
    "Resetting a sign-in": "mustered.tracker.team.signin_resets",
    "Members": "mustered.tracker.team.members",
    "Being away": "mustered.tracker.team.absence",
    "Keys": "mustered.tracker.team.keys",
    "Undo": "mustered.tracker.sync.undo",
    "Review": "mustered.tracker.sync.branch_review",
    "Proposals": "mustered.tracker.sync.proposals",
    "Sync": "mustered.tracker.sync.sync",
    "Sync status": "mustered.tracker.sync.sync_status",
    "The remote": "mustered.tracker.sync.remote_setup",
    "Repair": "mustered.tracker.sync.repair",
}


def section(title: str) -> list[Action]:
    module = import_module(SECTIONS[title])
    return [action for action in ACTIONS.values() if action.function.__module__ == module.__name__]


@cache
def everything() -> tuple[Action, ...]:
    return tuple(action for title in SECTIONS for action in section(title))
