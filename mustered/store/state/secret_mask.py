"""Keeping known secrets out of transcripts, logs and commits, also once an everyday program has encoded them."""

import binascii
import json
import os
import re
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any
from urllib.parse import quote, quote_plus

from propcache.api import cached_property

from mustered.model.errors import Refused
from mustered.store.state import records, vault

MASK = "[secret]"
_SHORTEST = 8
_SECRET_NAME = re.compile(r"(?:^|_)(?:API_?KEY|KEY|TOKEN|SECRET|PASSWORD|PASSWD)$", re.IGNORECASE)
_OWN_CREDENTIAL = r"(?:tsk|link|inv|web|wrk)_[A-Za-z0-9_-]{43}(?![A-Za-z0-9_-])"
_MINTED = r"(?:ghs_|ya29\.)[\w.-]{26,}[\w-]"
"""GitHub's installation tokens and Google's access tokens, which may be made after a run's mask was."""
_WORD = r"(?:[A-Z]?[a-z]+|[A-Z]+)"
# A default or a placeholder, such as `postgres`. Anything longer may be a passphrase.
_PLAIN_WORDS = re.compile(rf"(?=.{{,15}}$){_WORD}(?:[-_ ]{_WORD})*")
_OF_THE_SERVER = "a secret from the server's environment"
_BASE64 = "[A-Za-z0-9+/_-]"
_RUN = re.compile(rf"{_BASE64}{{40,}}+={{0,2}}")
_EDGE = 16
_WRAPPED_LINE = re.compile(rf"^[ \t]*+({_BASE64}{{{_EDGE},}}+)={{0,2}}\r?$", re.MULTILINE)
"""`base64` and `xxd -p` break their output into lines, of which each then holds a piece of a secret."""
_URL_SAFE, _STANDARD = str.maketrans("+/", "-_"), str.maketrans("-_", "+/")
_HTML_SAFE = {code: rf"\u{code:04x}" for code in b"<>&"}
"""Go writes JSON like this, and PHP escapes the slash."""


class _Finder:
    """Secrets have too many forms for a pattern of them all, which would be slow to compile and to match."""

    def __init__(self, causes: dict[str, str], *shapes: str) -> None:
        self._shapes = re.compile("|".join(shapes))
        self._packed = {form: cause for secret, cause in causes.items() for form in _packed(secret)}
        escaped = {form: cause for secret, cause in causes.items() for form in _escaped(secret)}
        self._plain = escaped | causes
        self._may_be_packed = re.compile(rf"{_BASE64}{{{min([_EDGE, *map(len, self._packed)])}}}").search

    def masked(self, text: str) -> str:
        parts, done = [], 0
        for start, end, _ in sorted(self.finds(text)):
            parts += [text[done:start], MASK] if start >= done else []
            done = max(done, end)
        return "".join((*parts, text[done:]))

    def finds(self, text: str) -> Iterator[tuple[int, int, str]]:
        """Where each secret starts and ends, and what it is."""
        if len(text) < _SHORTEST:
            return
        yield from _places(self._plain, text)
        for found in self._shapes.finditer(text):
            yield *found.span(), _cause_of(found[0])
        # A run's output comes a line at a time, and few lines hold a word that is long enough.
        if self._may_be_packed(text):
            yield from self._finds_packed(text)

    def _finds_packed(self, text: str) -> Iterator[tuple[int, int, str]]:
        yield from _places(self._packed, text)
        for run in _RUN.finditer(text):
            inside = filter(None, map(self._shapes.search, _unpacked(run[0].rstrip("="))))
            yield from ((*run.span(), _cause_of(found[0])) for found in inside)
        for line in _WRAPPED_LINE.finditer(text):
            edges = line[1][:_EDGE], line[1].removeprefix("+")[:_EDGE], line[1][-_EDGE:]  # A diff adds the +.
            yield from ((*line.span(1), self._pieces[edge]) for edge in edges if edge in self._pieces)

    @cached_property
    def _pieces(self) -> dict[str, str]:
        return {form[n : n + _EDGE]: why for form, why in self._packed.items() for n in range(len(form) - _EDGE + 1)}


class Mask:
    """Knows the state's secrets, this process's secret-looking variables, and the form of Mustered's own keys."""

    def __init__(self, db: sqlite3.Connection | None, also: Iterable[str] = ()) -> None:
        self._causes: dict[str, str] = {}
        for kind, _, sealed in records.sealed_secrets(db) if db else ():
            with suppress(vault.Undecryptable):
                secret = vault.unseal(sealed)
                # A header's value may be `Bearer TOKEN`.
                parts = _parts([secret, secret.rpartition(" ")[2]])
                self._causes |= dict.fromkeys(parts, f"the stored secret of a {kind}")
        variables = [v for name, v in os.environ.items() if _SECRET_NAME.search(name) and not v.startswith("/")]
        self._stored = _Finder(self._causes, _OWN_CREDENTIAL)
        self.learn([*variables, *also])

    def learn(self, secrets: Iterable[str]) -> None:
        self._causes = dict.fromkeys(_parts(secrets), _OF_THE_SERVER) | self._causes
        self._all = _Finder(self._causes, _OWN_CREDENTIAL, _MINTED)

    def __call__(self, text: str) -> str:
        """For what an agent or a program wrote. Shorten a text only after this, or part of a secret stays."""
        return self._all.masked(text)

    def stored(self, text: str) -> str:
        """For the board's text on its way to an agent, where the environment's values do not apply."""
        return self._stored.masked(text)

    def within(self, value: Any) -> Any:
        if isinstance(value, list | tuple):
            return [self.within(element) for element in value]
        if isinstance(value, dict):
            return {key: self.within(element) for key, element in value.items()}
        return self(value) if isinstance(value, str) else value

    def refuse(self, name: str, value: Any, *, by_agent: bool) -> None:
        """For what must not be rewritten: a person's text, and a file."""
        for text in _texts(value):
            for _, _, cause in (self._all if by_agent else self._stored).finds(text):
                raise Refused(
                    f"{name} holds {cause}, so nothing was saved",
                    hint="take it out: everyone who can read the repository could read it, for good",
                )


def _places(causes: dict[str, str], text: str) -> Iterator[tuple[int, int, str]]:
    for form in causes:
        if form in text:
            yield from ((*found.span(), causes[form]) for found in re.finditer(re.escape(form), text))


def _parts(secrets: Iterable[str]) -> set[str]:
    """Output is read a line at a time."""
    parts = {part.strip() for secret in secrets for part in (secret, *secret.splitlines())}
    return {part for part in parts if len(part) >= _SHORTEST and not _PLAIN_WORDS.fullmatch(part)}


def _cause_of(key: str) -> str:
    return "one of Mustered's own keys" if re.fullmatch(_OWN_CREDENTIAL, key) else _OF_THE_SERVER


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, list | tuple | dict):
        for element in value.items() if isinstance(value, dict) else value:
            yield from _texts(element)


def _escaped(text: str) -> set[str]:
    """How it looks in JSON and in URLs."""
    if re.fullmatch(r"[A-Za-z0-9_.-]*", text):
        return set()
    data = text.encode(errors="replace")
    in_json = {json.dumps(text, ensure_ascii=only_ascii)[1:-1] for only_ascii in (True, False)}
    in_json |= {new for old in in_json for new in (old.replace("/", r"\/"), old.translate(_HTML_SAFE))}
    in_urls = {quote_plus(data), *(quote(data, safe) for safe in ("", "/", "!*'()"))}
    lowered = {re.sub("%..", lambda escape: escape[0].lower(), form) for form in in_urls}
    return in_json | {json.dumps(form, ensure_ascii=False)[1:-1] for form in in_json} | in_urls | lowered


def _packed(text: str) -> set[str]:
    """In hex and base64. The latter depends on how many bytes come first, and shares a character at either end."""
    data = text.encode(errors="replace")
    forms = {data.hex(), data.hex().upper()}
    for before in range(3):
        whole = binascii.b2a_base64(bytes(before) + data).decode()
        own = whole[(before * 8 + 5) // 6 : (before + len(data)) * 8 // 6]
        forms |= {own, own.translate(_URL_SAFE)}
    return forms


def _unpacked(run: str) -> Iterator[str]:
    """What a run of base64's characters may stand for, wherever in it the encoding starts."""
    if re.fullmatch("[0-9a-fA-F]+", run):
        yield from (bytes.fromhex(run[start : len(run) - (len(run) - start) % 2]).decode("latin-1") for start in (0, 1))
    standard = run.translate(_STANDARD)
    for start in range(4):
        yield binascii.a2b_base64(standard[start:] + "A" * ((start - len(run)) % 4)).decode("latin-1")
