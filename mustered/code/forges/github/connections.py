"""What the state holds of an organization's way into GitHub. Nothing here uses the network.

An organization has an App or a personal token of its own, or else borrows the App of its server's first organization.
A borrowed App's secrets stay in the lender's state."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from enum import StrEnum
from pathlib import Path

from mustered.code.forges.github.host import Host
from mustered.model.errors import NotFound
from mustered.model.frozen import frozen
from mustered.model.names import new_id
from mustered.store.disk import sqlite
from mustered.store.state import records
from mustered.store.state.records import Table

FIRST_STATE = "first_state"
"""The key under which the server notes, in each other organization's state, where its first organization's is."""
_REVISION = "github_revision"


class Secret(StrEnum):
    CREDENTIAL = "credential"
    """The App's private key, or the personal token."""
    CLIENT = "client"
    WEBHOOK = "webhook"


@frozen
class App:
    id: int
    name: str
    url: str
    client_id: str | None


@frozen
class Connection:
    host: Host
    app: App | None = None
    login: str | None = None
    """Whose personal token it is."""
    lender: str | None = None
    """The state file that holds a borrowed App."""


@frozen
class Installation:
    id: int
    app_url: str
    account: str
    url: str
    workflows: bool
    repositories: dict[str, int] | None = None
    """With a borrowed App, those that a person proved to administer: GitHub's ids, by lowercase `owner/name`."""
    proved_by: str | None = None
    """That person's login."""


_CONNECTION = Table("github", Connection)
_SECRETS = Table("GitHub connection", str)
INSTALLATIONS = Table("github-installation", Installation)
BORROWERS = Table("borrower", str)
"""The other organizations' addresses, by their state files. It outlasts a disconnection, as their links do."""


def load(db: sqlite3.Connection) -> Connection | None:
    if (own := _CONNECTION.get(db, "")) or not (path := sqlite.get_meta(db, FIRST_STATE)):
        return own
    with other_state(path) as first:
        offered = _CONNECTION.get(first, "") if first and has_secret(first, Secret.CLIENT) else None
    return replace(offered, lender=path) if offered else None


def working(db: sqlite3.Connection) -> Connection | None:
    """An App counts once it is installed somewhere."""
    found = load(db)
    return found if found and (found.app is None or installations(db, found)) else None


def require(db: sqlite3.Connection) -> Connection:
    if found := load(db):
        return found
    raise NotFound("GitHub is not connected", hint="an operator can connect it under Settings, GitHub")


def require_app(db: sqlite3.Connection) -> tuple[Connection, App]:
    found = load(db)
    if found and found.app:
        return found, found.app
    raise NotFound("there is no GitHub App yet", hint="an operator can create one under Settings, GitHub")


def installations(db: sqlite3.Connection, connection: Connection) -> list[Installation]:
    return [each for each in INSTALLATIONS.all(db).values() if connection.app and each.app_url == connection.app.url]


def save(db: sqlite3.Connection, connection: Connection, secrets: dict[Secret, str | None]) -> None:
    """A new key for the same App keeps its installations and other secrets. The same host keeps the issue syncs."""
    with sqlite.atomic(db):
        before = load(db)
        if not (before and before.host == connection.host):
            remove(db)
        elif before.lender or not is_same(before, connection):
            records.delete_kinds(db, lambda kind: _is_ours(kind) and not kind.startswith("github-issues"))
        _CONNECTION.put(db, "", connection)
        for name, value in secrets.items():
            if value:
                set_secret(db, name, value)
        access_changed(db)


def is_same(old: Connection, new: Connection) -> bool:
    return old.host == new.host and (old.app and old.app.id) == (new.app and new.app.id)


def remove(db: sqlite3.Connection) -> None:
    records.delete_kinds(db, _is_ours)


def _is_ours(kind: str) -> bool:
    """Whether a table of records belongs to the connection."""
    return kind.lower().startswith("github")


def access_changed(db: sqlite3.Connection) -> None:
    """Outdates the tokens and findings that came from the access as it was."""
    sqlite.set_meta(db, _REVISION, new_id())


def revision(db: sqlite3.Connection) -> str:
    return sqlite.get_meta(db, _REVISION) or ""


def secret(db: sqlite3.Connection, connection: Connection, name: Secret) -> str:
    if connection.lender is None:
        return _SECRETS.secret(db, name) or ""
    with other_state(connection.lender) as lender:
        return (_SECRETS.secret(lender, name) if lender else None) or ""


def has_secret(db: sqlite3.Connection, name: Secret) -> bool:
    return _SECRETS.get(db, name) is not None


def set_secret(db: sqlite3.Connection, name: Secret, value: str) -> None:
    _SECRETS.put(db, name, "", value)


@contextmanager
def other_state(path: str) -> Iterator[sqlite3.Connection | None]:
    """Another organization's, or None if that has gone."""
    if not Path(path).exists():
        yield None
        return
    with closing(sqlite.connect(Path(path))) as db:
        yield db
