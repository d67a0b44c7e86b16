"""The `mustered` command. A subcommand's module is loaded only when it is used."""

import gc
import signal
import sys
from functools import cache
from importlib import import_module
from itertools import groupby

import click

from mustered import __version__
from mustered.cli.invocation import Command, Group, common_options
from mustered.features import FEATURES
from mustered.registry.action import declared_in
from mustered.store.git import git_processes

_OWNERS = {name: feature for feature in FEATURES for name in feature.commands.split()}
_ELSEWHERE = {
    **dict.fromkeys(("add", "create"), "new TITLE"),
    **dict.fromkeys(("close", "done"), "move REF done"),
    **dict.fromkeys(("ls", "status"), "list"),
    "assign": "edit REF --assignee HANDLE",
    "reopen": "move REF todo",
    "view": "show REF",
}
"""What other trackers call these."""


def headings() -> dict[str, list[str]]:
    return {heading: list(names) for heading, names in groupby(_OWNERS, lambda name: _OWNERS[name].heading)}


def _written(name: str) -> Command | Group | None:
    defined = vars(import_module(f"mustered.cli.commands.{_OWNERS[name].name}")).values()
    return next((each for each in defined if isinstance(each, Command | Group) and each.name == name), None)


@cache
def _load(name: str) -> click.Command:
    written = _written(name)
    if isinstance(written, Command):
        return written
    from mustered.cli import plain_commands

    actions = (each for part in _OWNERS[name].command_sources() for each in declared_in(part))
    return plain_commands.derive(name, written, actions)


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_OWNERS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return _load(cmd_name) if cmd_name in _OWNERS else None

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0] not in _OWNERS and not ctx.resilient_parsing:
            if instead := _ELSEWHERE.get(args[0]):
                raise click.UsageError(f"No such command '{args[0]}'. Try: mustered {instead}", ctx)
            raise click.NoSuchCommand(args[0], possibilities=list(_OWNERS), ctx=ctx)
        return super().resolve_command(ctx, args)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, names in headings().items():
            commands = {name: _written(name) or _load(name) for name in names}  # No subcommand is shown here.
            with formatter.section(title):
                formatter.write_dl([(name, c.get_short_help_str(formatter.width - 16)) for name, c in commands.items()])


@click.group(
    cls=_Commands,
    params=common_options(),
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
@click.version_option(__version__, prog_name="mustered")
def mustered() -> None:
    """A project board in git, worked by people and AI agents together."""


def _terminate(number: int, _frame: object) -> None:
    """A git that hangs would otherwise stay for good."""
    git_processes.end_for_good()
    signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)


def main() -> None:
    for stream in (sys.stdin, sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(encoding="utf-8", errors="surrogateescape")
    if signal.getsignal(signal.SIGTERM) is signal.SIG_DFL:
        signal.signal(signal.SIGTERM, _terminate)
    try:
        mustered(prog_name="mustered")
    finally:
        git_processes.end_for_good()
        gc.freeze()  # Spares the last collection, on the way out.
