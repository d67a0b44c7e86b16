"""Who may push and merge what."""

import re
from collections.abc import Callable, Mapping, Sequence, Set

from mustered.model.code import Pull
from mustered.model.errors import Forbidden, Refused
from mustered.model.forges import PullState
from mustered.model.items import Item, ItemType
from mustered.model.members import Member, Role
from mustered.rules.agent_review import check_answered
from mustered.rules.board_queries import View, children, column_of, open_blockers, parent_of, refs, tasks_of
from mustered.rules.permissions import Permission, allows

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
    check_answered(view, agent, open_blockers(view, item))


def closes_when_landed(view: View, item: Item) -> bool:
    """An issue with tasks is its owner's to close, and a later column may hand the item to another reviewer."""
    columns, column = view.boards[item.board].columns, column_of(view, item)
    if column is None or item.hold or any(c.is_open for c in children(view, item)) or open_blockers(view, item):
        return False
    is_last = not any(later.handoff for later in columns[columns.index(column) + 1 :])
    if item.handed_off_by:
        return is_last and not tasks_of(view, item)
    return item.type is ItemType.TASK and sum(bool(each.handoff) for each in columns) <= 1


def check_nothing_unmerged(
    item: Item, pulls: Sequence[Pull], *, has_unmerged_branch: bool = False, is_queued: bool = False
) -> None:
    """An agent does not close an item whose code would be left behind."""
    if is_queued:
        raise Refused(f"{item.ref} is in the merge queue, and closes by itself when it has landed", hint="end your run")
    if has_unmerged_branch and (not pulls or (pulls[0].reverts and pulls[0].state is PullState.MERGED)):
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


def approver_for(
    view: View, issue: Item, filer: str | None = None, asker: Member | None = None, *, ships: bool = False
) -> Member | None:
    """Whoever filed the issue, or else an admin. Anyone can file one, so it counts only if it `ships` something.

    An admin who asks for the release vouches for that. With no `asker`, it was asked for earlier."""
    person = view.members.get(filer or "")
    is_imported = re.match(r"\w+:", issue.source or "")  # Its author may never have been invited.
    may_approve = ships or any(each is None or allows(each, Permission.ADMIN) for each in (person, asker))
    if person and may_approve and not (person.is_agent or is_imported):
        return person
    creator = view.members.get(view.boards[issue.board].created_by or "")
    owners = [member for member in view.members.values() if member.role is Role.OWNER]
    return next((each for each in (creator, *owners) if each and allows(each, Permission.ADMIN)), None)


def check_hand_over(actor: Member, issue: Item, approver: Member, successor: Member) -> None:
    if successor.is_agent:
        raise Forbidden(f"{successor.handle} is an agent, and only a person approves a release")
    if actor != approver and not allows(actor, Permission.ADMIN):
        raise Forbidden(f"only {approver.handle} or an admin says who approves the release of {issue.ref}")


def check_approve(person: Member, pull: Pull, approvers: Sequence[Member]) -> None:
    if person not in approvers and not allows(person, Permission.ADMIN):
        who = ", ".join([*sorted({approver.handle for approver in approvers}), "an admin"])
        raise Forbidden(
            f"merging into {pull.base} is a release, and takes one of: {who}",
            hint="one of them can hand it over: mustered pr release ISSUE --approver HANDLE",
        )


def check_takeover(
    view: View, actor: Member, item: Item, fields: Mapping[str, object], has_work: Callable[[Item], bool]
) -> None:
    """Holding an item or its issue lets an agent push its branch or close its pull request, so none helps itself."""
    issue = parent_of(view, item)
    if not actor.is_agent or actor.handle in (item.assignee, item.handed_off_by, issue and issue.assignee):
        return
    changed = {
        key for key in ("assignee", "parent", "status") if fields.get(key, getattr(item, key)) != getattr(item, key)
    }
    takes_review = item.handed_off_by and changed == {"assignee"} and fields["assignee"] == actor.handle
    takes = "parent" in changed or (
        "assignee" in changed and (item.assignee or item.handed_off_by) and not takes_review
    )
    if takes and any(map(has_work, (item, *tasks_of(view, item)))):
        raise Forbidden(
            f"{item.ref} is not {actor.handle}'s, and has code that is not merged",
            hint="whoever holds it or its issue can hand it over, and so can a person",
        )


def check_call_off(view: View, agent: Member, item: Item, pull: Pull, approver: Member | None) -> None:
    """`approver` is the person who has put it in the merge queue."""
    issue = parent_of(view, item)
    if agent.handle not in (item.assignee, issue and issue.assignee):
        raise Forbidden(f"{pull.name} belongs to {item.ref}, which is not {agent.handle}'s")
    if approver:
        raise Forbidden(f"{approver.handle} has approved {pull.name}", hint="ask them to take it out of the queue")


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
