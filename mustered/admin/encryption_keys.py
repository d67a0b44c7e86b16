"""Secrets that another encryption key sealed: finding them, and sealing them with this machine's key."""

import asyncio
import math
import sqlite3
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from mustered.model.findings import Finding, Level
from mustered.store.disk.sqlite import atomic
from mustered.store.session import Session
from mustered.store.state import oauth_entries, records, vault

OAUTH = Path("oauth/oauth.sqlite3")
"""The MCP SDK's store of connectors' tokens, beside the state."""


@dataclass
class Rekeyed:
    resealed: int = 0
    lost: list[str] = field(default_factory=list)
    """What neither key opens. It is left as it is: a secret that read as empty might let anyone in."""


def rekey(db: sqlite3.Connection, folder: Path, old_key: str | None) -> Rekeyed:
    """`folder` holds the state. Doing it again changes nothing."""
    result = Rekeyed()
    with atomic(db):
        for kind, key, sealed in _unreadable(db):
            if old_key and vault.opens(sealed, old_key):
                records.replace_sealed(db, kind, key, vault.seal(vault.unseal(sealed, old_key)))
                result.resealed += 1
            else:
                result.lost.append(f"{kind} {key}".strip())
    if (folder / OAUTH).exists():
        asyncio.run(_rekey_tokens(folder / OAUTH, old_key, result))
    return result


def findings(session: Session) -> Iterator[Finding]:
    handles = {member.id: member.handle for member in session.view.members.values()}
    names = ((kind, *key.split()) for kind, key, _ in _unreadable(session.state))
    if lost := [" ".join(handles.get(word, word) for word in name) for name in names]:
        yield Finding(
            Level.FAULT,
            "secrets",
            f"the encryption key has changed, so these cannot be read: {', '.join(lost)}",
            "mustered rekey --key-file OLD_KEY; or, if that key is lost, enter each secret again",
        )


def _unreadable(db: sqlite3.Connection) -> list[tuple[str, str, bytes]]:
    return [(kind, key, sealed) for kind, key, sealed in records.sealed_secrets(db) if not vault.opens(sealed)]


async def _rekey_tokens(file: Path, old_key: str | None, result: Rekeyed) -> None:
    from mcp.client.oauth import FileOAuthStore

    new, old = (FileOAuthStore(file.parent, encryption_key=key or vault.master_key()) for key in (None, old_key))
    is_whole = True
    for key, expires in oauth_entries.unexpired(file).items():
        if await new.get(key) is None:
            if value := await old.get(key):
                await new.compare_and_set(key, None, value, None if math.isinf(expires) else int(expires - time.time()))
                result.resealed += 1
            else:
                is_whole = False
    result.lost += [] if is_whole else ["connectors' OAuth tokens"]
