"""Signing in as the App, and the hour-long tokens that its installations give."""

import sqlite3
from collections.abc import Mapping
from dataclasses import replace
from datetime import datetime, timedelta

from mustered.code.forges.github import connections, reviews
from mustered.code.forges.github.api import Api, Declined, Json
from mustered.code.forges.github.connections import INSTALLATIONS, Connection, Installation, Secret
from mustered.code.forges.github.host import Host
from mustered.model.errors import Invalid, NotFound, Refused
from mustered.model.frozen import frozen
from mustered.model.names import new_id
from mustered.model.times import stamp, system_clock
from mustered.store.disk.sqlite import atomic
from mustered.store.state.records import Table

READING = {"metadata": "read", "contents": "read", "pull_requests": "read", "checks": "read", "statuses": "read"}
WRITING = {"contents": "write", "pull_requests": "write"}
WORKING = READING | WRITING | {"actions": "read", "administration": "read", "issues": "write"}
"""Actions are read only to learn which workflow a check belongs to, and administration how a branch is protected."""
WORKFLOWS = {"workflows": "write"}
_LONGEST_USE = timedelta(minutes=10)
_ARMOR = "-----{} RSA PRIVATE KEY-----"


@frozen
class Minted:
    installation: int
    expires: str
    purpose: str | None
    """Set on those that Mustered uses again."""
    can_write: bool


_MINTED = Table("GitHub App", Minted)
"""Each stays until it expires, so that it is masked."""


def key_lines(pem: str) -> str:
    """A private key without its first and last lines, which are no secret and must not be masked."""
    from cryptography.hazmat.primitives import serialization
    from cryptography.hazmat.primitives.asymmetric.rsa import RSAPrivateKey

    try:
        key = serialization.load_pem_private_key(pem.replace("\\n", "\n").encode(), None)
    except (ValueError, TypeError):
        key = None
    if not isinstance(key, RSAPrivateKey):
        raise Invalid("that is not an App's private key", hint="give the whole .pem file that GitHub made")
    form = serialization.Encoding.PEM, serialization.PrivateFormat.TraditionalOpenSSL, serialization.NoEncryption()
    return "\n".join(key.private_bytes(*form).decode().splitlines()[1:-1])


def signed(db: sqlite3.Connection, host: Host, app_id: int | str, key: str) -> Api:
    from github.Auth import AppAuth

    pem = "\n".join((_ARMOR.format("BEGIN"), key, _ARMOR.format("END")))
    return Api(db, host.api_url, AppAuth(app_id, pem).token, "app")


def as_app(db: sqlite3.Connection) -> Api:
    connection, app = connections.require_app(db)
    return signed(db, connection.host, app.id, connections.secret(db, connection, Secret.CREDENTIAL))


def installation_from(
    found: Json, app_url: str, repositories: dict[str, int] | None, proved_by: str | None
) -> Installation:
    account = found["account"].get("login") or found["account"]["slug"]
    may_write_workflows = found["permissions"].get("workflows") == "write"
    return Installation(found["id"], app_url, account, found["html_url"], may_write_workflows, repositories, proved_by)


def keep_current(db: sqlite3.Connection, linked: Installation, found: Json) -> None:
    if (current := installation_from(found, linked.app_url, linked.repositories, linked.proved_by)) != linked:
        INSTALLATIONS.update(db, str(linked.id), current)
        connections.access_changed(db)


def as_person(db: sqlite3.Connection, connection: Connection) -> Api:
    token = connections.secret(db, connection, Secret.CREDENTIAL)
    return Api(db, connection.host.api_url, token, f"person {connection.login}")


def for_repository(db: sqlite3.Connection, connection: Connection, full_name: str) -> Api:
    """With Mustered's own token for one repository."""
    if connection.app is None:
        return as_person(db, connection)
    purpose = _purpose(db, full_name)
    minted, token = _kept(db, connection, purpose) or mint(db, full_name, WORKING | WORKFLOWS, purpose)
    return Api(db, connection.host.api_url, token, f"installation {minted.installation}")


def for_listing(db: sqlite3.Connection, connection: Connection, installation: Installation) -> Api:
    purpose, request = _purpose(db, str(installation.id)), {"permissions": {"metadata": "read"}}
    _, token = _kept(db, connection, purpose) or _create(db, as_app(db), installation.id, request, purpose)
    return Api(db, connection.host.api_url, token, f"installation {installation.id}")


def mint(
    db: sqlite3.Connection, full_name: str, wanted: Mapping[str, str], purpose: str | None = None
) -> tuple[Minted, str]:
    """A new token for one repository, with as much of `wanted` as the installation grants."""
    connection, api = connections.require(db), as_app(db)
    found = api.find(f"/repos/{full_name}/installation")
    linked = next(
        (each for each in connections.installations(db, connection) if found and each.id == found["id"]), None
    )
    # One answer for every cause, so that nobody learns what another organization has.
    uncovered = NotFound(
        f"this organization's GitHub installations do not cover {full_name}",
        hint="check its name, or add it under Settings, GitHub",
    )
    if linked is None or (linked.repositories is not None and full_name.lower() not in linked.repositories):
        raise uncovered
    if found.get("suspended_at"):
        raise Refused(f"the App is suspended on {linked.account}", hint=f"lift that at {linked.url}")
    granted = found["permissions"]
    permissions = {
        name: level if granted[name] != "read" else "read" for name, level in wanted.items() if name in granted
    }
    # By id where access was proved, since a name can pass to another repository.
    scope: Mapping[str, object] = (
        {"repositories": [full_name.partition("/")[2]]}
        if linked.repositories is None
        else {"repository_ids": [linked.repositories[full_name.lower()]]}
    )
    try:
        if linked.proved_by:
            _check_proof(db, connection, linked, full_name, scope)
        return _create(db, api, linked.id, {**scope, "permissions": permissions | {"metadata": "read"}}, purpose)
    except Declined as refusal:
        raise uncovered if refusal.status in (404, 422) else refusal from None


def _check_proof(
    db: sqlite3.Connection, connection: Connection, linked: Installation, full_name: str, scope: Mapping[str, object]
) -> None:
    """A borrowed App reaches a repository only while the person who linked it administers that."""
    _, token = _create(db, as_app(db), linked.id, {**scope, "permissions": {"metadata": "read"}}, None)
    api = Api(db, connection.host.api_url, token, f"installation {linked.id}")
    if reviews.permission(api, f"/repos/{full_name}", linked.proved_by or "") != "admin":
        raise Refused(
            f"{linked.proved_by} linked {linked.account} to this organization, and no longer administers {full_name}",
            hint=f"someone who does can link it again: mustered github link {linked.account}",
        )


def retire(db: sqlite3.Connection, full_name: str) -> None:
    """The next call for this repository mints a new token."""
    for key, minted in _MINTED.all(db).items():
        if minted.purpose == _purpose(db, full_name):
            _MINTED.update(db, key, replace(minted, purpose=None))


def _purpose(db: sqlite3.Connection, subject: str) -> str:
    return f"{connections.revision(db)} {subject.lower()}"


def _kept(db: sqlite3.Connection, connection: Connection, purpose: str) -> tuple[Minted, str] | None:
    linked = {each.id for each in connections.installations(db, connection)}
    needed_until = stamp(system_clock() + _LONGEST_USE)
    for key, minted in _MINTED.all(db).items():
        if minted.purpose == purpose and minted.installation in linked and minted.expires > needed_until:
            return minted, _MINTED.secret(db, key) or ""
    return None


def _create(
    db: sqlite3.Connection, api: Api, installation: int, request: Mapping[str, object], purpose: str | None
) -> tuple[Minted, str]:
    reply = api.send("POST", f"/app/installations/{installation}/access_tokens", request)
    can_write = reply.get("permissions", {}).get("contents") == "write"
    minted = Minted(installation, stamp(datetime.fromisoformat(reply["expires_at"])), purpose, can_write)
    with atomic(db):
        for key, old in _MINTED.all(db).items():
            if old.expires < stamp(system_clock()):
                _MINTED.delete(db, key)
        _MINTED.put(db, new_id(12), minted, reply["token"])
    return minted, reply["token"]
