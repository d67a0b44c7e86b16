"""The `Idempotency-Key` header."""

import re
from dataclasses import replace
from urllib.parse import quote

from mustered.model.errors import Invalid
from mustered.server.access import Gate, Headers, bearer
from mustered.store.session import Caller
from mustered.store.state.stored_replies import Ticket

REPLAYED = {"Idempotent-Replayed": "true"}
KEY_PATTERN = r"[ -~]{1,255}"


def what_it_did(caller: Caller) -> dict[str, str]:
    """The headers by which a page says what a commit did, and offers to undo it."""
    reply = caller.ticket.replies[-1] if caller.ticket and caller.ticket.replies else None
    if reply is None or reply.did is None:
        return {}
    return {"Mustered-Did": quote(reply.did)} | ({"Mustered-Action-Id": reply.action_id or ""} if reply.did else {})


def with_ticket(caller: Caller, gate: Gate, headers: Headers, *request: object) -> Caller:
    """`request` is whatever tells this one from another."""
    if not (key := headers.get("idempotency-key", "")):
        return caller
    if not re.fullmatch(KEY_PATTERN, key):
        raise Invalid("an Idempotency-Key holds at most 255 printable ASCII characters", hint="send a random UUID")
    credential = bearer(headers) or gate.browser_secret(headers)
    return replace(caller, ticket=Ticket.of(key, caller.member_id, credential, request))
