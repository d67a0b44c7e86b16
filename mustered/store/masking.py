"""Keeping known secrets out of transcripts, logs and commits."""

import os
import re
import sqlite3
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from mustered.store import vault

MASK = "[secret]"
_SHORTEST = 8
_SECRET_NAME = re.compile(r"(?:^|_)(?:API_?KEY|KEY|TOKEN|SECRET|PASSWORD|PASSWD)$", re.IGNORECASE)
_OWN_CREDENTIAL = r"(?:tsk|link|inv|web)_[A-Za-z0-9_-]{43}(?![A-Za-z0-9_-])"


class Mask:
    """Knows the state's secrets, this process's secret-looking variables, and the form of Mustered's own keys."""

    def __init__(self, db: sqlite3.Connection | None, also: Iterable[str] = ()) -> None:
        known = {value for name, value in os.environ.items() if _SECRET_NAME.search(name) and not value.startswith("/")}
        for (sealed,) in db.execute("SELECT secret FROM records WHERE secret NOT NULL") if db else ():
            with suppress(vault.Undecryptable):
                secret = vault.unseal(sealed)
                known |= {secret, secret.rpartition(" ")[2]}  # A header's value may be `Bearer TOKEN`.
        longest_first = sorted((text for text in {*known, *also} if len(text) >= _SHORTEST), key=len, reverse=True)
        self._pattern = re.compile("|".join([*map(re.escape, longest_first), _OWN_CREDENTIAL]))

    def __call__(self, text: str) -> str:
        return self._pattern.sub(MASK, text)

    def within(self, value: Any) -> Any:
        if isinstance(value, list | tuple):
            return [self.within(element) for element in value]
        if isinstance(value, dict):
            return {key: self.within(element) for key, element in value.items()}
        return self(value) if isinstance(value, str) else value
