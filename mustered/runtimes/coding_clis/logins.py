"""Lending a CLI's login to a confined run. It gets copies, so nothing that it plants reaches the user's own CLI.

Using a refresh token revokes it, and nobody can tell from a new one whose it is. So a run gets none, and gives none
back: only a renewal does, which reads nothing that an agent or a commit wrote."""

import base64
import json
import os
import re
import tempfile
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from mustered.runtimes.coding_clis.vendors import PROVIDER_SETTINGS, Vendor
from mustered.store.disk import temporary_folders

_RENEWED = re.compile(r"token|refresh|access|expir", re.IGNORECASE)
_REFRESH = frozenset(("refreshToken", "refresh_token", "refresh"))
_EXPIRY = frozenset(("expiresAt", "expires"))
_EXPIRED_JWT = "e30.eyJleHAiOjF9.e30"  # {"exp":1}


class Loan:
    def __init__(self, vendor: Vendor, folder: Path, *, to_renew: bool = False) -> None:
        self.vendor = vendor
        self.folder = folder
        self._to_renew = to_renew
        folder.mkdir(exist_ok=True)
        self._lent = {name: self._lend(name) for name in vendor.files}

    @property
    def urls(self) -> list[str]:
        """Where its settings put its provider."""
        return [value for key, value in texts(self._lent) if key.lower().endswith("base_url")]

    def reconcile(self) -> None:
        """A renewal elsewhere revokes the copy's tokens, and one here revokes the user's."""
        name, source = self.vendor.login, self.vendor.source(self.vendor.login).resolve()
        with suppress(OSError, ValueError):
            users, lent = _read(source), self._lent[name]
            if _chosen(self.vendor, name, users) != lent:
                self._lent[name] = self._lend(name)
            elif self._to_renew and (renewed := _renewed(users, self._copy(lent), _read(self.folder / name))) != users:
                with temporary_folders.folder(source.parent) as aside:
                    _write(source, renewed, aside)
                self._lent[name] = _chosen(self.vendor, name, renewed)

    def _lend(self, name: str) -> dict[str, Any]:
        if values := lendable(self.vendor, name):
            _write(self.folder / name, self._copy(values) if name == self.vendor.login else values)
        return values

    def _copy(self, login: dict[str, Any]) -> dict[str, Any]:
        change = _expired if self._to_renew else _unrenewable
        return {name: change(value) if _expiry(value) else value for name, value in login.items()}


def lendable(vendor: Vendor, name: str) -> dict[str, Any]:
    """From one of the user's files."""
    try:
        return _chosen(vendor, name, _read(vendor.source(name).resolve()))
    except (OSError, ValueError):
        return {}  # The CLI itself says best that it is not logged in.


def expiring(vendor: Vendor, before: float) -> frozenset[tuple[str, float]]:
    """Each part of the user's login that will not last until then, with its end."""
    ends = {name: _expiry(value) for name, value in lendable(vendor, vendor.login).items()}
    return frozenset((name, end) for name, end in ends.items() if 0 < end < before)


def _chosen(vendor: Vendor, name: str, values: dict[str, Any]) -> dict[str, Any]:
    keys = vendor.files[name]
    chosen = {key: value for key, value in values.items() if keys is None or key in keys}
    if isinstance(variables := chosen.get("env"), dict):
        chosen["env"] = {key: value for key, value in variables.items() if key.startswith(PROVIDER_SETTINGS)}
    return chosen


def _expiry(grant: Any) -> float:
    """When the access token that stands beside a refresh token ends. 0 for anything else."""
    if isinstance(grant, dict) and any(map(grant.get, _REFRESH)):
        with suppress(LookupError, ValueError, TypeError, AttributeError):
            for key in _EXPIRY & grant.keys():
                return float(grant[key]) / 1000
            return float(json.loads(base64.urlsafe_b64decode(grant["access_token"].split(".")[1] + "=="))["exp"])
    return 0


def _expired(grant: dict[str, Any]) -> dict[str, Any]:
    dates = _EXPIRY & grant.keys()
    return grant | dict.fromkeys(dates, 1) if dates else grant | {"access_token": _EXPIRED_JWT}


def _unrenewable(grant: dict[str, Any]) -> dict[str, Any]:
    return grant | dict.fromkeys(_REFRESH & grant.keys(), "")


def _renewed(old: Any, lent: Any, new: Any, key: str = "") -> Any:
    """`old` with the tokens and dates that have changed from `lent` to `new`. No key is added."""
    if isinstance(old, dict) and isinstance(lent, dict) and isinstance(new, dict):
        return {name: _renewed(value, lent.get(name), new.get(name), name) for name, value in old.items()}
    is_token = type(new) is type(old) and isinstance(new, str | int) and _RENEWED.search(key)
    return new if new and new != lent and is_token else old


def texts(value: Any, key: str = "") -> Iterator[tuple[str, str]]:
    if isinstance(value, dict):
        for name, inner in value.items():
            yield from texts(inner, name)
    elif isinstance(value, str):
        yield key, value


def _read(file: Path) -> dict[str, Any]:
    """The CLI may have put a link or a pipe in its copy's place."""
    with open(file, "rb", opener=lambda path, flags: os.open(path, flags | os.O_NOFOLLOW | os.O_NONBLOCK)) as stream:
        text = (stream.read() or b"").decode("utf-8-sig")
    values = tomllib.loads(text) if file.suffix == ".toml" else json.loads(text)
    return values if isinstance(values, dict) else {}


def _write(file: Path, values: dict[str, Any], aside: Path | None = None) -> None:
    with tempfile.NamedTemporaryFile("w", encoding="utf-8", dir=aside or file.parent, delete=False) as draft:
        draft.write("\n".join(_toml_pairs(values)) if file.suffix == ".toml" else json.dumps(values))
    Path(draft.name).replace(file)


def _toml_pairs(values: dict[str, Any]) -> list[str]:
    return [f"{toml(key)} = {toml(value)}" for key, value in values.items()]


def toml(value: Any) -> str:
    if isinstance(value, dict):
        return f"{{{', '.join(_toml_pairs(value))}}}"
    if isinstance(value, list):
        return f"[{', '.join(map(toml, value))}]"
    return json.dumps(value, ensure_ascii=False, default=str)
