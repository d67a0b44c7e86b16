"""Who may push and merge what."""

from collections.abc import Iterable, Sequence, Set

from mustered.model.code import Pull
from mustered.model.errors import Forbidden, Refused
from mustered.model.items import Item
from mustered.model.members import Member
from mustered.rules.permissions import Permission, allows
from mustered.rules.view import View, column_of, parent_of, refs, tasks_of

_REVIEW = "review"


def may_push(agent: Member, item: Item) -> bool:
    return item.assignee == agent.handle and item.is_open and not item.handed_off_by


def check_push(agent: Member, item: Item) -> None:
    if may_push(agent, item):
        return
    if item.assignee == agent.handle and item.handed_off_by:
        raise Forbidden(
            f"{agent.handle} is reviewing {item.ref}, and a reviewer does not push to its branch",
            hint="comment what must change, and send it back",
        )
    raise Forbidden(f"{item.ref} is not {agent.handle}'s open work, so its branch is not theirs to push")


def check_merge(view: View, agent: Member, item: Item, pull: Pull, authors: Set[str], production: Set[str]) -> None:
    """`production` holds each branch that some board keeps apart for releases."""
    if pull.is_release or pull.base in production:
        raise Forbidden(f"no agent merges into {pull.base}, the production branch", hint="a person approves a release")
    if agent.handle in {*authors, pull.author, item.handed_off_by}:
        raise Forbidden(f"{pull.name} is {agent.handle}'s own work", hint="hand the task to a reviewer")
    column = column_of(view, item)
    skill = column.handoff if column and column.handoff else _REVIEW
    if item.assignee != agent.handle or skill not in agent.skills:
        raise Forbidden(f"only the reviewer of {item.ref}, with the skill {skill}, merges {pull.name}")


def check_nothing_unmerged(item: Item, pulls: Sequence[Pull], *, has_unmerged_branch: bool = False) -> None:
    """An agent does not close an item whose code would be left behind."""
    if has_unmerged_branch and not pulls:
        raise Refused(
            f"{item.ref} cannot be closed while its branch is unmerged and has no pull request",
            hint="its author calls open_pull_request; a reviewer sends it back for that",
        )
    for pull in pulls:
        if pull.is_open:
            hint = (
                "wait for a person to merge it" if pull.is_release else "call merge_pull_request, or close_pull_request"
            )
            raise Refused(f"{item.ref} cannot be closed while {pull.name} is open", hint=hint)


def check_approve(person: Member, pull: Pull, approvals: Iterable[Item]) -> None:
    asked = {task.assignee for task in approvals if task.assignee}
    if person.handle not in asked and not allows(person, Permission.ADMIN):
        who = ", ".join([*sorted(asked), "an admin"])
        raise Forbidden(f"merging into {pull.base} is a release, and takes one of: {who}")


def check_call_off(view: View, agent: Member, item: Item, pull: Pull) -> None:
    issue = parent_of(view, item)
    if agent.handle not in (item.assignee, issue and issue.assignee):
        raise Forbidden(f"{pull.name} belongs to {item.ref}, which is not {agent.handle}'s")


def check_release(view: View, actor: Member, issue: Item, approvals: Set[str]) -> None:
    if issue.parent:
        raise Refused(f"{issue.ref} is not an issue", hint="a release is asked for on the issue that it ships")
    if not actor.is_agent:
        return
    if not issue.is_open:
        raise Refused(f"{issue.ref} is closed, so only a person asks for its release")
    if issue.assignee != actor.handle:
        raise Forbidden(f"only its owner, {issue.assignee or 'once it has one'}, releases {issue.ref}")
    if unfinished := [task for task in tasks_of(view, issue) if task.is_open and task.id not in approvals]:
        raise Refused(f"{issue.ref} has open tasks: {refs(unfinished)}", hint="you are woken after the last one")
