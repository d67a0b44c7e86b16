"""Calling a model through litellm, and what its errors mean."""

import os
from typing import Any

from mustered.agents.runtimes.job import Job
from mustered.model.connections import ProviderKind
from mustered.model.runs import Failure, RunFailed

# Without these, litellm fetches prices and headers from GitHub and loads any .env that it finds.
os.environ.update(
    LITELLM_LOCAL_MODEL_COST_MAP="True", LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS="True", LITELLM_MODE="PRODUCTION"
)

import litellm
import openai

litellm.suppress_debug_info = True

Message = dict[str, Any]
_CALL_SECONDS = 600
_WAITS_AFTER_A_FAULT = (2, 10)
_UNKNOWN_CONTEXT_TOKENS = 100_000
_OUT_OF_CREDITS = ("insufficient_quota", "credit balance is too low", "available credits", "insufficient credits")
# Named here, so that a variable such as OPENAI_BASE_URL cannot send a key somewhere that no operator chose.
_OWN_URLS = {
    ProviderKind.ANTHROPIC: "https://api.anthropic.com",
    ProviderKind.OPENAI: "https://api.openai.com/v1",
    ProviderKind.GEMINI: "https://generativelanguage.googleapis.com/v1beta",
    ProviderKind.XAI: "https://api.x.ai/v1",
}
_BAD_KEY = ("api key not valid", "incorrect api key", "api_key_invalid")


class TooLong(Exception):
    pass


class NoImages(Exception):
    pass


def context_tokens(job: Job) -> int:
    try:
        return int(litellm.get_model_info(_name(job)).get("max_input_tokens") or _UNKNOWN_CONTEXT_TOKENS)
    except Exception:
        return _UNKNOWN_CONTEXT_TOKENS  # litellm raises a plain Exception for some models that it does not know.


async def complete(job: Job, messages: list[Message], tools: list[Message]) -> Any:
    """A passing fault is tried again. Anything else ends the run, and the queue decides how to wait."""
    assert job.provider
    caching = [{"location": "message", "index": -1}] if job.provider.kind is ProviderKind.ANTHROPIC else None
    for wait in (*_WAITS_AFTER_A_FAULT, None):
        try:
            return await litellm.acompletion(
                model=_name(job),
                messages=messages,
                tools=tools,
                # With no key at all, litellm would send the server's OPENAI_API_KEY to this URL.
                api_key=job.secret or "none",
                api_base=job.provider.url or _OWN_URLS.get(job.provider.kind),
                timeout=_CALL_SECONDS,
                max_retries=0,
                **({"cache_control_injection_points": caching} if caching else {}),
            )
        except litellm.exceptions.ContextWindowExceededError:
            raise TooLong from None
        except openai.APIError as error:
            status = getattr(error, "status_code", 500)
            if status == 400 and "image" in str(error).lower():
                raise NoImages(str(error)) from None
            if wait is None or (status < 500 and status != 408):
                raise _failure(job, error, status) from None
            await job.sleep(wait)
    return None


def cost_of(response: Any) -> float | None:
    """litellm gives nothing, or zero, for a model whose price it does not know."""
    return response._hidden_params.get("response_cost") or None


def cost_of_claude_message(model: str, usage: dict[str, Any]) -> float | None:
    """At list prices, from the `usage` of a message of Anthropic's API."""
    if "litellm_provider" not in litellm.model_cost.get(model, {}):
        return None
    counted = litellm.AnthropicConfig().calculate_usage(usage, None)
    return sum(litellm.cost_per_token(model, usage_object=counted)) or None


def _name(job: Job) -> str:
    assert job.provider
    prefix = "openai" if job.provider.kind is ProviderKind.OPENAI_COMPATIBLE else job.provider.kind.value
    model = job.connection.model or ""
    return (
        f"{prefix}/{model if job.provider.kind is ProviderKind.OPENAI_COMPATIBLE else model.removeprefix(f'{prefix}/')}"
    )


def _failure(job: Job, error: openai.APIError, status: int) -> RunFailed:
    said = f"{error} {error.body or ''}".lower()
    message = f"{job.provider and job.provider.name} answered: {error}"
    if status == 402 or any(sign in said for sign in _OUT_OF_CREDITS):
        return job.failure(Failure.CREDITS, message)
    if status in (401, 403) or any(sign in said for sign in _BAD_KEY):
        return job.failure(Failure.AUTHENTICATION, message)
    if status == 429:
        headers = getattr(error, "litellm_response_headers", None) or {}
        return job.failure(Failure.RATE_LIMIT, message, job.retry_after(headers.get("retry-after")))
    return job.failure(Failure.ERROR, message)
