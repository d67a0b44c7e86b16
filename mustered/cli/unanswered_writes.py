"""The idempotency keys of writes that a server never answered, for when the same command is typed again."""

import hashlib
import secrets
import time
from contextlib import suppress
from pathlib import Path
from urllib.request import Request

import click

from mustered.cli.server_login import Login

_KEPT_SECONDS = 24 * 3600


def name_of(login: Login, request: Request) -> str:
    return hashlib.sha256(repr((login, request.method, request.full_url, request.data)).encode()).hexdigest()


def new_key() -> str:
    return secrets.token_hex(16)


def keep(name: str, key: str) -> None:
    with suppress(OSError):
        _folder().mkdir(mode=0o700, parents=True, exist_ok=True)
        for file in _folder().iterdir():
            if file.stat().st_mtime < time.time() - _KEPT_SECONDS:
                file.unlink()
        (_folder() / name).write_text(key)


def take(name: str) -> str | None:
    """Of two commands at once, only the one that removes the file gets it."""
    with suppress(OSError):
        key = (_folder() / name).read_text()
        (_folder() / name).unlink()
        return key
    return None


def _folder() -> Path:
    return Path(click.get_app_dir("mustered")) / "unanswered"
