"""Making a CLI's login a known secret, so that it is masked in what an agent writes and refused in what it pushes."""

import asyncio
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from mustered.runs.job import Job
from mustered.runtimes.coding_clis import logins, vendors
from mustered.runtimes.coding_clis.vendors import Vendor
from mustered.store.state.records import Table
from mustered.store.state.vault import Undecryptable

# Codex's `env_key` only names a variable.
_SECRET_KEY = re.compile(r"(token|(?<!env_)key|secret|password|authorization|headers|^access|^refresh)$", re.IGNORECASE)
_EARLIER_KEPT = 8
"""A file that one run wrote may be pushed by a later one."""
_LOOK_SECONDS = 0.2

_LOGINS = Table("login", str)


@contextmanager
def masked(job: Job) -> Iterator[None]:
    if vendor := vendors.of(job.connection):
        _learn(job, vendor)
    watcher = asyncio.create_task(_follow(job, vendor))
    try:
        yield
    finally:
        watcher.cancel()


async def _follow(job: Job, vendor: Vendor | None) -> None:
    seen = None
    while vendor:
        await asyncio.sleep(_LOOK_SECONDS)
        if (login := logins.lendable(vendor, vendor.login)) != seen:
            seen = login
            _learn(job, vendor)


def _learn(job: Job, vendor: Vendor) -> None:
    pairs = (pair for name in vendor.files for pair in logins.texts(logins.lendable(vendor, name)))
    now = [word for key, value in pairs if _SECRET_KEY.search(key) for word in _last_words(value)]
    before: list[str] = []
    with suppress(Undecryptable):
        before = (_LOGINS.secret(job.db, vendor.name) or "").split()
    if (kept := [*now, *[word for word in before if word not in now][:_EARLIER_KEPT]]) != before:
        _LOGINS.put(job.db, vendor.name, vendor.name, "\n".join(kept))
    job.mask.learn(kept)


def _last_words(value: str) -> list[str]:
    """Of each line, which may be a header such as `Authorization: Bearer TOKEN`."""
    return [line.split()[-1] for line in value.splitlines() if line.strip()]
