"""Calls to a routine's webhook."""

import hashlib
import hmac
import json
from collections.abc import Mapping
from datetime import timedelta

from mustered.automation.routines import firing_steps, routine_state
from mustered.automation.routines.routine_state import WEBHOOKS
from mustered.files.document import decode
from mustered.model.errors import MusteredError, Refused, Unauthenticated
from mustered.model.forges import event_in
from mustered.model.frozen import frozen
from mustered.model.input_limits import in_words
from mustered.model.routines import Source
from mustered.model.times import instant
from mustered.store.disk.sqlite import atomic
from mustered.store.index import recurring_tasks, routines
from mustered.store.session import Session
from mustered.store.state import routine_firings
from mustered.tracker.sync import leadership

_PAYLOAD_BYTES = 32 * 1024
_GITHUB_BYTES = 1024 * 1024
_GITHUB_EVENT = "x-github-event"
_MOST_A_MINUTE = 10
_MOST_WAITING = 20
_ID_HEADERS = ("idempotency-key", "webhook-id", "x-github-delivery")
_SAME_BODY = timedelta(minutes=5)


class TooMany(MusteredError):
    code = "too_many_attempts"


class TooLong(MusteredError):
    code = "request_entity_too_large"

    def __init__(self) -> None:
        super().__init__(f"a payload is at most {in_words(_PAYLOAD_BYTES)}")


@frozen
class Delivered:
    firing: str | None
    """None for the ping with which GitHub tries a new webhook."""
    duplicate: bool


def most_bytes(headers: Mapping[str, str]) -> int:
    return _GITHUB_BYTES if _GITHUB_EVENT in headers else _PAYLOAD_BYTES


def deliver(session: Session, name: str, token: str, headers: Mapping[str, str], body: bytes) -> Delivered:
    """`headers` have their names in lower case. A stranger learns nothing, not even that the routine exists."""
    db = session.state
    routine_state.forget_removed(session)
    if not _is_proved(WEBHOOKS.secret(db, name), token, headers.get("x-hub-signature-256", ""), body):
        hint = "send the routine's own secret as `Authorization: Bearer SECRET`, or sign the body as GitHub does"
        raise Unauthenticated("no routine has that name and that secret", hint=hint)
    leadership.require_lead(session)
    if headers.get(_GITHUB_EVENT) == "ping":
        return Delivered(None, duplicate=False)
    body = _shortened(body) if _GITHUB_EVENT in headers else body
    routine, given = routines.named(session.view, name), next(filter(None, map(headers.get, _ID_HEADERS)), None)
    delivery = hashlib.sha256(f"{name} id {given}".encode() if given else f"{name} body ".encode() + body).hexdigest()
    with atomic(db):
        since = "" if given else instant(session.now - _SAME_BODY)
        if earlier := routine_firings.of_delivery(db, delivery, since):
            return Delivered(earlier.id, duplicate=True)
        if routine.paused or recurring_tasks.problem_of(session.view, routines.path_of(session.view, name)):
            raise Refused(f"the routine {name} {'is paused' if routine.paused else 'has a problem'}")
        if routine_state.repointed(session, routine):
            hint = "an operator makes a new secret"
            raise Refused(f"the routine {name} has changed its agent or its sandbox", hint=hint)
        minute_ago = instant(session.now - timedelta(minutes=1))
        if routine_firings.count(db, name, minute_ago, only_deliveries=True) >= _MOST_A_MINUTE:
            raise TooMany(f"a routine takes {_MOST_A_MINUTE} deliveries a minute", hint="send it again later")
        if len(routine_firings.unended(db, name)) >= _MOST_WAITING:
            raise TooMany(f"{_MOST_WAITING} firings of {name} are waiting already", hint="send it again later")
        payload = session.mask.stored(decode(body))
        return Delivered(
            firing_steps.fire(session, routine, Source.WEBHOOK, payload=payload, delivery=delivery).id, False
        )


def _shortened(delivery: bytes) -> bytes:
    """The API's own links are most of an event, and would put an ordinary pull request past the limit."""

    def without_links(fields: dict[str, object]) -> dict[str, object]:
        # Only a person, an organization or a repository has the long list of them.
        is_listing = "login" in fields or "full_name" in fields
        return {k: v for k, v in fields.items() if not (is_listing and k.endswith("_url") and k != "html_url")}

    event = event_in(delivery, without_links)
    body = json.dumps(event, ensure_ascii=False, separators=(",", ":")).encode(errors="replace")
    if len(body) > _PAYLOAD_BYTES:
        raise TooLong
    return body


def _is_proved(secret: str | None, token: str, signature: str, body: bytes) -> bool:
    if not secret:
        return False
    signed = f"sha256={hmac.new(secret.encode(), body, 'sha256').hexdigest()}"
    return hmac.compare_digest(token.encode(), secret.encode()) or hmac.compare_digest(
        signature.encode(), signed.encode()
    )
