"""What previews need: an origin of their own, and a machine with a sandbox. They never run without either."""

from collections.abc import Iterator

from mustered.code.previews.origins import ORIGINS
from mustered.machines import sandbox_setup, worker_roster
from mustered.machines.machine import SERVER
from mustered.machines.sandbox import engines
from mustered.model.errors import Refused
from mustered.model.findings import Finding, Level
from mustered.store.session import Session
from mustered.store.state.repositories import REPOSITORIES


def machines(session: Session) -> list[str]:
    """Those with a sandbox. As the checks do, previews run on the workers if the server has them host its runs."""
    if worker_roster.broker(session.state):
        return [worker.name for worker in worker_roster.connected(session) if worker.sandbox]
    return [SERVER] if engines.find(session.state) else []


def find(session: Session) -> Refused | None:
    if (origins := ORIGINS.get(session.state, "")) and not origins.domain:
        return Refused(
            f"a preview needs a domain apart from Mustered's, and the server at {origins.server_url} has none",
            hint="have every name below a second domain point at the server, and start it with: "
            "mustered serve --preview-domain DOMAIN",
        )
    if machines(session):
        return None
    if worker_roster.broker(session.state):
        return Refused("a preview runs on a worker with a sandbox, and none is connected", "start one: mustered worker")
    return Refused(
        f"a preview runs only in a sandbox, and there is none: {engines.why_none(session.state)}",
        hint=sandbox_setup.how_to_get_one(sandbox_setup.get_sandbox(session)),
    )


def findings(session: Session) -> Iterator[Finding]:
    origins = ORIGINS.get(session.state, "")
    for key, repository in REPOSITORIES.all(session.state).items():
        if not (repository.preview and key in session.view.boards):
            continue
        if obstacle := find(session):
            yield Finding(Level.FAULT, f"previews of {key}", obstacle.message, obstacle.hint)
        else:
            where = f", at {origins.url('*')}" if origins else ""
            yield Finding(Level.OK, f"previews of {key}", f"`{repository.preview}`{where}")
