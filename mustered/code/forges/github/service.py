"""GitHub as a `ForgeService`."""

import sqlite3

from mustered.code.forges.forge import Forge
from mustered.code.forges.github import connections
from mustered.model.code import Repository
from mustered.store.session import Session

NAME, SLUG = "GitHub", "github"


def is_connected(db: sqlite3.Connection) -> bool:
    return connections.working(db) is not None


def check_if_due(session: Session) -> bool:
    from mustered.code.forges.github import credential_checks

    if is_due := credential_checks.is_due(session):
        credential_checks.verify(session)
    return is_due


def name_at(db: sqlite3.Connection, url: str) -> str | None:
    connection = connections.working(db)
    return connection.host.repository(url) if connection else None


def find(db: sqlite3.Connection, name: str) -> Repository:
    from mustered.code.forges.github.repository import GitHubRepository

    found = GitHubRepository.open(db, name)
    return Repository(found.clone_url, "", "", github=found.full_name)


def forge_of(db: sqlite3.Connection, repository: Repository) -> Forge | None:
    if not repository.github:
        return None
    from mustered.code.forges.github.repository import GitHubRepository

    return GitHubRepository(db, repository.github)
