"""The words by which providers' errors are told apart, since they share statuses. A CLI passes the same words on."""

import re

from mustered.model.runs import Failure


def _any(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns), re.IGNORECASE)


NO_CREDITS = _any(
    *("insufficient.(quota|credits)", "credit.balance.(is too low|exhausted)", "available credits"),
    *("credits are depleted", "billing_(error|not_active)", "credits_required"),
    *("spend_limit_(exceeded|reached)", "organization_usage_limit", "specified (workspace )?API usage limits"),
)
BAD_KEY = _any("api key not valid", "(incorrect|invalid) api key", "api_key_invalid")
TOO_LONG = _any("context.(length|window)", "maximum prompt length", "request.too.large")
"""Beyond those that litellm knows. The last is OpenAI's 429 for a request above a whole minute's tokens."""
NO_IMAGES = _any("image.input")
OUR_TIMEOUT = _any("time taken=")
"""litellm has one class for a call that it gave up on, and for a gateway's 408 or 504."""

_OF_A_CLI = (
    (Failure.CREDITS, NO_CREDITS),
    (Failure.SUBSCRIPTION, _any("usage limit", r"hit your (\w+ )?limit", "limit reached.{,200}resets", "daily quota")),
    (Failure.AUTHENTICATION, _any("authentication", "unauthorized", r"\b401\b", "not logged in", "/login")),
    (Failure.AUTHENTICATION, BAD_KEY),
    (Failure.RATE_LIMIT, _any("rate.limit", "too many requests", r"\b429\b", "quota exceeded for")),
    (Failure.CREDITS, _any("quota exceeded")),
)


def failure_of_a_cli(text: str) -> Failure:
    return next((kind for kind, signs in _OF_A_CLI if signs.search(text)), Failure.ERROR)
