"""The list of hosted forges, and which of them has a repository. A repository that none of them has is local."""

import re
import sqlite3
from collections.abc import Sequence

from mustered.code.forges.forge import Forge, ForgeService
from mustered.code.forges.github import service as github
from mustered.model.code import Repository
from mustered.model.errors import Refused

SERVICES: Sequence[ForgeService] = (github,)


def connected(db: sqlite3.Connection) -> list[ForgeService]:
    return [service for service in SERVICES if service.is_connected(db)]


def hosting(db: sqlite3.Connection, repository: Repository) -> Forge | None:
    return next(filter(None, (service.forge_of(db, repository) for service in SERVICES)), None)


def service_at(db: sqlite3.Connection, url: str) -> ForgeService | None:
    return next((service for service in SERVICES if service.name_at(db, url)), None)


def find(db: sqlite3.Connection, typed: str) -> Repository | None:
    """The hosted repository that a git URL or an `owner/name` means. It still lacks its branches."""
    is_name = re.fullmatch(r"\w[\w-]*/[\w.-]+", typed)
    for service in connected(db):
        if name := typed if is_name else service.name_at(db, typed):
            return service.find(db, name)
    if is_name:
        names = " or ".join(service.NAME for service in SERVICES)
        raise Refused(f"{typed} reads as a repository on {names}, which is not connected", "connect it, or give a URL")
    return None
