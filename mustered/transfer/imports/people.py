"""Which member each person at the source is. New ones have no skills, so nothing is routed to them."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import count

from mustered.files import layouts, paths
from mustered.files.document import Document
from mustered.files.paths import Kind
from mustered.model import input_limits
from mustered.model.errors import Invalid, Refused
from mustered.model.members import RESERVED_HANDLES, SYSTEM, Member, Role, member_with_email
from mustered.model.names import as_handle, new_id, one_line, slugify
from mustered.rules.change_descriptions import shorten
from mustered.store.index.snapshot import Snapshot
from mustered.store.transaction import Transaction
from mustered.tracker.team import members
from mustered.transfer.imports.earlier_imports import Ledger
from mustered.transfer.imports.source_records import Note, Person

_HANDLE_CHARS = 34


def free_addresses(
    view: Snapshot, handle: str, emails: Sequence[str], github: str | None
) -> tuple[list[str], str | None]:
    """An email address or GitHub login that is malformed, or another member's, stays at the source."""
    free, login = [], None
    for email in emails:
        with suppress(Invalid, Refused):
            free += members.checked_emails(view, handle, [email])
    with suppress(Invalid, Refused):
        login = members.checked_github(view, handle, github)
    return free, login


class People:
    def __init__(self, tx: Transaction, ledger: Ledger) -> None:
        self.added: dict[str, Member] = {}
        self.notes: list[Note] = []
        self._tx, self._ledger = tx, ledger
        self._team = dict(tx.view.members)
        self._handles: dict[Person, str] = {}

    def handle(self, person: Person | None) -> str | None:
        if person and person not in self._handles:
            self._handles[person] = person.handle or self._decide(person)
        return self._handles[person] if person else None

    def assignee(self, person: Person | None) -> str | None:
        """Someone who was removed from the team stays an author, and gets no work."""
        handle = self.handle(person)
        return handle if handle in self._team or handle in self.added else None

    def files(self) -> dict[str, bytes | None]:
        found: dict[str, bytes | None] = {}
        for new in self.added.values():
            fields = {key: getattr(new, key) for key in ("id", "name", "role", "emails", "github", "skills")}
            found |= dict.fromkeys(file.path for file in self._tx.view.files(Kind.DEPARTED, new.handle))
            found[paths.member(new.handle)] = Document.new(layouts.MEMBER, fields).to_bytes()
        return found

    def _decide(self, person: Person) -> str:
        names = [as_handle(name) for name in (person.email, person.github, person.login, person.name) if name.strip()]
        key = names[0] if names else "someone"
        if chosen := next(filter(None, map(self._ledger.chosen.get, names)), None):
            return chosen
        if member := self._by_address(person):
            if member.role is Role.OWNER and not person.stranger:
                self._ledger.people[key] = member.handle  # So that an admin's later import agrees.
            return member.handle
        if person.stranger:
            return f"{slugify(person.github or person.login or person.name, 'someone')}@{self._ledger.kind}"
        if key not in self._ledger.people:
            self._ledger.people[key] = (self._by_name(person) or self._add(person)).handle
        return self._ledger.people[key]

    def _by_address(self, person: Person) -> Member | None:
        """Anyone can write a file, so only an owner's import speaks for an owner."""
        people = [member for member in (*self._team.values(), *self.added.values()) if not member.is_agent]
        if self._tx.actor.role is not Role.OWNER:
            people = [member for member in people if member.role is not Role.OWNER]
        logins = (m for m in people if person.github and (m.github or "").lower() == person.github.lower())
        return next(logins, None) or (member_with_email(people, person.email) if person.email else None)

    def _by_name(self, person: Person) -> Member | None:
        """A name proves little, so it matches no agent, no owner but the importer, and nobody with another address."""
        names = {as_handle(name) for name in (person.login, person.name) if name}
        found = [
            member
            for member in (*self._team.values(), *self.added.values())
            if names & {member.handle, member.name.lower()}
            and not (person.email and member.emails)
            and not person.github
            and (member.role in (Role.MEMBER, Role.ADMIN) or member == self._tx.actor)
        ]
        if len(found) != 1:
            return None
        if (member := found[0]).handle not in names and member.handle in self._team and member != self._tx.actor:
            # Members choose their own names, so whoever imports gets to see it.
            self.notes.append(Note(member.name, f"is taken for {member.handle} by name alone; --person says otherwise"))
        return member

    def _add(self, person: Person) -> Member:
        word = person.login or person.github or person.name or person.email
        name = shorten(one_line(person.name or word), input_limits.TITLE_CHARS) or "someone"
        stem = slugify(word.lstrip("@").partition("@")[0], "someone")[:_HANDLE_CHARS]
        handle = next(h for n in count(1) if self._is_free(h := stem if n == 1 else f"{stem}-{n}", name))
        emails, github = free_addresses(self._tx.view, handle, [person.email], person.github)
        self.added[handle] = Member(handle, new_id(members.MEMBER_ID_CHARS), name, Role.MEMBER, tuple(emails), github)
        return self.added[handle]

    def _is_free(self, handle: str, name: str) -> bool:
        """A former member's handle goes only to a person of the same name, as after an import that was undone."""
        view = self._tx.view
        if handle in (*RESERVED_HANDLES, SYSTEM.handle) or handle in self.added or view.files(Kind.MEMBER, handle):
            return False
        with suppress(Invalid):
            former = [self._tx.document(file.path) for file in view.files(Kind.DEPARTED, handle)]
            return all(doc.text("name") == name and doc.text("role") == Role.MEMBER for doc in former)
        return False
