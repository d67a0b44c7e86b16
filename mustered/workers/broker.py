"""Celery, over Redis or Valkey. A message is a run's id, and only says that the run is worth asking for."""

import os
import ssl
from importlib.util import find_spec
from typing import TYPE_CHECKING
from urllib.parse import parse_qs, urlsplit

from mustered.model.errors import Invalid, MusteredError, Unreachable
from mustered.model.names import one_line

if TYPE_CHECKING:
    from celery import Celery

VARIABLE = "MUSTERED_BROKER_URL"
TASK = "mustered.run"
_SECONDS = 5
_TLS_OPTIONS = {"ssl_ca_certs", "ssl_certfile", "ssl_keyfile", "ssl_cert_reqs", "ssl_check_hostname"}


def configured() -> str | None:
    """The broker's URL, which may hold a password, so no error quotes it."""
    if not (url := os.environ.get(VARIABLE, "").strip()):
        return None
    try:
        parts = urlsplit(url)
        is_valid = parts.scheme in ("redis", "rediss") and parts.hostname and parts.port != 0
        int(parts.path.strip("/") or 0)
    except ValueError:
        is_valid = False
    if not is_valid:
        hint = "write it as redis://:PASSWORD@HOST:6379/0, or rediss://… for TLS, also for Valkey"
        raise Invalid(f"{VARIABLE} is not the URL of a Redis or Valkey server", hint=hint)
    # Kombu crashes on an option that it does not know.
    if parse_qs(parts.query, keep_blank_values=True).keys() - _TLS_OPTIONS:
        hint = f"it takes only {', '.join(sorted(_TLS_OPTIONS))}"
        raise Invalid(f"{VARIABLE} has an unknown option after its “?”", hint=hint)
    if not all(map(find_spec, ("celery", "redis", "websockets"))):
        hint = "install its extra, in Mustered's source folder: pip install '.[workers]'"
        raise MusteredError(f"{VARIABLE} is set, and what workers need is not installed", hint=hint)
    return url


def address(url: str) -> str:
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"


def application(url: str, queue: str) -> "Celery":
    """Each organization has a queue of its own."""
    from celery import Celery

    app = Celery("mustered", set_as_current=False)
    app.conf.update(
        # Unlike broker_url, these do not give way to another program's CELERY_BROKER_URL.
        broker_read_url=url,
        broker_write_url=url,
        broker_use_ssl={"ssl_cert_reqs": ssl.CERT_REQUIRED} if url.startswith("rediss:") else False,
        broker_transport_options={"socket_connect_timeout": _SECONDS, "socket_timeout": _SECONDS},
        broker_connection_max_retries=None,
        broker_connection_retry_on_startup=True,
        task_default_queue=queue,
        task_serializer="json",
        accept_content=["json"],
        task_ignore_result=True,
        # Together, these keep a busy worker from reserving a message that another could take.
        task_acks_late=True,
        worker_prefetch_multiplier=1,
        worker_cancel_long_running_tasks_on_connection_loss=False,
        # Whoever can write to the broker must not be able to steer or stop a worker.
        worker_enable_remote_control=False,
    )
    return app


def offer(app: "Celery", run_ids: list[str]) -> None:
    """With no runs, this only checks that the broker answers."""
    from kombu.exceptions import KombuError
    from redis import RedisError

    try:
        with app.connection_for_write() as connection:
            connection.ensure_connection(max_retries=0)
            for run_id in run_ids:
                app.send_task(TASK, (run_id,), connection=connection, retry=False, ignore_result=True)
    except (KombuError, RedisError, OSError) as error:
        raise Unreachable(f"the broker cannot be reached ({one_line(str(error)).rstrip('.')})") from None
