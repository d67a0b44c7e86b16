"""Commands that connect agents: providers, connections, operators and the doctor."""

import shlex
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import click

from mustered import features
from mustered.cli import findings, options, output, text_input, transcripts
from mustered.cli.commands.sandbox import full_path
from mustered.cli.invocation import Invocation, command, group
from mustered.model.connections import Preset, ProviderKind
from mustered.model.errors import MusteredError
from mustered.model.runtimes import Runtime
from mustered.model.words import counted
from mustered.registry.action import Json
from mustered.runs import run_actions
from mustered.runs.slots import SLOTS_OFFERED
from mustered.runtimes import connections
from mustered.tracker.shapes import Page
from mustered.tracker.sync import leadership

_fallback = click.option(
    "--fallback", type=int, metavar="N", help="The fallback with this number, in place of the first connection."
)
_KINDS = click.Choice([kind.value for kind in ProviderKind])


def _how(connection: Json) -> str:
    if not connection:
        return "not connected"
    details = (
        connection["preset"],
        shlex.join(connection["command"]),
        connection["provider"],
        connection["model"],
        connection["url"],
        connection["command"] and ("(confined)" if connection["confined"] else "(unconfined)"),
        connection["parallel"] > 1 and f"({counted(connection['parallel'], 'run')} at once)",
    )
    return " ".join(filter(None, (connection["runtime"], *details)))


def _agents(found: list[Json]) -> None:
    rows = (
        (
            *(a["handle"], a["paused"] or (a["working_on"] and f"working on {a['working_on']}") or "idle"),
            *(a["waiting_runs"], a["used"]["runs"], _how(a["connection"])),
        )
        for a in found
    )
    output.table(("AGENT", "NOW", "WAITING", "RUNS TODAY", "CONNECTION"), rows, stretch="CONNECTION")
    for each in found:
        _note_fallbacks(each)
        _note_ceiling(each)
        if held := each["held"]:
            output.note(f"{each['handle']} waits: {held['text']}\n  → {held['fix']}")


def _note_fallbacks(found: Json) -> None:
    for each in found["connections"] if len(found["connections"]) > 1 else ():
        number, paused = each["connection"]["fallback"], each["paused"]
        state = f"{each['label']} is {'in use' if each['in_use'] else 'ready'}"
        which = f"fallback {number}" if number else "first connection"
        output.note(f"{found['handle']}'s {which}: {paused['text'] if paused else state}")


def _note_ceiling(found: Json) -> None:
    if ceiling := found["ceiling"]:
        slots = f"{found['handle']} has {found['connection']['parallel']} slots"
        output.note(f"{slots}, but {ceiling['text']}. To use them all: {ceiling['fix']}")


@group()
def agent() -> None:
    """Connect agents, test them, and see their briefings."""


@agent.view(Page[connections.AgentShape])
def _agent_page(page: Json) -> None:
    _agents(page["items"])


@agent.command("connect")
@options.handle
@click.argument("runtime", type=click.Choice([runtime.value for runtime in Runtime]))
@click.argument("command", metavar="[-- ARGV...]", nargs=-1)
@click.option("--provider", metavar="NAME", help="The provider of a builtin agent.")
@click.option("--model", help="The model of a builtin agent or a preset.")
@click.option("--steps", type=int, metavar="N", help="The most tool calls in one run.")
@click.option("--parallel", type=int, metavar="N", help="How many runs it may have at once.")
@click.option("--preset", type=click.Choice([preset.value for preset in Preset]), help="How a command is driven.")
@click.option("--env", metavar="NAME", multiple=True, help="Pass a command this variable of the server's.")
@click.option("--url", help="Where a webhook or a claude-routine gets the briefing.")
@click.option(
    "--folder", "folders", metavar="PATH[:rw]", multiple=True, help="Let a command read this too, or write to it."
)
@click.option("--host", "hosts", metavar="HOST[:PORT]", multiple=True, help="Let a command reach this too.")
@click.option("--unconfined", is_flag=True, help="Run a command outside the sandbox.")
@click.option("--yes", is_flag=True, help="Agree that a command runs outside any sandbox.")
@_fallback
def connect_agent(cli: Invocation, **arguments: Any) -> None:
    """Choose how an agent gets its work.

    With --fallback 1, 2 and so on, it sets the connections that are tried in that order while the first is limited,
    spent or down. A routine's token is asked for, or read from standard input.
    """

    def render(connected: Json) -> None:
        if connected["signing_secret"]:
            output.note("The receiver checks signatures with this secret, which is shown this once:")
        elif connected["instructions"]:
            output.note("Put this in the routine's instructions, and allow this server's domain in its network access:")
        number = arguments["fallback"]
        made = next(each["connection"] for each in connected["connections"] if each["connection"]["fallback"] == number)
        output.text(connected["signing_secret"] or connected["instructions"] or _how(made))
        if number:
            output.note(f"Connected. Try it with: mustered agent test {connected['handle']} --fallback {number}")
            _note_fallbacks(connected)
            return
        output.note(f"Connected. Try it with: mustered agent test {connected['handle']}")
        if connected["connection"]["parallel"] == 1 and not arguments["parallel"]:
            more = f"mustered agent parallel {connected['handle']} {SLOTS_OFFERED}"
            output.note(f"It has one run at a time. For more: {more}")
        _note_ceiling(connected)

    arguments["folders"] = [full_path(folder) for folder in arguments["folders"]]
    asks_for = Runtime(arguments["runtime"]).abilities.asks_for
    token = text_input.secret(asks_for) if asks_for else None
    cli.show(cli.confirmed(connections.connect_agent, "Connect it?", token=token, **arguments), render)


@agent.view(connections.AgentShape)
def _agent(found: Json) -> None:
    _agents([found])


@agent.command("test")
@options.handle
@_fallback
def try_agent(cli: Invocation, handle: str, fallback: int | None) -> None:
    """Make a short run that checks an agent's connection."""
    tested = f"{handle}'s fallback {fallback}" if fallback else handle
    cli.show(make_test_run(cli, handle, fallback), lambda _: output.note(f"{tested} works."))


def make_test_run(cli: Invocation, handle: str, fallback: int | None = None) -> Json:
    run = cli.call(connections.start_test_run, handle=handle, fallback=fallback)
    if run["note"]:
        output.note(f"{run['note']} Ctrl-C cancels it.")
    try:
        with a_server_for(cli, run["id"]):
            run = transcripts.follow(cli, run["id"], full=False, wait=True)
    except KeyboardInterrupt:
        if not cli.call(run_actions.get_run, id=run["id"])["ended"]:
            cli.call(run_actions.cancel_run, id=run["id"])
        raise
    if run["status"] != "completed":
        raise MusteredError(
            f"the test run of {handle} failed: {run['note']}", hint=f"mustered run show {run['id']} --full"
        )
    return run


@contextmanager
def a_server_for(cli: Invocation, run_id: str) -> Iterator[None]:
    """Where none is running, one is started that hosts this run and no other."""
    if cli.login or leadership.is_dispatching(cli.workspace):
        yield
        return
    python = (sys.executable, "-P")  # Otherwise it would import from the current folder, where a commit can write.
    argv = [*python, "-m", "mustered", "serve", str(cli.folder or "."), "--port", "0", "--only-run", run_id]
    with subprocess.Popen(argv, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server:
        try:
            if not (server.stdout and server.stdout.readline()):
                raise MusteredError("no server could be started for the run", hint="`mustered serve` says why")
            yield
        finally:
            server.terminate()


@group()
def provider() -> None:
    """Add, change and remove model providers."""


def _provider(found: Json) -> None:
    output.table(("NAME", "KIND", "URL"), [(found["name"], found["kind"], found["url"])], stretch="URL")


@provider.command("add")
@click.argument("name")
@click.option("--kind", required=True, type=_KINDS, help="Whose API it speaks.")
@click.option("--url", help="The API's base URL, where it is not the provider's own.")
def add_provider(cli: Invocation, **arguments: Any) -> None:
    """Add a provider. Its key is asked for, or read from standard input."""
    cli.show(cli.call(connections.add_provider, key=text_input.secret("API key"), **arguments), _provider)


@provider.command("edit")
@click.argument("name")
@click.option("--kind", type=_KINDS, help="Whose API it speaks.")
@click.option("--url", help="The API's base URL, or none for the provider's own.")
@click.option("--no-key", is_flag=True, help="Remove its key, as for a local model.")
def edit_provider(cli: Invocation, **arguments: Any) -> None:
    """Change a provider. A new key is asked for, or read from standard input; a blank one keeps the old."""
    key = None if arguments["no_key"] else text_input.secret("API key (blank keeps it)")
    cli.show(cli.call(connections.update_provider, key=key, **arguments), _provider)


@group()
def operator() -> None:
    """Choose who may set connections, secrets and limits."""


@operator.view(Page[str])
def _operators(page: Json) -> None:
    output.table(("HANDLE",), ([handle] for handle in page["items"]))


@command()
def doctor(cli: Invocation) -> None:
    """Look for set-up faults. Exits 1 if there is one."""
    findings.show(cli, cli.call(features.doctor))
