"""The words by which providers' errors are told apart, since they share statuses. A CLI passes the same words on."""

import re


def any_of(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns), re.IGNORECASE)


NO_CREDITS = any_of(
    *("insufficient.(quota|credits)", "credit.balance.(is too low|exhausted)", "available credits"),
    *("credits are depleted", "billing_(error|not_active)", "credits_required"),
    *("spend_limit_(exceeded|reached)", "organization_usage_limit", "specified (workspace )?API usage limits"),
)
BAD_KEY = any_of("api key not valid", "(incorrect|invalid) api key", "api_key_invalid")
TOO_LONG = any_of("context.(length|window)", "maximum prompt length", "request.too.large")
"""Beyond those that litellm knows. The last is OpenAI's 429 for a request above a whole minute's tokens."""
NO_IMAGES = any_of("image.input")
OUR_TIMEOUT = any_of("time taken=")
"""litellm has one class for a call that it gave up on, and for a gateway's 408 or 504."""
