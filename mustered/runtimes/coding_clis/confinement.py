"""A command runtime in the sandbox. It keeps its program, its login, and its way to its provider and to Mustered."""

import asyncio
import os
import re
import sys
from collections.abc import AsyncIterator, Iterable, Iterator, Sequence
from contextlib import ExitStack, asynccontextmanager, suppress
from dataclasses import replace
from pathlib import Path

from mustered.machines import package_caches, run_cleanup
from mustered.machines.machine import Here
from mustered.machines.network import address_rules
from mustered.machines.network.address_rules import Place
from mustered.machines.sandbox import command_line, engines, outbound_traffic, visible_files
from mustered.machines.sandbox.command_line import Cell
from mustered.machines.sandbox.engines import Sandbox
from mustered.model.connections import WRITABLE
from mustered.model.errors import Invalid
from mustered.model.runs import Failure, RunFailed
from mustered.runs.job import Job
from mustered.runtimes.coding_clis import vendors
from mustered.runtimes.coding_clis.logins import Loan
from mustered.store.state.runs import Said

HOOKS = "hooks"
"""The part of a run's private folder that its command can read, besides the JSON files."""
_RECONCILE_SECONDS = 0.2
# These name places outside, which do not exist inside.
_OUTSIDE = re.compile("|".join(("HOME", "TMPDIR", r"XDG_\w+", *(vendor.variable for vendor in vendors.ALL))))
_URL_NAMES = ("_URL", "_API_BASE")


def as_seen_inside(job: Job) -> Job:
    url, connection = (
        outbound_traffic.url_inside(job.url),
        replace(job.connection, hosts=(job.url, *job.connection.hosts)),
    )
    earlier = job.earlier and replace(job.earlier, follow_up=job.earlier.follow_up.replace(job.url, url))
    return replace(job, url=url, briefing=job.briefing.replace(job.url, url), earlier=earlier, connection=connection)


def lent_folder(job: Job) -> Path:
    """A confined CLI has it in place of its own."""
    return run_cleanup.private_folder(job.workspace, job.run.id) / "login"


async def python(job: Job) -> list[str]:
    """Runs a script where the command runs."""
    sandbox = await asyncio.to_thread(_sandbox, job) if job.connection.confined else None
    return command_line.python(sandbox) if sandbox else [sys.executable, "-I", "-S"]


@asynccontextmanager
async def confined(
    job: Job, argv: Sequence[str], variables: dict[str, str], presets_own: Iterable[str]
) -> AsyncIterator[tuple[list[str], dict[str, str]]]:
    """The command line and the environment to start in place of these. `presets_own` names some of the variables."""
    sandbox = await asyncio.to_thread(_sandbox, job)
    if sandbox is None:
        cause = engines.why_none(job.db)
        raise RunFailed(Failure.ERROR, f"It was connected to run in the sandbox, and there is none: {cause}.")
    vendor = vendors.of(job.connection)
    loan = Loan(vendor, lent_folder(job), to_renew=job.is_renewal) if vendor else None
    variables = {name: value for name, value in variables.items() if not _OUTSIDE.fullmatch(name)}
    variables |= {
        name: outbound_traffic.url_inside(value) for name, value in variables.items() if name.endswith(_URL_NAMES)
    }
    cell = replace(_cell(job, sandbox, loan), inherited=list(variables))
    if sandbox.is_container:
        # The engine's client needs the server's own environment. Its container gets only what is named.
        wanted = {*job.connection.env, *presets_own}
        named = [name for name in variables if name in wanted or name.startswith("MUSTERED_")]
        file = run_cleanup.container_file(job.workspace, job.run.id, sandbox.engine)
        cell, variables = replace(cell, inherited=named, container_file=file), {**os.environ, **variables}
        argv = [Path(argv[0]).name, *argv[1:]]
    with (
        package_caches.in_a_run(Here(job.workspace, job.db), cell) as cell,
        outbound_traffic.opened(job.workspace, job.db, sandbox, cell, list(_granted(job, loan))) as (prefix, proxy),
        ExitStack() as ending,
    ):
        if loan:
            ending.callback(loan.reconcile)
            ending.callback(asyncio.create_task(_keep_in_step(loan)).cancel)
        try:
            yield [*prefix, *argv], variables
        finally:
            for error in list(proxy.failures.values()):
                job.record(Said.OUTPUT, f"Sandbox: {error.message}.")


def _sandbox(job: Job) -> Sandbox | None:
    with Here.open(job.workspace) as here:
        return engines.find(here.state)


def _cell(job: Job, sandbox: Sandbox, loan: Loan | None) -> Cell:
    program, *arguments = map(Path, job.connection.command)
    shared = {Path(text.removesuffix(WRITABLE)): text.endswith(WRITABLE) for text in job.connection.folders}
    for path in (path for path in shared if not path.exists()):
        job.record(Said.NOTE, f"{path} is not shared with the command, since this machine does not have it.")
    writable, variables = {path: path for path in shared if shared[path]}, {}
    if loan:
        writable[inside := command_line.home(sandbox) / loan.vendor.folder] = loan.folder
        variables = {loan.vendor.variable: str(inside)} if loan.vendor.variable else {}
    private = run_cleanup.private_folder(job.workspace, job.run.id)
    readable = [
        *(path for part in ("*.json", HOOKS) for path in private.glob(part)),
        *(path for path in shared if not shared[path]),
        *(path for path in arguments if path.is_absolute() and os.access(path, os.F_OK) and path.is_file()),
    ]
    return Cell(job.folder, readable, [*visible_files.program(program), *visible_files.mustered()], writable, variables)


async def _keep_in_step(loan: Loan) -> None:
    while True:
        await asyncio.sleep(_RECONCILE_SECONDS)
        loan.reconcile()


def _granted(job: Job, loan: Loan | None) -> Iterator[Place]:
    """Its hosts, with Mustered among them, and each provider that the command has a login, a key or a URL for."""
    names = job.connection.env
    known = [v for v in vendors.ALL if (loan and v is loan.vendor) or any(name.startswith(v.keys) for name in names)]
    yield from (Place(host, address_rules.PORTS["https"]) for vendor in known for host in vendor.hosts)
    urls = [os.environ.get(name, "") for name in names if name.endswith(_URL_NAMES)]
    yield from _places((*job.connection.hosts, *urls, *(loan.urls if loan else ())))


def _places(texts: Iterable[str]) -> Iterator[Place]:
    for text in texts:
        with suppress(Invalid):
            yield address_rules.place(text)
