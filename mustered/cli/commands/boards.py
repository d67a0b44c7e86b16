"""Commands for boards, columns, values, guidelines and settings."""

from contextlib import nullcontext
from functools import partial
from typing import IO, Any

import click

from mustered.cli import clashes, dependents, options, output, text_input
from mustered.cli.invocation import Invocation, command, group
from mustered.files.paths import ORGANIZATION
from mustered.registry.action import Json
from mustered.tracker.boards import boards, guidance, guideline_templates
from mustered.tracker.shapes import Page

_column = click.argument("column", shell_complete=options.COLUMNS)
_skill = click.option("--skill", shell_complete=options.SKILLS, help="Unassigned items here go to this skill.")
_handoff = click.option("--handoff", metavar="SKILL", help="Work moved here is handed to this skill for review.")
_wip_limit = click.option("--wip-limit", metavar="N", help="How many items it should hold at most.")
_before = click.option("--before", metavar="COLUMN", shell_complete=options.COLUMNS, help="In front of this column.")
_after = click.option("--after", metavar="COLUMN", shell_complete=options.COLUMNS, help="Behind this column.")
_scope = click.argument("scope", metavar="[BOARD]", default=ORGANIZATION, shell_complete=options.BOARDS)


def _boards(found: list[Json]) -> None:
    rows = (
        (b["key"], b["name"], sum(c["count"] for c in b["columns"][:-1]), [c["name"] for c in b["columns"]])
        for b in found
    )
    output.table(("KEY", "NAME", "OPEN", "COLUMNS"), rows, stretch="COLUMNS")


def _text(found: Json) -> None:
    output.text(found["text"])


@group()
def board() -> None:
    """List, add, rename and remove boards."""


@board.view(Page[boards.BoardShape])
def _board_page(page: Json) -> None:
    _boards(page["items"])


@board.command("show")
@click.argument("key", required=False, shell_complete=options.BOARDS)
@options.at
def show_board(cli: Invocation, key: str | None) -> None:
    """Show a board's columns."""
    cli.show(cli.call(boards.get_board, board=key), _columns)


@board.view(boards.BoardShape)
def _board(found: Json) -> None:
    _boards([found])


@group()
def column() -> None:
    """Add, rename, reorder and remove a board's columns."""


@column.command("list")
@options.board
@options.at
def list_columns(cli: Invocation, board: str | None) -> None:
    """List the columns."""
    cli.show(cli.call(boards.get_board, board=board), _columns)


@column.view(boards.BoardShape)
def _columns(found: Json) -> None:
    rows = (
        (c["id"], c["name"], c["count"], c["skill"], c["handoff"], c["exempt"], c["wip_limit"])
        for c in found["columns"]
    )
    output.table(("ID", "NAME", "ITEMS", "SKILL", "HANDOFF", "EXEMPT", "WIP LIMIT"), rows)


@column.command("rename")
@_column
@click.argument("name")
@options.board
@options.propose
def rename_column(cli: Invocation, **arguments: Any) -> None:
    """Rename a column. Its items stay in it."""
    cli.show(cli.call(boards.update_column, **arguments), _columns)


@column.command("move")
@_column
@options.board
@_before
@_after
@options.propose
def move_column(cli: Invocation, **arguments: Any) -> None:
    """Reorder a column."""
    if bool(arguments["before"]) == bool(arguments["after"]):
        raise click.UsageError("Give either --before or --after.")
    cli.show(cli.call(boards.update_column, **arguments), _columns)


@column.command("edit")
@_column
@options.board
@_skill
@_handoff
@_wip_limit
@click.option("--exempt", metavar="SKILLS", help="Skills whose work agents may close without this hand-off, as a,b.")
@options.propose
def edit_column(cli: Invocation, exempt: str | None, **arguments: Any) -> None:
    """Set a column's default skill, hand-off or WIP limit. `none` clears one."""
    cli.show(cli.call(boards.update_column, exempt=None if exempt is None else [exempt], **arguments), _columns)


@column.command("remove")
@_column
@options.board
@click.option("--move-to", metavar="COLUMN", shell_complete=options.COLUMNS, help="The column that takes its items.")
@options.propose
@dependents.yes
def remove_column(cli: Invocation, yes: bool, **arguments: Any) -> None:
    """Remove a column."""
    dependents.warn(cli, "column", arguments["column"], arguments["board"], yes=yes)
    cli.show(cli.call(boards.remove_column, **arguments), _columns)


@group()
def value() -> None:
    """Read and set project values. They are not for secrets."""


@value.view(Page[guidance.ProjectValue])
def _values(page: Json) -> None:
    output.table(("KEY", "VALUE"), ((v["key"], v["value"]) for v in page["items"]), stretch="VALUE")
    output.page_note(page, "No values. Set one with: mustered value set KEY VALUE")


@value.view(guidance.ProjectValue)
def _value(found: Json) -> None:
    output.text(found["value"])


@value.command("set")
@click.argument("key")
@click.argument("value")
@options.board
@options.propose
def set_value(cli: Invocation, **arguments: Any) -> None:
    """Set a value."""
    cli.show(cli.call(guidance.set_value, **arguments), lambda found: output.note(f"Saved {found['key']}"))


@group()
def guidelines() -> None:
    """Read and edit the organization's or a board's guidelines."""


@guidelines.command("show")
@_scope
@options.at
def show_guidelines(cli: Invocation, scope: str) -> None:
    """Print a board's guidelines, or the organization's."""
    cli.show(cli.call(guidance.get_guidelines, scope=scope), _text)


@guidelines.command("edit")
@_scope
@text_input.body_options("guidelines")
@options.propose
def edit_guidelines(cli: Invocation, scope: str, body: str | None, file: IO[bytes] | None, editor: bool) -> None:
    """Replace a board's guidelines, or the organization's."""
    was = cli.call(guidance.get_guidelines, scope=scope)["text"]
    with text_input.written(body, file, editor, start=lambda: was) as text:
        save = partial(cli.call, guidance.set_guidelines, scope=scope)
        cli.show(clashes.saved(save, "text", text, was), output.saved)


@guidelines.command("update")
@click.argument("key", metavar="[BOARD]", required=False, shell_complete=options.BOARDS)
def update_guidelines(cli: Invocation, key: str | None) -> None:
    """Merge a newer pipeline template into a board's guidelines. A conflict opens in $EDITOR.

    The organization's guidelines and the starter playbooks are brought up to date too, unless you edited them."""
    update = cli.call(guideline_templates.get_template_update, board=key)
    if not update["available"]:
        cli.show(update, lambda _: output.note("The guidelines have the newest template."))
        return
    with nullcontext() if update["clean"] or not output.has_terminal() else text_input.edited(update["merged"]) as text:
        save = partial(cli.call, guideline_templates.take_template_update, board=key)
        cli.show(clashes.saved(save, "text", text, update["was"]), output.saved)
    if update["replaces"]:
        output.note(f"Also brought up to date, since nobody had edited them: {', '.join(update['replaces'])}")


@command()
@click.option("--name", help="The organization's name.")
@click.option("--timezone", help="The workspace's time zone, as Europe/Lisbon.")
@click.option(
    "--quiet-period", type=click.IntRange(0), metavar="SECONDS", help="How long an item rests before its agent wakes."
)
@click.option(
    "--chat-agent",
    metavar="HANDLE",
    shell_complete=options.HANDLES,
    help="Who answers in chat and runs scheduled skills; `none` leaves the choice to Mustered.",
)
@options.propose
def settings(cli: Invocation, **changes: Any) -> None:
    """Show or change the workspace's settings."""
    changing = any(change is not None for change in changes.values())
    result = (
        cli.call(guidance.update_settings, **changes) if changing or cli.propose else cli.call(guidance.get_settings)
    )

    def render(found: Json) -> None:
        limits = [f"{name}={value}" for name, value in found["limits"].items()]
        output.table(("SETTING", "VALUE"), (found | {"limits": limits}).items(), stretch="VALUE")

    cli.show(result, render)


@board.command("repo")
@click.argument("key", required=False, shell_complete=options.BOARDS)
@click.argument("url", required=False)
@click.option("--production", metavar="BRANCH", help="The repository's default branch, unless given.")
@click.option("--development", metavar="BRANCH", help="Where tasks are merged. The production branch, unless given.")
@click.option("--token", is_flag=True, help="Read a token for HTTPS from standard input.")
@click.option("--setup", metavar="CMD", help="What prepares a clone, such as `npm ci`. An empty one clears it.")
@click.option(
    "--check",
    "checks",
    metavar="CMD",
    multiple=True,
    help="What a merge must pass. They replace the earlier checks, and an empty one clears them.",
)
@click.option("--preview", metavar="CMD", help="What serves the app, for previews. An empty one clears it.")
@click.option("--minutes", type=int, metavar="N", help="Stop the set-up or a check after this long. 30 at first.")
@click.option("--unsandboxed/--sandboxed", default=None, help="Whether they may run on a machine that has no sandbox.")
@click.option(
    "--approval/--no-approval", default=None, help="Whether every merge by an agent waits for a person's approval."
)
@click.option(
    "--approval-for",
    metavar="PATH",
    multiple=True,
    help="A path whose change needs that, as in a .gitignore. They replace the earlier ones; an empty one clears.",
)
@click.option("--try", "trying", is_flag=True, help="Run them on the development branch now. A failure exits 1.")
@click.option("--stop", is_flag=True, help="Stop a trial that is under way.")
@click.option("--fetch", is_flag=True, help="Look for new commits and pull requests now.")
@click.option("--remove", is_flag=True, help="Detach the repository.")
def board_repository(cli: Invocation, **arguments: Any) -> None:
    """Show a board's repository, or attach one: a git URL, a folder, or owner/name on GitHub."""
    from mustered.cli.commands.board_repository import repo

    repo(cli, **arguments)


@board.command("submodules")
@click.argument("key", shell_complete=options.BOARDS)
@click.option("--allow", metavar="URL", help="Fetch this one with credentials. The board's agents can then read it.")
@click.option("--token", is_flag=True, help="With --allow: read a token for HTTPS from standard input.")
@click.option("--forbid", metavar="URL", help="Take this one off the list.")
def board_submodules(cli: Invocation, **arguments: Any) -> None:
    """Show the submodules of a board's repository, or say where they may be fetched from."""
    from mustered.cli.commands.board_submodules import submodules

    submodules(cli, **arguments)
