"""Calling Slack's Web API, with its errors in words."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from http.client import HTTPException

from slack_sdk import WebClient
from slack_sdk.errors import SlackApiError

from mustered.messaging.protocol import TryAgain, Undeliverable
from mustered.model.times import retry_after, system_clock

QUIET = logging.getLogger("mustered.slack")
"""For the library, whose errors reach people in our words instead."""
QUIET.setLevel(logging.CRITICAL)

_TIMEOUT_SECONDS = 20
_PASSING = (
    *("internal_error", "fatal_error", "service_unavailable", "request_timeout"),
    *("org_login_required", "team_added_to_org"),  # While a workspace moves into an Enterprise organization.
)
_NEW_TOKEN = "the token is wrong or was revoked, so Slack has to be connected again"
_CAUSES = {
    "not_in_channel": "the app is not in that channel, so invite it there with /invite",
    "channel_not_found": "there is no such channel, or it is private and the app has to be invited",
    "is_archived": "that channel is archived",
    "missing_scope": "the app lacks a permission that its manifest names",
    **dict.fromkeys(("invalid_auth", "not_authed", "token_revoked", "token_expired", "account_inactive"), _NEW_TOKEN),
}


def client(url: str, token: str | None = None) -> WebClient:
    """It never retries by itself, since a post that timed out may have arrived."""
    return WebClient(token, base_url=url, timeout=_TIMEOUT_SECONDS, logger=QUIET, retry_handlers=[])


@contextmanager
def explained(about: str = "") -> Iterator[None]:
    try:
        yield
    except SlackApiError as failure:
        response = failure.response
        status, code = getattr(response, "status_code", 500), str(response.get("error"))[:100]
        if status == 429 or code in ("ratelimited", "rate_limited"):
            wait = {name.lower(): value for name, value in response.headers.items()}.get("retry-after")
            raise TryAgain("Slack's rate limit was reached", retry_after(wait, system_clock())) from None
        if status >= 500 or code in _PASSING:
            raise TryAgain(f"Slack is failing just now ({code if status < 500 else status})") from None
        said = f"Slack said {code}" + (f" about {about}" if about else "")
        raise Undeliverable(said + (f": {_CAUSES[code]}" if code in _CAUSES else "")) from None
    except (OSError, HTTPException) as failure:
        raise TryAgain(f"Slack cannot be reached: {getattr(failure, 'reason', failure)}") from None
