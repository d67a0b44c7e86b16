"""The one list of features. The doors, the daemon's chores and the doctor all come from it, in this order."""

from collections.abc import Iterable, Sequence
from functools import cache
from types import ModuleType
from typing import TYPE_CHECKING

from mustered.model.findings import Finding
from mustered.model.frozen import frozen
from mustered.registry.action import action
from mustered.registry.catalog import Catalog, Part, Sections
from mustered.registry.feature import Chore, Feature
from mustered.rules.permissions import Permission
from mustered.store.session import Session
from mustered.store.workspace import Workspace
from mustered.tracker.shapes import Page

if TYPE_CHECKING:
    from mustered.machines.machine import Operations


class Setup(Feature):
    name, heading, commands = "setup", "Set up", "init login logout completion"


class Server(Feature):
    name, heading, commands = "server", "Set up", "serve signin tick mcp"

    def chores(self) -> Sequence[Chore]:
        from mustered.daemon import cleanup, heartbeat

        return [Chore(heartbeat.chore), Chore(cleanup.chore)]

    def findings(self, session: Session) -> Iterable[Finding]:
        from mustered.daemon import heartbeat

        return heartbeat.findings(session)


class Reads(Feature):
    name, heading, commands = "reads", "Read", "list show comments attachment home inbox search log why check"

    def actions(self) -> Sections:
        from mustered.insights.home import needs, overview
        from mustered.runs import why_waiting
        from mustered.tracker.items import item_search, reads, timeline

        return {
            "Reading items": reads,
            "Search": item_search,
            "Timeline": timeline,
            "Home": overview,
            "What needs you": needs,
            "Why an item waits": why_waiting,
        }

    def command_sources(self) -> Iterable[Part]:
        from mustered.tracker.items import reads

        return [reads]


class Edits(Feature):
    name, heading, commands = (
        "edits",
        "Work",
        "new issue task edit bulk-edit move comment attach link unlink claim ask answer delete",
    )

    def actions(self) -> Sections:
        from mustered.tracker import claims
        from mustered.tracker.items import attachments, bulk_edit, comments, deletion, edits, links, questions

        return {
            "Filing and changing items": edits,
            "Comments": comments,
            "Questions": questions,
            "Bulk edit": bulk_edit,
            "Attachments": attachments,
            "Links": links,
            "Claiming": claims,
            "Deleting": deletion,
        }


class Plans(Feature):
    name, heading, commands = "plans", "Work", "plan"

    def actions(self) -> Sections:
        from mustered.tracker import plan_approvals

        return {"Approving plans": plan_approvals}


class Git(Feature):
    name, heading, commands = "git", "Git", "sync remote review proposal undo hooks"

    def actions(self) -> Sections:
        from mustered.tracker.sync import branch_review, proposals, remote_setup, repair, sync, sync_status, undo

        return {
            "Undo": undo,
            "Review": branch_review,
            "Proposals": proposals,
            "Sync": sync,
            "Sync status": sync_status,
            "The remote": remote_setup,
            "Repair": repair,
        }


class Team(Feature):
    name, heading, commands = "team", "Manage", "member key sso"

    def actions(self) -> Sections:
        from mustered.tracker.team import absence, invitations, keys, members, signin_resets

        return {
            "Members": members,
            "Invitations and single sign-on": invitations,
            "Resetting a sign-in": signin_resets,
            "Being away": absence,
            "Keys": keys,
        }


class Boards(Feature):
    name, heading, commands = "boards", "Manage", "board column value guidelines settings"

    def actions(self) -> Sections:
        from mustered.tracker.boards import boards, guidance, guideline_templates

        return {
            "Boards and columns": boards,
            "Values, guidelines and settings": guidance,
            "The guidelines' template": guideline_templates,
        }

    def findings(self, session: Session) -> Iterable[Finding]:
        from mustered.tracker.boards import guideline_templates

        return guideline_templates.findings(session)


class Milestones(Feature):
    name, heading, commands = "milestones", "Plan and measure", "milestone"

    def actions(self) -> Sections:
        from mustered.tracker.boards import milestones

        return {"Milestones": milestones}


class Insights(Feature):
    name, heading, commands = "insights", "Plan and measure", "report insights"

    def actions(self) -> Sections:
        from mustered.insights import actions

        return {"Insights": actions}


class Imports(Feature):
    name, heading, commands = "imports", "Move in and out", "import"

    def actions(self) -> Sections:
        from mustered.transfer.imports import actions

        return {"Import": actions}


class Exports(Feature):
    name, heading, commands = "exports", "Move in and out", "export"

    def actions(self) -> Sections:
        from mustered.transfer.exports import actions

        return {"Export": actions}


class Agents(Feature):
    name, heading, commands = "agents", "Agents", "agent provider operator doctor take-over"

    def actions(self) -> Sections:
        from mustered.admin import lead_transfer, operators
        from mustered.runtimes import connections

        return {
            "Providers and connections": connections,
            "Operators and limits": operators,
            "Doctor": doctor,
            "The lead": lead_transfer,
        }


class Connectors(Feature):
    name, heading, commands = "connectors", "Agents", "connector"

    def actions(self) -> Sections:
        from mustered.runs.tools import connectors

        return {"Connectors": connectors}


class Runs(Feature):
    name, heading, commands = "runs", "Agents", "run approval pause resume limits"

    def actions(self) -> Sections:
        from mustered.runs import pulled_runs, run_actions, steering_actions
        from mustered.runs.steps import step_actions

        return {
            "Taking work": pulled_runs,
            "A run's tools": list_run_tools,
            "Runs, pauses and approvals": run_actions,
            "A run's steps": step_actions,
            "Steering": steering_actions,
        }

    def command_sources(self) -> Iterable[Part]:
        from mustered.runs import run_actions

        return [run_actions]

    def chores(self) -> Sequence[Chore]:
        from mustered.runs import conversations

        return [Chore(conversations.chore)]


class Workers(Feature):
    name, heading, commands = "workers", "Agents", "worker workers worker-key"

    def actions(self) -> Sections:
        from mustered.workers import worker_keys

        return {"Workers": worker_keys}

    def operations(self) -> Iterable[ModuleType]:
        from mustered.machines import command_series, file_operations, machine, package_caches, shell_operations

        return [command_series, file_operations, machine, package_caches, shell_operations]

    def findings(self, session: Session) -> Iterable[Finding]:
        from mustered.workers import worker_keys

        return worker_keys.findings(session)


class Code(Feature):
    name, heading, commands = "code", "Code", "pr revert"

    def actions(self) -> Sections:
        from mustered.code import repositories, submodule_access
        from mustered.code.checks import proposed_commands, trials
        from mustered.code.merge_queue import merges, reverts
        from mustered.code.pulls import pull_requests, releases
        from mustered.code.reviews import actions as review_actions
        from mustered.code.reviews import viewed_files
        from mustered.code.task_clones import clone_changes
        from mustered.code.tools import branch_tools, file_tools, hand_offs

        return {
            "Repositories": repositories,
            "Submodules": submodule_access,
            "Proposed checks": proposed_commands,
            "Trying the checks": trials,
            "Files in a run": file_tools,
            "Branches in a run": branch_tools,
            "What a run has changed": clone_changes,
            "Finishing a run's work": hand_offs,
            "Pull requests": pull_requests,
            "Line comments and reviews": review_actions,
            "Viewed files": viewed_files,
            "The merge queue": merges,
            "Reverts": reverts,
            "Releases": releases,
        }

    def operations(self) -> Iterable[ModuleType]:
        from mustered.code.task_clones import (
            clean_checkouts,
            clone_folders,
            commit_transfer,
            file_transfer,
            large_files,
            saved_work,
            setup_leftovers,
            shared_objects,
            submodules,
            task_folders,
        )

        return [
            *(clean_checkouts, clone_folders, commit_transfer, file_transfer, large_files, saved_work),
            *(setup_leftovers, shared_objects, submodules, task_folders),
        ]

    def chores(self) -> Sequence[Chore]:
        from mustered.code import board_proposals, repository_watch
        from mustered.code.merge_queue import jobs
        from mustered.code.reviews import review_reminders

        return [
            Chore(board_proposals.chore),
            Chore(repository_watch.chore),
            Chore(review_reminders.chore),
            Chore(jobs.chore, jobs.stop, is_awaited=True),
        ]

    def findings(self, session: Session) -> Iterable[Finding]:
        from mustered.code import repositories, submodule_access

        return [*repositories.findings(session), *submodule_access.findings(session)]


class Previews(Feature):
    name, heading = "previews", "Code"

    def actions(self) -> Sections:
        from mustered.code.previews import actions

        return {"Previews": actions}

    def operations(self) -> Iterable[ModuleType]:
        from mustered.machines import served_apps

        return [served_apps]

    def findings(self, session: Session) -> Iterable[Finding]:
        from mustered.code.previews import obstacles

        return obstacles.findings(session)


class Proofs(Feature):
    name, heading, commands = "proofs", "Code", "proof verify"

    def actions(self) -> Sections:
        from mustered.code.proofs import verification
        from mustered.tracker.items import proofs

        return {"Proofs of landings": proofs, "Verifying proofs": verification}


class Sandbox(Feature):
    name, heading, commands = "sandbox", "Code", "sandbox"

    def actions(self) -> Sections:
        from mustered.code.tools import shell_tools
        from mustered.machines import sandbox_setup

        return {"The sandbox": sandbox_setup, "Commands in a run": shell_tools}

    def command_sources(self) -> Iterable[Part]:
        from mustered.machines import sandbox_setup

        return [sandbox_setup]

    def findings(self, session: Session) -> Iterable[Finding]:
        from mustered.machines import sandbox_setup

        return sandbox_setup.findings(session)


class Browser(Feature):
    name, heading, commands = "browser", "Code", "browser"

    def actions(self) -> Sections:
        from mustered.machines.browser import setup
        from mustered.runs.tools import browser_tools

        return {"Addresses that the browser may reach": setup, "The browser in a run": browser_tools}

    def command_sources(self) -> Iterable[Part]:
        from mustered.machines.browser import setup

        return [setup]

    def operations(self) -> Iterable[ModuleType]:
        from mustered.machines.browser import page_operations

        return [page_operations]

    def server_chores(self) -> Sequence[Chore]:
        from mustered.machines.browser import tabs

        return [Chore(tabs.chore, tabs.stop)]

    def findings(self, session: Session) -> Iterable[Finding]:
        from mustered.machines.browser import setup

        return setup.findings(session)


class GitHub(Feature):
    name, heading, commands = "github", "Code", "github"

    def actions(self) -> Sections:
        from mustered.code.forges.github import setup
        from mustered.transfer.github_issues import issue_setup

        return {"GitHub": setup, "GitHub Issues": issue_setup}

    def chores(self) -> Sequence[Chore]:
        from mustered.transfer.github_issues import issue_sync

        return [Chore(issue_sync.chore)]

    def findings(self, session: Session) -> Iterable[Finding]:
        from mustered.code.forges.github import setup

        return setup.findings(session)


class RecurringTasks(Feature):
    name, heading, commands = "recurring_tasks", "Automation", "recurring schedules"

    def actions(self) -> Sections:
        from mustered.automation import recurring_tasks, schedule_list

        return {"Recurring tasks": recurring_tasks, "Schedules": schedule_list}


class Routines(Feature):
    name, heading, commands = "routines", "Automation", "routine journal"

    def actions(self) -> Sections:
        from mustered.automation.routines import firings, journals, routines

        return {"Routines": routines, "Firings of routines": firings, "Journals": journals}

    def chores(self) -> Sequence[Chore]:
        from mustered.automation import scheduler
        from mustered.automation.routines import run_verdicts

        # In this order, or `tick` would skip a slot for a firing that has in fact ended.
        return [Chore(run_verdicts.chore), Chore(scheduler.chore)]


class Skills(Feature):
    name, heading, commands = "skills", "Automation", "skill"

    def actions(self) -> Sections:
        from mustered.chat import skills

        return {"Skills": skills}

    def findings(self, session: Session) -> Iterable[Finding]:
        from mustered.automation import scheduled_skills

        return scheduled_skills.findings(session)


class Chat(Feature):
    name, heading, commands = "chat", "Automation", "chat"

    def actions(self) -> Sections:
        from mustered.chat import conversations

        return {"Chat": conversations}

    def chores(self) -> Sequence[Chore]:
        from mustered.chat import replies

        return [Chore(replies.chore)]

    def findings(self, session: Session) -> Iterable[Finding]:
        from mustered.chat import chat_agent

        return chat_agent.findings(session)


class Admin(Feature):
    name, heading, commands = "admin", "Operate", "backup restore rekey metrics"

    def actions(self) -> Sections:
        from mustered.admin import dependents, monitoring

        return {"Monitoring": monitoring, "Uses": dependents}

    def command_sources(self) -> Iterable[Part]:
        from mustered.admin import monitoring

        return [monitoring]

    def findings(self, session: Session) -> Iterable[Finding]:
        from mustered.admin import encryption_keys
        from mustered.store import revocations

        return [*encryption_keys.findings(session), *revocations.findings(session)]


class Alerts(Feature):
    name, heading, commands = "alerts", "Alerts", "alerts"

    def actions(self) -> Sections:
        from mustered.messaging import deliveries, link_actions

        return {"Where alerts go": link_actions, "Deliveries of alerts": deliveries}

    def chores(self) -> Sequence[Chore]:
        from mustered.daemon import notice_causes
        from mustered.messaging import outbox, plan_notices, reminders, run_results

        return [
            Chore(reminders.chore),
            Chore(plan_notices.chore),
            Chore(run_results.chore),
            Chore(outbox.chore, drains=True),
            Chore(notice_causes.chore),
        ]

    def server_chores(self) -> Sequence[Chore]:
        from mustered.messaging.services import Service

        return [service.load().listener() for service in Service]

    def before_tick(self, workspace: Workspace) -> None:
        from mustered.messaging.services import Service

        for service in Service:
            service.load().read_waiting(workspace)

    def findings(self, session: Session) -> Iterable[Finding]:
        from mustered.messaging import deliveries
        from mustered.messaging.services import Service

        yield from deliveries.findings(session)
        for service in Service:
            yield from service.load().findings(session)


class Telegram(Feature):
    name, heading, commands = "telegram", "Alerts", "telegram"

    def actions(self) -> Sections:
        from mustered.messaging.telegram import setup

        return {"Telegram": setup}


class Slack(Feature):
    name, heading, commands = "slack", "Alerts", "slack"

    def actions(self) -> Sections:
        from mustered.messaging.slack import setup

        return {"Slack": setup}


FEATURES = tuple(feature() for feature in Feature.__subclasses__())


@cache
def catalog() -> Catalog:
    return Catalog({title: part for feature in FEATURES for title, part in feature.actions().items()})


def operations() -> "Operations":
    from mustered.machines.machine import operations_in

    return operations_in(module for feature in FEATURES for module in feature.operations())


# These two actions ask every feature.


@action(Permission.PERSON, "GET /doctor")
def doctor(session: Session) -> Page[Finding]:
    """Check the workspace, the server and each agent's connection. No model is called."""
    from mustered.admin.doctor import examine

    return examine(session, FEATURES)


@frozen
class RunTools:
    tools: list[str]


@action(Permission.READ, "GET /work/tools")
def list_run_tools(session: Session) -> RunTools:
    """Name the tools that your current run has besides the board's, such as a repository's or a browser's."""
    from mustered.runs import pulled_runs

    return RunTools(pulled_runs.offered_tools(session, catalog()))
