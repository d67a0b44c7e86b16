"""Keeping known secrets out of transcripts, logs and commits."""

import json
import os
import re
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

from mustered.model.errors import Refused
from mustered.store import vault

MASK = "[secret]"
_SHORTEST = 8
_SECRET_NAME = re.compile(r"(?:^|_)(?:API_?KEY|KEY|TOKEN|SECRET|PASSWORD|PASSWD)$", re.IGNORECASE)
_OWN_CREDENTIAL = r"(?:tsk|link|inv|web|wrk)_[A-Za-z0-9_-]{43}(?![A-Za-z0-9_-])"
_MINTED = r"(?:ghs_|ya29\.)[\w.-]{26,}[\w-]"
"""GitHub's installation tokens and Google's access tokens, which may be made after a run's mask was."""
_WORD = r"(?:[A-Z]?[a-z]+|[A-Z]+)"
# A default or a placeholder, such as `postgres`. Anything longer may be a passphrase.
_PLAIN_WORDS = re.compile(rf"(?=.{{,15}}$){_WORD}(?:[-_ ]{_WORD})*")


class Mask:
    """Knows the state's secrets, this process's secret-looking variables, and the form of Mustered's own keys."""

    def __init__(self, db: sqlite3.Connection | None, also: Iterable[str] = ()) -> None:
        self._causes: dict[str, str] = {}
        for kind, sealed in db.execute("SELECT kind, secret FROM records WHERE secret NOT NULL") if db else ():
            with suppress(vault.Undecryptable):
                secret = vault.unseal(sealed)
                # A header's value may be `Bearer TOKEN`.
                forms = _forms([secret, secret.rpartition(" ")[2]])
                self._causes |= dict.fromkeys(forms, f"the stored secret of a {kind}")
        variables = [v for name, v in os.environ.items() if _SECRET_NAME.search(name) and not v.startswith("/")]
        self._stored = _pattern(self._causes)
        self._known = set(self._causes)
        self.learn([*variables, *also])

    def learn(self, secrets: Iterable[str]) -> None:
        self._known |= _forms(secrets)
        self._all = _pattern(self._known, _MINTED)

    def __call__(self, text: str) -> str:
        """For what an agent or a program wrote. Shorten a text only after this, or part of a secret stays."""
        return self._all.sub(MASK, text)

    def stored(self, text: str) -> str:
        """For the board's text on its way to an agent, where the environment's values do not apply."""
        return self._stored.sub(MASK, text)

    def within(self, value: Any) -> Any:
        if isinstance(value, list | tuple):
            return [self.within(element) for element in value]
        if isinstance(value, dict):
            return {key: self.within(element) for key, element in value.items()}
        return self(value) if isinstance(value, str) else value

    def refuse(self, name: str, value: Any, *, by_agent: bool) -> None:
        """For what must not be rewritten: a person's text, and a file."""
        for text in _texts(value):
            if found := (self._all if by_agent else self._stored).search(text):
                is_own = re.fullmatch(_OWN_CREDENTIAL, found[0])
                other = "one of Mustered's own keys" if is_own else "a secret from the server's environment"
                raise Refused(
                    f"{name} holds {self._causes.get(found[0], other)}, so nothing was saved",
                    hint="take it out: everyone who can read the repository could read it, for good",
                )


def _forms(secrets: Iterable[str]) -> set[str]:
    """Output is read a line at a time, and tool calls are recorded as JSON."""
    parts = {part.strip() for secret in secrets for part in (secret, *secret.splitlines())}
    kept = {part for part in parts if len(part) >= _SHORTEST and not _PLAIN_WORDS.fullmatch(part)}
    return kept | {json.dumps(part, ensure_ascii=False)[1:-1] for part in kept}


def _pattern(secrets: Iterable[str], *forms: str) -> re.Pattern[str]:
    return re.compile("|".join([*map(re.escape, sorted(secrets, key=len, reverse=True)), _OWN_CREDENTIAL, *forms]))


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, list | tuple | dict):
        for element in value.items() if isinstance(value, dict) else value:
            yield from _texts(element)
