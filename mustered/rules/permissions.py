"""Who may do what."""

from collections.abc import Mapping
from enum import StrEnum

from mustered.model.boards import Column
from mustered.model.errors import Forbidden, Refused
from mustered.model.items import Item, ItemType
from mustered.model.members import Member, Role
from mustered.rules.view import View, children, column_of, parent_of, refs, tasks_of


class Permission(StrEnum):
    READ = "read"
    WORK = "work"
    PERSON = "person"
    ADMIN = "admin"
    OWNER = "owner"
    AGENT = "agent"
    OPERATOR = "operator"
    """A person whom the server's state names. No role, and so no commit, grants it."""


_PEOPLE = {Role.OWNER, Role.ADMIN, Role.MEMBER}
_HOLDERS = {
    Permission.READ: (set(Role), "members"),
    Permission.WORK: (set(Role), "members"),
    Permission.PERSON: (_PEOPLE, "people"),
    Permission.ADMIN: ({Role.OWNER, Role.ADMIN}, "admins and owners"),
    Permission.OWNER: ({Role.OWNER}, "owners"),
    Permission.OPERATOR: (_PEOPLE, "operators"),
    Permission.AGENT: ({Role.AGENT}, "agents"),
}


def allows(member: Member, permission: Permission) -> bool:
    return member.role in _HOLDERS[permission][0]


def holders(permission: Permission) -> str:
    return _HOLDERS[permission][1]


def require(member: Member, permission: Permission, doing: str) -> None:
    if not allows(member, permission):
        article = "a" if member.role is Role.MEMBER else "an"
        raise Forbidden(
            f"only {holders(permission)} can {doing}, and {member.handle} is {article} {member.role}",
            hint="ask one of them, or propose the change (--propose)",
        )


def require_over(actor: Member, member: Member, doing: str, *, identity: bool) -> None:
    """Addresses decide whose commits and sign-ins are whose, so only an owner touches an owner's or admin's."""
    if member.handle != actor.handle:
        require(actor, Permission.ADMIN, doing)
        if identity and member.role in (Role.OWNER, Role.ADMIN):
            require(actor, Permission.OWNER, f"do that to an {member.role}")


def check_delete(actor: Member, item: Item) -> None:
    require(actor, Permission.PERSON, "delete items")
    if actor.handle != item.created_by:
        require(actor, Permission.ADMIN, f"delete {item.ref}, which someone else filed")


def check_owner_remains(view: View, leaving: Member) -> None:
    owners = [member for member in view.members.values() if member.role is Role.OWNER]
    if owners == [leaving]:
        raise Refused(
            f"{leaving.handle} is the last owner",
            hint="make someone else an owner first: mustered member edit HANDLE --role owner",
        )


def check_take(view: View, actor: Member, item: Item) -> None:
    """An agent does not make itself the reviewer of its own work, or without the reviewer's skill."""
    column = column_of(view, item)
    if not (actor.is_agent and item.handed_off_by and column and column.handoff):
        return
    if actor.handle == item.handed_off_by:
        raise Forbidden(f"{actor.handle} wrote {item.ref} and cannot review it", hint="leave it to a reviewer")
    if column.handoff not in actor.skills:
        raise Forbidden(f"reviewing {item.ref} takes the skill {column.handoff}", hint="leave it to a reviewer")


def check_close(view: View, actor: Member, item: Item) -> None:
    """People close anything. Agents close neither unfinished nor unreviewed work."""
    if not actor.is_agent:
        return
    if unfinished := [child for child in children(view, item) if child.is_open]:
        raise Refused(
            f"{item.ref} has open tasks: {refs(unfinished)}",
            hint="an agent closes an issue after its last task; you are woken then",
        )
    if item.type is ItemType.QUESTION:
        if actor.handle != item.assignee:
            raise Forbidden(f"{item.ref} is a question for {item.assignee}", hint="wait for the answer")
    elif item.handed_off_by:
        if actor.handle != item.assignee or actor.handle == item.handed_off_by:
            check_take(view, actor, item)
    elif not tasks_of(view, item) and (review := _skipped_review(view, actor, item)):
        raise Forbidden(
            f"{actor.handle} cannot approve {item.ref} without a review",
            hint=f"move it to {review.name}, and a reviewer closes it",
        )


def check_edit(view: View, actor: Member, item: Item, fields: Mapping[str, object]) -> None:
    """An agent does not take a person's question, make itself a reviewer, or exempt its own work from review."""
    if not actor.is_agent:
        return
    assignee, holder = fields.get("assignee", item.assignee), view.members.get(item.assignee or "")
    new_holder = view.members.get(str(assignee))
    to_a_person = new_holder is not None and not new_holder.is_agent
    if item.type is ItemType.QUESTION and holder and not holder.is_agent and not to_a_person:
        raise Forbidden(f"{item.ref} is a question for {holder.handle}", hint="wait for the answer")
    if assignee == actor.handle != item.assignee and fields.get("status", item.status) == item.status:
        check_take(view, actor, item)
    if "skill" in fields and item.assignee == actor.handle and item.skill:
        for column in view.boards[item.board].columns:
            if column.handoff and item.skill not in column.exempt and fields["skill"] in (None, *column.exempt):
                raise Forbidden(f"that would take {item.ref} out of review", hint="ask the issue's owner, or a person")


def _skipped_review(view: View, agent: Member, item: Item) -> Column | None:
    """Work that is not exempt is closed by its reviewer, or called off by its issue's owner."""
    issue = parent_of(view, item)
    owns_issue = issue is not None and issue.assignee == agent.handle != item.assignee
    for column in view.boards[item.board].columns:
        own_kind = item.skill in (None, *column.exempt) and item.assignee in (None, agent.handle)
        if column.handoff and not (set(agent.skills) & set(column.exempt) and (own_kind or owns_issue)):
            return column
    return None
