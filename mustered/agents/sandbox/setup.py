"""To come."""

from collections.abc import Iterator

from mustered.model.findings import Finding
from mustered.store.session import Session


def findings(session: Session) -> Iterator[Finding]:
    yield from ()
