"""Calling a model through litellm, and what its errors mean."""

import logging
import re
from typing import Any

import openai

from mustered.model.connections import ProviderKind
from mustered.model.runs import Failure
from mustered.runs import provider_waits
from mustered.runs.job import Job
from mustered.runtimes.models import cache_marks, error_signs, error_words, retries
from mustered.runtimes.models.offline_litellm import litellm

log = logging.getLogger("mustered")

Message = dict[str, Any]
_UNKNOWN_CONTEXT_TOKENS = 100_000
_RETRY_DELAY = re.compile(r'"retryDelay":\s*"([\d.]+)s"')


class TooLong(Exception):
    pass


class NoImages(Exception):
    pass


def context_tokens(job: Job) -> int:
    try:
        return int(litellm.get_model_info(_name(job)).get("max_input_tokens") or _UNKNOWN_CONTEXT_TOKENS)
    except Exception:  # litellm raises a plain Exception for some models that it does not know.
        log.debug("litellm does not know the context of %s", _name(job), exc_info=True)
        return _UNKNOWN_CONTEXT_TOKENS


async def complete(job: Job, messages: list[Message], tools: list[Message]) -> Any:
    """A short limit or fault is waited out. Anything else ends the run, and the queue decides how to wait."""
    assert job.provider
    if job.provider.kind is ProviderKind.ANTHROPIC:
        messages = cache_marks.added(messages, job.stable_chars)
    if job.provider.kind in (ProviderKind.OPENAI, ProviderKind.OPENAI_COMPATIBLE):
        # litellm sends some models to the Responses API, where a tool is strict unless it says otherwise, and the
        # model then has to fill in every argument.
        tools = [tool | {"function": tool["function"] | {"strict": False}} for tool in tools]

    async def call() -> Any:
        assert job.provider
        try:
            return await litellm.acompletion(
                model=_name(job),
                messages=messages,
                tools=tools,
                # With no key at all, litellm would send the server's OPENAI_API_KEY to this URL.
                api_key=job.secret or "none",
                api_base=job.provider.base_url,
                timeout=provider_waits.CALL_SECONDS,
                max_retries=0,
            )
        except openai.APIError as error:
            raise _failure(job, error) from None

    return await retries.until_answered(job, call)


def _name(job: Job) -> str:
    assert job.provider
    kind, model = job.provider.kind, job.connection.model or ""
    return f"openai/{model}" if kind is ProviderKind.OPENAI_COMPATIBLE else f"{kind}/{model.removeprefix(f'{kind}/')}"


def _failure(job: Job, error: openai.APIError) -> Exception:
    assert job.provider
    said, status = f"{error} {error.body or ''}", getattr(error, "status_code", 500)
    if isinstance(error, openai.APITimeoutError) and error_signs.OUR_TIMEOUT.search(said):
        message = f"{job.provider.name} gave no answer within {provider_waits.CALL_SECONDS // 60} minutes"
        return job.failure(Failure.OVERLOADED, message, provider_waits.MOST_SECONDS)  # Too long to wait in the run.
    message = error_words.said_by(job.provider, error)
    if status == 402 or error_signs.NO_CREDITS.search(said):
        return job.failure(Failure.CREDITS, message)
    if status in (401, 403) or error_signs.BAD_KEY.search(said):
        return job.failure(Failure.AUTHENTICATION, message)
    if (
        status == 413
        or isinstance(error, litellm.exceptions.ContextWindowExceededError)
        or error_signs.TOO_LONG.search(said)
    ):
        return TooLong(message)
    if status == 429:
        return job.failure(Failure.RATE_LIMIT, message, _asked_to_wait(job, error))
    if (status == 400 and "image" in said.lower()) or error_signs.NO_IMAGES.search(said):
        return NoImages(message)
    if status >= 500 or status in (408, 409):
        return job.failure(Failure.OVERLOADED, message, _asked_to_wait(job, error))
    return job.failure(Failure.ERROR, message)


def _asked_to_wait(job: Job, error: openai.APIError) -> float | None:
    """Gemini says so in the body, and the others in a header."""
    headers, in_body = getattr(error, "litellm_response_headers", None) or {}, _RETRY_DELAY.search(str(error))
    return job.retry_after(in_body[1] if in_body else headers.get("retry-after"))
