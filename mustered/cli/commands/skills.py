"""Commands for skills."""

from functools import partial
from typing import IO

import click

from mustered.chat import skills
from mustered.cli import clashes, dependents, options, output, text_input
from mustered.cli.commands import chat
from mustered.cli.invocation import Invocation, group
from mustered.registry.action import Json
from mustered.tracker.shapes import Page

_name = click.argument("name", shell_complete=options.SKILLS)


@group()
def skill() -> None:
    """List, write and run skills."""


@skill.view(Page[skills.Playbook])
def _playbooks(page: Json) -> None:
    rows = ((found["name"], found["path"], found["description"]) for found in page["items"])
    output.table(("SKILL", "FILE", "DESCRIPTION"), rows, stretch="DESCRIPTION")


@skill.view(skills.Playbook)
def _playbook(found: Json) -> None:
    if found["text"]:
        output.text(found["text"])
    else:
        output.note(f"{found['name']} has no playbook.")


@skill.command("add")
@_name
@text_input.body_options("playbook")
@options.propose
def add_playbook(cli: Invocation, name: str, body: str | None, file: IO[bytes] | None, editor: bool) -> None:
    """Add a playbook. Its first line describes it."""
    with text_input.written(body, file, editor) as text:
        cli.show(cli.call(skills.add_playbook, skill=name, text=text), output.saved)


@skill.command("edit")
@_name
@text_input.body_options("playbook")
@options.propose
def edit_playbook(cli: Invocation, name: str, body: str | None, file: IO[bytes] | None, editor: bool) -> None:
    """Write or replace a playbook."""
    was = cli.call(skills.get_playbook, skill=name)["text"]
    with text_input.written(body, file, editor, start=lambda: was) as text:
        cli.show(clashes.saved(partial(cli.call, skills.set_playbook, skill=name), "text", text, was), output.saved)


@skill.command("remove")
@_name
@options.propose
@dependents.yes
def delete_playbook(cli: Invocation, yes: bool, name: str) -> None:
    """Remove a playbook, with its folder if it has one."""
    dependents.warn(cli, "skill", name, yes=yes)
    cli.show(cli.call(skills.delete_playbook, skill=name), output.message)


@skill.command("run")
@_name
@click.argument("words", metavar="[MESSAGE]", nargs=-1)
def run_skill(cli: Invocation, name: str, words: tuple[str, ...]) -> None:
    """Have the chat agent follow a skill now, and print its reply."""
    chat.ask_once(cli, " ".join((f"/{name}", *words)), None)
