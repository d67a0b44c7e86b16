"""What a call to a model cost, in dollars. None is unknown, as for a model on the user's own machine."""

import logging
import re
from contextlib import suppress
from functools import cache
from typing import Any

import openai

from mustered.runtimes.models.offline_litellm import litellm

log = logging.getLogger("mustered")

_PAID = re.compile(r"\b(claude-|gpt-\d|gemini-|grok-|codex)")
"""The families whose every model has a price, also one that is newer than litellm's table."""
_ASSUMED_INPUT, _ASSUMED_CACHED, _ASSUMED_OUTPUT = 10e-6, 1e-6, 50e-6
"""Those of the dearest everyday models, so that the caps on money bind too early rather than never."""
_VERSIONED = re.compile(r"([a-z-]+-)(\d{1,2})(?:[.-](\d{1,2}))?(-[a-z][a-z-]*)?(?:-\d{8})?")


def of_reply(response: Any, model: str, url: str) -> float | None:
    """litellm has what a gateway such as OpenRouter charged. It lists other hosts' models under the host's name."""
    return response._hidden_params.get("response_cost") or _of_usage(model, response.usage, _host_at(url))


def of_claude_message(model: str, usage: dict[str, Any]) -> float | None:
    """From the `usage` of a message of Anthropic's API."""
    return _of_usage(model, litellm.AnthropicConfig().calculate_usage(usage, None))


def of_tokens(model: str, read: int, written: int, cached: int = 0) -> float | None:
    """What was `read` includes what was `cached`."""
    details = {"cached_tokens": cached}
    return _of_usage(model, litellm.Usage(prompt_tokens=read, completion_tokens=written, prompt_tokens_details=details))


def cached_tokens(usage: Any) -> int:
    """Those of its `prompt_tokens` that were read from the provider's cache."""
    return int(getattr(usage.prompt_tokens_details, "cached_tokens", None) or 0)


def _of_usage(model: str, usage: Any, host: str | None = None) -> float | None:
    for name in (f"{host}/{model}", model, _last_of_its_line(model)):
        if "litellm_provider" in (listed := litellm.model_cost.get(name, {})):
            try:
                provider = listed["litellm_provider"] if "/" in name else None
                return sum(litellm.cost_per_token(name, usage_object=usage, custom_llm_provider=provider)) or None
            except Exception:  # litellm raises a plain Exception for a row that it cannot use.
                log.debug("litellm has no price for %s", name, exc_info=True)
    if not _PAID.search(model):
        return None
    cached = cached_tokens(usage)
    fresh = max(usage.prompt_tokens - cached, 0)
    return float(fresh * _ASSUMED_INPUT + cached * _ASSUMED_CACHED + usage.completion_tokens * _ASSUMED_OUTPUT) or None


@cache
def _last_of_its_line(model: str) -> str:
    """The newest listed model whose name differs only in its version. A CLI's default is often newer than the list."""
    own = _VERSIONED.fullmatch(model) if _PAID.search(model) else None
    listed = filter(None, map(_VERSIONED.fullmatch, litellm.model_cost)) if own else ()
    line = (other for other in listed if own and other.group(1, 4) == own.group(1, 4))
    return max(((int(other[2]), int(other[3] or 0), other[0]) for other in line), default=(0, 0, model))[2]


def _host_at(url: str) -> str | None:
    with suppress(openai.BadRequestError):  # As for an address that it does not know.
        return str(litellm.get_llm_provider("unlisted", api_base=url)[1])
    return None
