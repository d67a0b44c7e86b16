"""The builtin runtime: Mustered calls a provider's model itself."""

import asyncio
from collections.abc import Awaitable, Callable

from mustered.model.connections import Connection
from mustered.model.errors import Invalid
from mustered.model.runtimes import Runtime
from mustered.runs.job import Job
from mustered.runtimes.contract import Driver, Options, Setup
from mustered.runtimes.models import providers
from mustered.store.session import Session


def connect(session: Session, options: Options) -> Setup:
    if not options.model:
        raise Invalid("the builtin runtime needs a model", hint="give --model, one that supports tools")
    provider = providers.named(session, options.provider)
    return Setup(Connection(Runtime.BUILTIN, provider.name, options.model, options.steps))


async def run(job: Job) -> None:
    loop = await asyncio.to_thread(_load_loop)
    await loop(job)


def _load_loop() -> Callable[[Job], Awaitable[None]]:
    """litellm takes seconds to import."""
    from mustered.runtimes import builtin_loop

    return builtin_loop.run


DRIVER = Driver(connect, run)
