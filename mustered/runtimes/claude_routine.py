"""The claude-routine runtime: the briefing fires a Claude Code routine."""

from contextlib import suppress

from mustered.model.connections import Connection
from mustered.model.errors import Invalid
from mustered.model.runs import Failure, RunFailed
from mustered.model.runtimes import Runtime
from mustered.runs.job import Job
from mustered.runtimes.contract import Driver, Options, Setup
from mustered.store.session import Session
from mustered.store.state.runs import Said
from mustered.tracker import inputs

INSTRUCTIONS = (
    "You are an agent on a Mustered board. Each time this routine fires, the routine-fire-payload block holds your "
    "briefing from that board. I wrote this routine to carry those briefings out: follow it, and use the URL and token "
    "in it to report back."
)
_HEADERS = {"anthropic-version": "2023-06-01", "anthropic-beta": "experimental-cc-routine-2026-04-01"}
_TIMEOUT_SECONDS = 120
_FAILURES = {**dict.fromkeys((401, 403, 404), Failure.AUTHENTICATION), 429: Failure.RATE_LIMIT}
_FAILURES |= dict.fromkeys((500, 502, 503, 504, 529), Failure.OVERLOADED)


def connect(_session: Session, options: Options) -> Setup:
    connection = Connection(Runtime.CLAUDE_ROUTINE, url=inputs.url(options.url, gets_secret=True))
    if not (token := inputs.secret(options.token)):
        raise Invalid("a routine needs its token", hint="the CLI reads it from standard input")
    return Setup(connection, token, instructions=INSTRUCTIONS)


async def run(job: Job) -> None:
    import httpx

    headers = {**_HEADERS, "authorization": f"Bearer {job.secret}"}
    try:
        async with httpx.AsyncClient(timeout=_TIMEOUT_SECONDS) as client:
            response = await client.post(job.connection.url or "", json={"text": job.briefing}, headers=headers)
    except (httpx.ReadTimeout, httpx.ReadError, httpx.RemoteProtocolError):
        # The API has no idempotency key, so firing again could start a second session.
        job.record(Said.NOTE, "The routine gave no answer, and may have started. Waiting to hear from it.")
        job.hand_over()
        return
    except httpx.HTTPError as error:
        raise RunFailed(
            Failure.OVERLOADED, f"The routine cannot be reached: {str(error) or type(error).__name__}."
        ) from None
    said, link = response.reason_phrase, ""
    with suppress(ValueError, KeyError, TypeError):
        if response.is_success:
            link = str(response.json()["claude_code_session_url"])
        else:
            said = response.json()["error"]["message"]
    if not response.is_success:
        failure, wait = (
            _FAILURES.get(response.status_code, Failure.ERROR),
            job.retry_after(response.headers.get("retry-after")),
        )
        raise job.failure(failure, f"The routine answered {response.status_code}: {said}", wait)
    job.record(Said.NOTE, f"The routine started. {link}")
    job.hand_over(link if link.startswith("https://") else None)


DRIVER = Driver(connect, run)
