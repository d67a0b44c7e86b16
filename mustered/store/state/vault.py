"""Encrypting the state's secrets, with a key that lives outside the repository."""

import base64
import hashlib
import os
import secrets
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from mustered.model.errors import MusteredError
from mustered.store.disk.locks import sync

if TYPE_CHECKING:
    from cryptography.fernet import Fernet


class Undecryptable(MusteredError):
    code = "undecryptable"


def master_key() -> str:
    """From MUSTERED_SECRET_KEY, or else from the user's config folder, where it is made on first use."""
    if given := os.environ.get("MUSTERED_SECRET_KEY"):
        return derive(given.encode())
    file = key_file()
    if not file.exists():
        file.parent.mkdir(parents=True, exist_ok=True)
        draft = file.with_suffix(f".{secrets.token_hex(4)}")
        draft.touch(mode=0o600)
        draft.write_text(secrets.token_hex(32))
        sync(draft)
        # Of two processes that make a key at once, the first stands.
        with suppress(FileExistsError):
            os.link(draft, file)
        draft.unlink()
        sync(file.parent, file.parent.parent)
    return derive(file.read_bytes().strip())


def derive(material: bytes) -> str:
    return hashlib.sha256(material).hexdigest()


def key_file() -> Path:
    from platformdirs import user_config_path

    return user_config_path("mustered") / "secret.key"


def seal(secret: str) -> bytes:
    return seal_bytes(secret.encode())


def seal_bytes(data: bytes, key: str | None = None) -> bytes:
    return _cipher(key).encrypt(data)


def opens(sealed: bytes, key: str | None = None) -> bool:
    with suppress(Undecryptable):
        unseal(sealed, key)
        return True
    return False


def unseal(sealed: bytes, key: str | None = None) -> str:
    return unseal_bytes(sealed, key).decode()


def unseal_bytes(sealed: bytes, key: str | None = None) -> bytes:
    from cryptography.fernet import InvalidToken

    try:
        return _cipher(key).decrypt(sealed)
    except InvalidToken:
        raise Undecryptable(
            "a stored secret cannot be decrypted: the encryption key has changed",
            hint=f"restore MUSTERED_SECRET_KEY or {key_file()}, or enter the secret again",
        ) from None


def _cipher(key: str | None = None) -> "Fernet":
    from cryptography.fernet import Fernet  # Only a workspace with secrets pays for this import.

    return Fernet(base64.urlsafe_b64encode(bytes.fromhex(key or master_key())))
