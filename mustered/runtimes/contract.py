"""What each runtime's module declares as its `DRIVER`: how to connect it, check it and run it."""

from collections.abc import Awaitable, Callable, Iterable, Sequence

from mustered.model.connections import Connection
from mustered.model.frozen import frozen
from mustered.runs.job import Job
from mustered.store.session import Session

Fault = tuple[str, str | None]
"""What is wrong, and how to mend it where connecting again would not."""


@frozen
class Options:
    """What an operator gave `connect_agent`. Each runtime reads those that are for it."""

    provider: str | None
    model: str | None
    steps: int
    preset: str | None
    command: Sequence[str]
    env: Sequence[str]
    url: str | None
    token: str
    folders: Sequence[str]
    hosts: Sequence[str]
    unconfined: bool
    yes: bool


@frozen
class Setup:
    connection: Connection
    secret: str | None = None
    """It is stored encrypted, and given to each job."""
    shows_secret: bool = False
    """Mustered made it, so the operator sees it this once."""
    instructions: str | None = None


@frozen
class Driver:
    connect: Callable[[Session, Options], Setup]
    run: Callable[[Job], Awaitable[None]] | None = None
    """It returns, or raises `RunFailed`. A runtime that pulls its work has none."""
    faults: Callable[[Session, Connection], Iterable[Fault]] | None = None
    """For the doctor."""
