"""People and agents."""

import re
from collections.abc import Sequence
from typing import Annotated

from mustered.files import layouts, paths
from mustered.files.document import Document
from mustered.files.paths import Kind
from mustered.files.yaml_values import Value
from mustered.model.errors import Invalid, Refused
from mustered.model.frozen import frozen
from mustered.model.members import (
    RESERVED_HANDLES,
    SYSTEM,
    Member,
    Role,
    github_login,
    is_own_address,
    member_with_email,
)
from mustered.model.names import HANDLE, as_handle, new_id, optional_word, parse_choice
from mustered.registry.action import Doc, action
from mustered.rules import role_descriptions
from mustered.rules.permissions import Permission, check_owner_remains, require, require_over
from mustered.store.index.snapshot import Snapshot
from mustered.store.session import Session
from mustered.store.transaction import Transaction
from mustered.tracker import clashes, inputs, shapes
from mustered.tracker.clashes import Edit, Was, WasName
from mustered.tracker.modes import AT, PROPOSE
from mustered.tracker.shapes import Cursor, Done, Limit, Page

RoleName = Annotated[str | None, Doc("owner, admin or member.")]
Description = Annotated[str | None, Doc("An agent's role and hard limits, in Markdown. Its skills give a default.")]
MEMBER_ID_CHARS = 12


@frozen
class MemberShape:
    handle: str
    name: str
    role: Role
    agent: bool
    skills: Sequence[str]
    emails: Sequence[str]
    github: str | None
    open_items: int
    away_until: str | None
    delegate: str | None


@frozen
class MemberDetail(MemberShape):
    id: str
    description: str


@action(Permission.READ, "GET /members", AT, tool=True)
def list_members(session: Session, limit: Limit = 100, cursor: Cursor = None) -> Page[MemberShape]:
    """List the people and agents, with their skills and how busy they are."""
    view = session.view
    return shapes.sliced(view, [_shape(view, member) for member in view.members.values()], limit, cursor)


@action(Permission.READ, "GET /members/{handle}")
def get_member(session: Session, handle: Annotated[str, Doc("A handle, or `me`.")]) -> MemberDetail:
    """Get one member."""
    return _detail(session.view, named(session, handle).handle)


@action(Permission.ADMIN, "POST /members 201", PROPOSE)
def add_member(
    tx: Transaction,
    handle: str,
    agent: bool = False,
    name: str | None = None,
    role: RoleName = None,
    emails: Sequence[str] = (),
    github: str | None = None,
    skills: Sequence[str] = (),
    description: Description = None,
) -> MemberDetail:
    """Add a person or an agent. Items that were waiting for their skills are routed at once."""
    handle, given = (
        checked_handle(handle),
        parse_choice(Role, role, "role") if role else Role.AGENT if agent else Role.MEMBER,
    )
    if agent and given is not Role.AGENT:
        raise Invalid("an agent has no other role")
    if given in (Role.OWNER, Role.ADMIN):
        require(tx.actor, Permission.OWNER, "give roles")
    if tx.view.files(Kind.MEMBER, handle):
        raise Refused(f"there is a member {handle} already", hint=f"mustered member edit {handle}")
    fields = {
        "id": new_id(MEMBER_ID_CHARS),
        "name": inputs.title(name or handle, "name"),
        "role": given,
        "emails": checked_emails(tx.view, handle, emails),
        "github": checked_github(tx.view, handle, github),
        "skills": inputs.skills(skills),
    }
    if given is Role.AGENT and not (description or "").strip():
        description = role_descriptions.from_skills(inputs.skills(skills))
    tombstones = dict.fromkeys(file.path for file in tx.view.files(Kind.DEPARTED, handle))
    tx.write({**tombstones, paths.member(handle): tx.revised(Document.new(layouts.MEMBER, {}), fields, description)})
    tx.say(handle, f"add as {given}")
    tx.settle()
    return _detail(tx.view, handle)


@action(Permission.PERSON, "PATCH /members/{handle}", PROPOSE)
def update_member(
    tx: Transaction,
    handle: str,
    name: str | None = None,
    role: RoleName = None,
    github: str | None = None,
    skills: Annotated[Sequence[str] | None, Doc("Replaces all skills.")] = None,
    add_skills: Sequence[str] = (),
    remove_skills: Sequence[str] = (),
    add_emails: Sequence[str] = (),
    remove_emails: Sequence[str] = (),
    description: Description = None,
    was: Was = None,
    was_name: WasName = None,
) -> MemberDetail:
    """Change a member. People edit their own profile, admins anyone's and all skills, and owners the roles."""
    member, view = named(tx, handle), tx.view
    require_over(
        tx.actor, member, "edit other members", identity=bool(add_emails or remove_emails or github is not None)
    )
    path, described = view.path_of(Kind.MEMBER, member.handle, ""), _detail(view, member.handle).description
    name, description = clashes.merged(
        path, name=Edit(name, was_name, member.name), description=Edit(description, was, described)
    )
    fields: dict[str, Value] = {}
    if name is not None:
        fields["name"] = inputs.title(name, "name")
    if role is not None and (given := parse_choice(Role, role, "role")) is not member.role:
        require(tx.actor, Permission.OWNER, "change roles")
        if member.is_agent or given is Role.AGENT:
            raise Refused("an agent cannot become a person, nor a person an agent", hint="add a new member")
        check_owner_remains(view, member)
        fields["role"] = given
    if github is not None:
        fields["github"] = checked_github(view, member.handle, github)
    if skills is not None or add_skills or remove_skills:
        require(tx.actor, Permission.ADMIN, "change skills")
        kept = member.skills if skills is None else inputs.skills(skills)
        revised = inputs.revised_words(kept, inputs.skills(add_skills), inputs.skills(remove_skills), "skill")
        fields["skills"] = revised
        is_given = described == role_descriptions.from_skills(member.skills) and description in (None, described)
        if member.is_agent and is_given:  # A role that came from its skills follows them.
            description = role_descriptions.from_skills(revised)
    if add_emails or remove_emails:
        unwanted = {email.strip().lower() for email in remove_emails}
        emails = dict.fromkeys((*member.emails, *checked_emails(view, member.handle, add_emails)))
        fields["emails"] = [email for email in emails if email.lower() not in unwanted]
        fields |= {"email": None} if tx.document(path).get("email") else {}
    tx.edit(path, fields, description)
    tx.say(member.handle, f"edit {', '.join(fields) or 'description'}")
    tx.settle()
    return _detail(view, member.handle)


@action(Permission.PERSON, "DELETE /members/{handle}", PROPOSE)
def remove_member(tx: Transaction, handle: str) -> Done:
    """Remove a member, or leave. Their keys stop working and their open work is routed again; history stays theirs."""
    member = named(tx, handle)
    require_over(tx.actor, member, "remove other members", identity=True)
    check_owner_remains(tx.view, member)
    tx.say(member.handle, "remove from the team")
    tx.bury(tx.view.path_of(Kind.MEMBER, member.handle, ""))
    return Done(f"Removed {member.handle}")


def checked_handle(typed: str) -> str:
    handle = as_handle(typed)
    if not re.fullmatch(HANDLE, handle):
        raise Invalid(f"“{typed}” is not a handle", hint="use up to 39 letters, digits, - and _")
    if handle in RESERVED_HANDLES:
        raise Invalid(f"the handle “{handle}” is reserved", hint="choose another")
    return handle


def named(session: Session, handle: str) -> Member:
    return session.actor if handle == "me" else session.view.member(handle)


def checked_emails(view: Snapshot, handle: str, typed: Sequence[str]) -> list[str]:
    emails = list(dict.fromkeys(inputs.references(typed)))
    for email in emails:
        if not re.fullmatch(r"[^@\s<>]{1,64}@[^@\s<>]{1,255}", email):
            raise Invalid(f"“{email}” is not an email address")
        holder = member_with_email((SYSTEM, *view.members.values()), email)
        if holder and holder.handle != handle:
            raise Refused(f"{email} belongs to {holder.handle}")
        if is_own_address(email) and not holder:
            raise Refused(f"{email} is kept for the member with that handle", hint="give an address of your own")
    return emails


def checked_github(view: Snapshot, handle: str, typed: str | None) -> str | None:
    login = (optional_word(typed) or "").removeprefix("@")
    if login and not re.fullmatch(r"[\w-]{1,39}(\[bot\])?", login, re.ASCII):
        raise Invalid(f"“{typed}” is not a GitHub login")
    for other in view.members.values():
        logins = ((other.github or "").lower(), *map(github_login, other.emails))
        if login and other.handle != handle and login.lower() in logins:
            raise Refused(f"the GitHub login {login} belongs to {other.handle}")
    return login or None


def _shape(view: Snapshot, m: Member) -> MemberShape:
    load = view.load(m.handle)
    return MemberShape(
        m.handle, m.name, m.role, m.is_agent, m.skills, m.emails, m.github, load, m.away_until, m.delegate
    )


def _detail(view: Snapshot, handle: str) -> MemberDetail:
    member = view.member(handle)
    return MemberDetail(**vars(_shape(view, member)), id=member.id, description=role_descriptions.of_member(member))
