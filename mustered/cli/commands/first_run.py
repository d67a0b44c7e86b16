"""After `init` in a terminal: put the starter team to work with a coding CLI that is already installed."""

import shutil

import click

from mustered.admin import operators
from mustered.cli import output
from mustered.cli.commands import sandbox
from mustered.cli.commands.agents import make_test_run
from mustered.cli.invocation import Invocation
from mustered.model.connections import Preset
from mustered.model.errors import MusteredError
from mustered.model.runtimes import Runtime
from mustered.model.words import counted
from mustered.runs.slots import SLOTS_OFFERED
from mustered.runtimes import command_checks, connections
from mustered.store.session import Session

_KNOWN = {Preset.CLAUDE: "Claude Code", Preset.CODEX: "Codex"}


def offer(cli: Invocation) -> None:
    preset = next((preset for preset in _KNOWN if shutil.which(preset)), None)
    if preset is None:
        output.note("  Connect agents:  mustered agent connect --help")
        return
    caps = {limit["name"]: limit["value"] for limit in cli.call(operators.get_limits)["limits"]}
    team = [agent["handle"] for agent in cli.call(connections.list_agents)["items"]]
    obstacle = Session.run(cli.workspace, cli.caller, lambda session: command_checks.obstacle(session, preset))
    where = (
        f"It would run unconfined, as you, on whatever the board's items ask for: {obstacle}."
        if obstacle
        else "It would run in a sandbox, where it sees its own folder and none of your other files."
    )
    output.note(
        f"\n{_KNOWN[preset]} is installed. It can run {', '.join(team)} on your own login.\n"
        f"{where}\n"
        f"Caps: {counted(caps['daily_runs'], 'run')} and ${caps['daily_dollars']:g} a day, "
        f"{counted(caps['run_minutes'], 'minute')} a run."
    )
    if not click.confirm("Connect the team and make a test run?", err=True):
        return
    for handle in team:
        cli.call(connections.connect_agent, handle=handle, runtime=Runtime.COMMAND, preset=preset, yes=bool(obstacle))
    if not obstacle:
        sandbox.ask_about_network(cli)
    try:
        make_test_run(cli, "pm")
    except MusteredError as error:
        output.note(f"The team is connected, but {error.message}\nMend that, then: mustered agent test pm")
    else:
        output.note("The team is connected, and it works. Agents run while `mustered serve` does.")
    output.note(
        f"Each has one run at a time. To build several tasks at once: mustered agent parallel dev {SLOTS_OFFERED}"
    )
