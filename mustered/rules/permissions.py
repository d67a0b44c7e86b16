"""Who may do what."""

from enum import StrEnum

from mustered.model.errors import Forbidden, Refused
from mustered.model.hints import OR_PROPOSE
from mustered.model.items import Item
from mustered.model.members import Member, Role
from mustered.rules.board_queries import View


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
            hint=f"ask one of them{OR_PROPOSE}",
        )


def require_over(actor: Member, member: Member, doing: str, *, identity: bool) -> None:
    """Addresses decide whose commits and sign-ins are whose, so only an owner touches an owner's or admin's."""
    if member.handle != actor.handle:
        require(actor, Permission.ADMIN, doing)
        if identity and member.role in (Role.OWNER, Role.ADMIN):
            require(actor, Permission.OWNER, f"do that to an {member.role}")


def outranks(actor: Member, member: Member) -> bool:
    """Whether `require_over` lets them touch another member's identity."""
    return allows(actor, Permission.OWNER if allows(member, Permission.ADMIN) else Permission.ADMIN)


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
