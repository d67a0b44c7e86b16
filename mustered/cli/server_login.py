"""The server and key that commands go through, from the environment or from `mustered login`."""

import json
import os
from dataclasses import asdict
from pathlib import Path

import click

from mustered.model.errors import Unauthenticated
from mustered.model.frozen import frozen


@frozen
class Login:
    url: str
    token: str


def from_environment() -> Login | None:
    url, token = os.environ.get("MUSTERED_URL"), os.environ.get("MUSTERED_TOKEN")
    if url and not token:
        raise Unauthenticated("MUSTERED_URL is set without MUSTERED_TOKEN", hint="set both, or neither")
    return Login(url.rstrip("/"), token.strip()) if url and token else None


def stored() -> Login | None:
    """A token in the environment is someone else's, so it is never passed over for the stored one."""
    if os.environ.get("MUSTERED_TOKEN") or not _file().exists():
        return None
    try:
        return Login(**json.loads(_file().read_bytes()))
    except (ValueError, TypeError):
        raise Unauthenticated(f"{_file()} is damaged", hint="run `mustered login URL` or `mustered logout`") from None


def store(login: Login) -> None:
    _file().parent.mkdir(parents=True, exist_ok=True)
    forget()
    _file().touch(mode=0o600)
    _file().write_text(json.dumps(asdict(login)))


def forget() -> None:
    _file().unlink(missing_ok=True)


def _file() -> Path:
    return Path(click.get_app_dir("mustered")) / "login.json"
