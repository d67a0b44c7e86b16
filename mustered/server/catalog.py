"""Every action, for the doors that offer them all. Importing a module registers its actions."""

from importlib import import_module

from mustered.actions.registry import ACTIONS, Action

SECTIONS = {
    "Reading items": "mustered.actions.reading",
    "Search": "mustered.actions.searching",
    "Timeline": "mustered.actions.timeline",
    "Filing and changing items": "mustered.actions.items",
    "Comments and questions": "mustered.actions.comments",
    "Links": "mustered.actions.links",
    "Claiming": "mustered.actions.claiming",
    "Deleting": "mustered.actions.deletion",
    "Runs": "mustered.agents.work",
    "Boards and columns": "mustered.actions.boards",
    "Values, guidelines and settings": "mustered.actions.guidance",
    "Members": "mustered.actions.members",
    "Keys": "mustered.actions.keys",
    "Undo": "mustered.actions.undoing",
    "Review": "mustered.actions.reviewing",
    "Proposals": "mustered.actions.proposals",
    "Sync": "mustered.actions.syncing",
    "Sync status": "mustered.actions.sync_status",
    "Repair": "mustered.actions.repair",
}


def section(title: str) -> list[Action]:
    module = import_module(SECTIONS[title])
    return [action for action in ACTIONS.values() if action.function.__module__ == module.__name__]


def everything() -> list[Action]:
    return [action for title in SECTIONS for action in section(title)]
