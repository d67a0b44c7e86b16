"""Requests to GitHub, through PyGithub's requester: paging, conditional reads, rate limits and errors.

PyGithub's objects are not used: they cannot read a list conditionally, and they fetch what they lack unasked."""

import hashlib
import json
import sqlite3
import threading
import time
from collections import OrderedDict
from collections.abc import Iterator, Mapping
from contextlib import closing, nullcontext
from dataclasses import replace
from datetime import datetime
from itertools import count
from typing import Any
from urllib.parse import parse_qsl, urlencode, urlsplit

from mustered.code.forges.github import rate_limits
from mustered.model.errors import Busy, Refused, Unreachable
from mustered.model.frozen import frozen
from mustered.model.names import one_line

Json = Any
_TIMEOUT_SECONDS = 20
_CACHE_CHARS = 32 * 2**20
_GRAPHQL = "graphql"


class RateLimited(Busy):
    def __init__(self, until: datetime) -> None:
        super().__init__(f"GitHub's rate limit is reached until {until:%H:%M:%S} UTC", hint="try again then")
        self.until = until


class Declined(Refused):
    """GitHub answered with a status from 300 to 499."""

    def __init__(self, status: int, said: str) -> None:
        if status == 401:
            super().__init__(f"GitHub does not accept the credential: {said}", "enter it again under Settings, GitHub")
        else:
            super().__init__(f"GitHub refused: {said}")
        self.status = status
        self.said = said


@frozen
class _Reply:
    text: str
    etag: str | None
    following: Mapping[str, str] | None
    """The query of the next page."""
    received: float


class _Replies:
    """The latest reads, by credential and address. GitHub does not count a read whose answer is “not modified”."""

    def __init__(self) -> None:
        self._kept: OrderedDict[str, _Reply] = OrderedDict()
        self._chars = 0
        self._lock = threading.Lock()

    def get(self, key: str) -> _Reply | None:
        return self._kept.get(key)

    def put(self, key: str, reply: _Reply) -> None:
        with self._lock:
            old = self._kept.pop(key, None)
            self._kept[key] = reply
            self._chars += len(reply.text) - (len(old.text) if old else 0)
            while self._chars > _CACHE_CHARS:
                self._chars -= len(self._kept.popitem(last=False)[1].text)


_REPLIES = _Replies()


class Api:
    """It never retries, and waits only between writes. `allowance` names the rate limit that the token draws on."""

    def __init__(self, db: sqlite3.Connection, url: str, token: str | None, allowance: str) -> None:
        self._db = db
        self._url = url
        self.token = token
        self._allowance = allowance

    def get(self, path: str, **query: object) -> Json:
        return self._json(self._read(path, query, 0))

    def find(self, path: str) -> Json:
        """None where GitHub says that there is no such thing."""
        try:
            return self.get(path)
        except Declined as refusal:
            if refusal.status != 404:
                raise
            return None

    def each(
        self, path: str, under: str | None = None, *, per_page: int = 100, max_age: float = 0, **query: object
    ) -> Iterator[Json]:
        """A list's entries, reading a page only when it is reached. One read within `max_age` seconds is reused."""
        cursor: dict[str, str] = {}
        for page in count(1):
            reply = self._read(path, {**query, "per_page": per_page, "page": page, **cursor}, max_age)
            yield from (entries := self._json(reply)[under] if under else self._json(reply))
            # A full last page is still “not modified” once another has been added after it.
            if reply.following is None and (cursor or len(entries) < per_page):
                return
            # Past 10,000 issues, GitHub refuses a page number that comes without its cursor.
            cursor = {key: value for key, value in (reply.following or {}).items() if key == "after"}

    def send(self, method: str, path: str, body: Mapping[str, object] | None = None) -> Json:
        # Only changes to a repository come in bulk. Signing in does not wait for them.
        with rate_limits.turn_to_write(self._url, self._allowance) if path.startswith("/repos/") else nullcontext():
            return self._json(self._request(method, path, body, None))

    def graphql(self, document: str, **variables: object) -> Json:
        with rate_limits.turn_to_write(self._url, self._allowance) if _is_mutation(document) else nullcontext():
            return self._json(self._request("POST", _GRAPHQL, {"query": document, "variables": variables}, None))[
                "data"
            ]

    def _read(self, path: str, query: Mapping[str, object], max_age: float) -> _Reply:
        address = f"{path}?{urlencode(query)}" if query else path
        key = hashlib.sha256(f"{self.token} {self._url}{address}".encode()).hexdigest()
        known = _REPLIES.get(key)
        if known and time.monotonic() - known.received < max_age:
            return known
        _REPLIES.put(key, reply := self._request("GET", address, None, known))
        return reply

    def _request(self, method: str, address: str, body: Mapping[str, object] | None, known: _Reply | None) -> _Reply:
        if until := rate_limits.limited_until(self._db, self._allowance):
            raise RateLimited(until)
        status, headers, text = self._exchange(method, address, body, known.etag if known else None)
        is_write = method != "GET"
        if address == _GRAPHQL and body:
            status, is_write = _graphql_status(status, text), _is_mutation(str(body["query"]))
        if status < 400:
            rate_limits.note_success(self._db, self._allowance, is_write=is_write)
        if status == 304 and known:
            return replace(known, received=time.monotonic())
        if status < 300:
            return _Reply(text, headers.get("etag"), _following(headers.get("link", "")), time.monotonic())
        said = _complaint(text) or f"status {status}"
        if status >= 500:
            raise Unreachable(f"GitHub has trouble ({said})", hint="try again later")
        if until := rate_limits.note_refusal(self._db, self._allowance, status, headers, said, is_write=is_write):
            raise RateLimited(until)
        raise Declined(status, said)

    def _exchange(
        self, method: str, address: str, body: Mapping[str, object] | None, etag: str | None
    ) -> tuple[int, dict[str, Any], str]:
        from github import Github
        from requests import RequestException

        headers = {"Accept": "application/vnd.github+json" if self.token else "application/json"}
        headers |= {"Authorization": f"Bearer {self.token}"} if self.token else {}
        headers |= {"If-None-Match": etag} if etag else {}
        client = Github(
            base_url=self._url,
            timeout=_TIMEOUT_SECONDS,
            user_agent="Mustered",
            retry=0,
            seconds_between_requests=None,
            seconds_between_writes=None,
        )
        try:
            with closing(client):
                address = client.requester.graphql_url if address == _GRAPHQL else address
                return client.requester.requestJson(method, address, headers=headers, input=body)
        except (RequestException, RuntimeError) as error:  # The second is PyGithub's, for a redirect to another host.
            hint = "check its address, and that this machine can reach it"
            raise Unreachable(f"{self._url} cannot be reached ({type(error).__name__})", hint=hint) from None

    def _json(self, reply: _Reply) -> Json:
        try:
            return json.loads(reply.text or "null")
        except ValueError:
            raise Unreachable(f"{self._url} does not answer as GitHub's API does", hint="check its address") from None


def _is_mutation(document: str) -> bool:
    return document.startswith("mutation")


def _graphql_status(status: int, text: str) -> int:
    """GraphQL answers 200 also where it fails. This is what the rest of the API would have answered."""
    try:
        errors = json.loads(text).get("errors") if status == 200 else None
    except (ValueError, AttributeError):
        return 502
    if not errors:
        return status
    said = " ".join(each.get("message", "") for each in errors).lower()
    return 429 if "rate limit" in said else 502 if "something went wrong" in said else 422


def _following(links: str) -> dict[str, str] | None:
    from requests.utils import parse_header_links

    found = (link["url"] for link in parse_header_links(links) if link.get("rel") == "next")
    return next((dict(parse_qsl(urlsplit(url).query)) for url in found), None)


def _complaint(text: str) -> str:
    try:
        body = json.loads(text)
        details = [each if isinstance(each, str) else _detail(each) for each in body.get("errors", ())]
        return one_line(": ".join(filter(None, [body.get("message"), *details])))[:500]
    except (ValueError, AttributeError):
        return ""


def _detail(error: Mapping[str, str]) -> str:
    return error.get("message") or f"{error.get('field')} is {error.get('code')}"
