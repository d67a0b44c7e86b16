"""People and agents."""

import re
from collections.abc import Iterable
from enum import StrEnum

from mustered.model.frozen import frozen
from mustered.model.names import NOBODY

_OWN_DOMAIN = "members.mustered.invalid"
_GITHUB_ADDRESS = re.compile(r"(?:\d+\+)?([^@]+)@users\.noreply\.github\.com")


class Role(StrEnum):
    OWNER = "owner"
    ADMIN = "admin"
    MEMBER = "member"
    AGENT = "agent"


@frozen
class Member:
    handle: str
    id: str
    name: str
    role: Role
    emails: tuple[str, ...] = ()
    github: str | None = None
    skills: tuple[str, ...] = ()
    description: str = ""
    away_until: str | None = None
    delegate: str | None = None

    @property
    def is_agent(self) -> bool:
        return self.role is Role.AGENT

    @property
    def is_away(self) -> bool:
        return self.away_until is not None and not self.is_agent

    @property
    def commit_email(self) -> str:
        return self.emails[0] if self.emails else f"{self.handle}@{_OWN_DOMAIN}"


SYSTEM = Member("mustered", "", "Mustered", Role.OWNER, emails=("daemon@mustered.invalid",))
"""The author of adoptions and repairs. It has no member file, and nobody can sign in as it."""

RESERVED_HANDLES = frozenset({SYSTEM.handle, *NOBODY, "me", "anyone", "agents", "people", "readme"})

_UNTRUSTED = " (untrusted)"


def stranger(login: str) -> str:
    """How someone outside the team is named as an author. No handle has this form, and every door shows it."""
    return login.lower() + _UNTRUSTED


def is_stranger(author: str | None) -> bool:
    return author is not None and author.endswith(_UNTRUSTED)


def member_with_email(members: Iterable[Member], email: str) -> Member | None:
    """Whose commit address this is. Edits made on GitHub's site carry the login in a no-reply address."""
    email, members = email.strip().lower(), list(members)
    handle = email.rpartition("@")[0]
    if is_own_address(email) and (named := next((m for m in members if m.handle.lower() == handle), None)):
        return named
    # People choose their own login, so it gives way to an address that someone has written out.
    listed = (member for member in members if email in map(str.lower, member.emails))
    login = github_login(email)
    return next(listed, None) or next((m for m in members if login and (m.github or "").lower() == login), None)


def is_own_address(email: str) -> bool:
    """Mustered commits under such an address for a member who has none."""
    return email.lower().endswith(f"@{_OWN_DOMAIN}")


def github_login(email: str) -> str | None:
    return found[1] if (found := _GITHUB_ADDRESS.fullmatch(email.lower())) else None
