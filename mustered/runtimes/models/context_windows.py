"""How many tokens a model's server reads. Some, such as Ollama, drop the rest of a conversation and report no error."""

from contextlib import suppress
from functools import cache

import httpx2

from mustered.model.connections import ProviderKind
from mustered.runs.job import Job

ENOUGH = 32_768
_ASK_SECONDS = 5
_USUAL = (2048, 4096, 8192, 16_384)
_certificates = cache(httpx2.create_ssl_context)
"""Loading them holds up every run for tens of milliseconds."""
_MOST_BYTES_A_TOKEN = 8
"""About twice what prose takes."""


def may_drop(job: Job) -> bool:
    """The vendors' own APIs refuse what is too long."""
    provider = job.provider
    return bool(provider and provider.url and provider.kind in (ProviderKind.OPENAI, ProviderKind.OPENAI_COMPATIBLE))


async def of_ollama(job: Job) -> int | None:
    """It lists a model once that has answered. Any other server has no such list."""
    assert job.provider
    root, model = job.provider.base_url.rstrip("/").removesuffix("/v1"), (job.connection.model or "").lower()
    headers = {"Authorization": f"Bearer {job.secret}"} if job.secret else {}
    with suppress(httpx2.HTTPError, ValueError, LookupError, TypeError, AttributeError):
        async with httpx2.AsyncClient(timeout=_ASK_SECONDS, verify=_certificates()) as http:
            loaded = (await http.get(f"{root}/api/ps", headers=headers)).json()["models"]
        for each in loaded:
            if each["name"].lower() in (model, f"{model}:latest"):
                return int(each["context_length"])
    return None


def implied(sent_bytes: int, read_tokens: int, *, is_first: bool) -> int | None:
    """From a count that is too low for what was sent, or that fills a usual window exactly. A later request may grow
    to that size by chance. A count below any window says nothing, since some servers leave out what they had cached."""
    is_cut = sent_bytes > read_tokens * _MOST_BYTES_A_TOKEN or (is_first and read_tokens in _USUAL)
    return read_tokens if is_cut and read_tokens >= _USUAL[0] else None


def advice(job: Job, window: int) -> str:
    wanted = max(ENOUGH, window * 2)
    return (
        f"The server of {job.connection.model} reads only {window:,} tokens, and drops the rest in silence. "
        f"Give it {wanted:,} or more: for Ollama, start it with OLLAMA_CONTEXT_LENGTH={wanted}."
    )
