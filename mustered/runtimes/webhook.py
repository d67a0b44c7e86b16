"""The webhook runtime: the briefing is posted to a URL, signed as Standard Webhooks."""

import base64
import json
import secrets

from mustered.model.connections import Connection
from mustered.model.runs import Failure, RunFailed
from mustered.model.runtimes import Runtime
from mustered.model.times import stamp
from mustered.runs.job import Job
from mustered.runtimes.contract import Driver, Options, Setup
from mustered.store.session import Session
from mustered.store.state.runs import Said
from mustered.tracker import inputs

_WAITS = (5, 30, 120, 300)
_LONGEST_WAIT = 600
_TIMEOUT_SECONDS = 30


def connect(_session: Session, options: Options) -> Setup:
    connection = Connection(Runtime.WEBHOOK, url=inputs.url(options.url, gets_secret=True))
    return Setup(connection, "whsec_" + base64.b64encode(secrets.token_bytes(32)).decode(), shows_secret=True)


async def run(job: Job) -> None:
    """Every attempt has the same delivery id, so the receiver can tell a repeat."""
    import httpx
    from standardwebhooks import Webhook

    run, delivery = job.run, f"msg_{job.run.id}"
    data = {
        "run": run.id,
        "agent": run.agent,
        "ref": run.ref or None,
        "errand": run.errand or None,
        "briefing": job.briefing,
        "url": job.url,
        "token": job.token,
    }
    body = json.dumps({"type": "run.started", "timestamp": stamp(job.workspace.clock()), "data": data})
    async with httpx.AsyncClient(timeout=_TIMEOUT_SECONDS) as client:
        for wait in (*_WAITS, None):
            now, asked_to_wait = job.workspace.clock(), None
            headers = {
                "content-type": "application/json",
                "webhook-id": delivery,
                "webhook-timestamp": str(int(now.timestamp())),
                "webhook-signature": Webhook(job.secret or "").sign(delivery, now, body),
            }
            try:
                async with client.stream("POST", job.connection.url or "", content=body, headers=headers) as response:
                    status, asked_to_wait = response.status_code, job.retry_after(response.headers.get("retry-after"))
                said = f"The webhook answered {status}."
            except httpx.HTTPError as error:
                status, said = 503, f"The webhook did not answer: {str(error) or type(error).__name__}."
            job.record(Said.NOTE, said)
            if 200 <= status < 300:
                job.hand_over()
                return
            if status in (401, 403, 410):
                raise RunFailed(Failure.AUTHENTICATION, f"{said} Check its URL and its signing secret.")
            if status < 500 and status not in (408, 429):
                raise RunFailed(Failure.ERROR, said)
            if wait is None:
                raise RunFailed(Failure.RATE_LIMIT if status == 429 else Failure.OVERLOADED, said, asked_to_wait)
            await job.sleep(min(max(wait, asked_to_wait or 0), _LONGEST_WAIT))


DRIVER = Driver(connect, run)
