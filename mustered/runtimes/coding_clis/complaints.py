"""What a coding CLI's last words mean: the kind of failure, and how long to wait.

Codex words its own in codex-rs/protocol/src/error.rs. Both CLIs also pass on their provider's."""

import re
from contextlib import suppress
from datetime import datetime, timedelta

from mustered.model.runs import Failure, RunFailed
from mustered.runs.job import Job
from mustered.runtimes.models.error_signs import BAD_KEY, NO_CREDITS, any_of

_SPENT_MONEY = (
    "spend (limit|cap)|out of (usage credits|extra usage|credits)|org is out of usage|usage limit is set to \\$0"
)
_SIGNS = (
    (Failure.RATE_LIMIT, any_of("not your usage limit")),
    # The plan's own limit came first, and lifts by itself.
    (Failure.SUBSCRIPTION, any_of(rf"({_SPENT_MONEY}).{{,200}}\bresets\b")),
    (Failure.CREDITS, NO_CREDITS),
    (Failure.CREDITS, any_of(_SPENT_MONEY, "seat type doesn.t include", "usage allocation has been disabled")),
    (Failure.CREDITS, any_of("to use Codex with your ChatGPT plan")),
    (
        Failure.SUBSCRIPTION,
        any_of("usage limit", r"hit your (\S+ ){,3}limit", "limit reached.{,200}resets", "daily quota"),
    ),
    (Failure.AUTHENTICATION, any_of("authentication", "unauthorized", r"\b401\b", "not logged in", "/login")),
    (Failure.AUTHENTICATION, any_of("(sign|log) in again", "token (has been )?revoked", "login expired")),
    (Failure.AUTHENTICATION, any_of("disabled organization", "organization has been disabled")),
    (Failure.AUTHENTICATION, BAD_KEY),
    (Failure.RATE_LIMIT, any_of("rate.limit", "too many requests", r"\b429\b", "quota exceeded for")),
    (Failure.CREDITS, any_of("quota exceeded")),
    (Failure.OVERLOADED, any_of("overloaded", "at capacity", "experiencing high (demand|load)")),
    (Failure.OVERLOADED, any_of(r"(API Error:|unexpected status|last status:) 5\d\d\b", "request timed out")),
    (Failure.OVERLOADED, any_of("stream disconnected before completion", "unable to connect to API")),
    (Failure.OVERLOADED, any_of("^connection failed: ", "error while reading the server response")),
)
_AGAIN_IN = re.compile(r"try again in (\d{1,6}(?:\.\d+)?) ?(ms|s)", re.IGNORECASE)
_AGAIN_AT = re.compile(r"try again at (?:(\w{3} \d\d?)\w\w, (\d{4}) )?(\d\d?:\d\d [AP]M)", re.IGNORECASE)


def failure_in(job: Job, text: str) -> RunFailed:
    return job.failure(kind_of(text), text, wait_in(text, job.workspace.clock()))


def kind_of(text: str) -> Failure:
    return next((kind for kind, signs in _SIGNS if signs.search(text)), Failure.ERROR)


def wait_in(text: str, now: datetime) -> float | None:
    """In seconds. Codex gives the minute in this machine's time zone, and the day unless that is today."""
    if found := _AGAIN_IN.search(text):
        return float(found[1]) / (1000 if found[2] == "ms" else 1)
    if found := _AGAIN_AT.search(text):
        day = f"{found[1]} {found[2]}" if found[1] else f"{now.astimezone():%b %d %Y}"
        with suppress(ValueError):
            end = datetime.strptime(f"{day} {found[3]}", "%b %d %Y %I:%M %p").astimezone() + timedelta(minutes=1)
            return (end - now).total_seconds() if end > now else None
    return None
