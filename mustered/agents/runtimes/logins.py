"""Lending a CLI's login to a confined run. It gets copies, so nothing that it plants reaches the user's own CLI."""

import json
import os
import re
import tempfile
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from mustered.agents.runtimes.vendors import Vendor

_RENEWED = re.compile(r"token|refresh|access|expir", re.IGNORECASE)
_LOGIN_BYTES = 1024 * 1024


class Loan:
    def __init__(self, vendor: Vendor, folder: Path) -> None:
        self.vendor = vendor
        self.folder = folder
        folder.mkdir()
        self._lent = {name: self._lend(name) for name in vendor.files}

    @property
    def urls(self) -> list[str]:
        """Where its settings put its provider."""
        return [value for key, value in _texts(self._lent) if key.lower().endswith("base_url")]

    def reconcile(self) -> None:
        """Renewing a token revokes the old one, so a renewal on either side has to reach the other."""
        name, source = self.vendor.login, self.vendor.source(self.vendor.login)
        with suppress(OSError, ValueError, RecursionError):
            users, lent = _read(source.resolve()), self._lent[name]
            if self._chosen(name, users) != lent:
                self._lent[name] = self._lend(name)
            elif (renewed := _renewed(users, _read(self.folder / name))) != users:
                _write(source.resolve(), renewed)
                self._lent[name] = self._chosen(name, renewed)

    def _lend(self, name: str) -> dict[str, Any]:
        try:
            chosen = self._chosen(name, _read(self.vendor.source(name).resolve(), limit=-1))
        except (OSError, ValueError):
            return {}  # The CLI itself says best that it is not logged in.
        _write(self.folder / name, chosen)
        return chosen

    def _chosen(self, name: str, values: dict[str, Any]) -> dict[str, Any]:
        keys = self.vendor.files[name]
        return {key: value for key, value in values.items() if keys is None or key in keys}


def _renewed(old: Any, new: Any, key: str = "") -> Any:
    """`old` with the tokens and dates of `new`. No key is added, and no other value changes."""
    if isinstance(old, dict) and isinstance(new, dict):
        return {name: _renewed(value, new.get(name), name) for name, value in old.items()}
    return new if new and type(new) is type(old) and isinstance(new, str | int) and _RENEWED.search(key) else old


def _texts(value: Any, key: str = "") -> Iterator[tuple[str, str]]:
    if isinstance(value, dict):
        for name, inner in value.items():
            yield from _texts(inner, name)
    elif isinstance(value, str):
        yield key, value


def _read(file: Path, limit: int = _LOGIN_BYTES) -> dict[str, Any]:
    """The run may have put a link or a pipe in its copy's place."""
    with open(file, "rb", opener=lambda path, flags: os.open(path, flags | os.O_NOFOLLOW | os.O_NONBLOCK)) as stream:
        text = (stream.read(limit) or b"").decode("utf-8-sig")
    values = tomllib.loads(text) if file.suffix == ".toml" else json.loads(text)
    return values if isinstance(values, dict) else {}


def _write(file: Path, values: dict[str, Any]) -> None:
    with tempfile.NamedTemporaryFile("w", encoding="utf-8", dir=file.parent, delete=False) as draft:
        draft.write("\n".join(_toml_pairs(values)) if file.suffix == ".toml" else json.dumps(values))
    Path(draft.name).replace(file)


def _toml_pairs(values: dict[str, Any]) -> list[str]:
    return [f"{_toml(key)} = {_toml(value)}" for key, value in values.items()]


def _toml(value: Any) -> str:
    if isinstance(value, dict):
        return f"{{{', '.join(_toml_pairs(value))}}}"
    if isinstance(value, list):
        return f"[{', '.join(map(_toml, value))}]"
    return json.dumps(value, ensure_ascii=False, default=str)
