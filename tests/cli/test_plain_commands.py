"""An action that names a command gets one, and no general action is left without."""

import json
import re
from collections.abc import Sequence
from enum import StrEnum
from inspect import signature
from pathlib import Path
from typing import Annotated

import click
import pytest
from click.testing import CliRunner

from docs import reference
from mustered import cli, features
from mustered.cli import output, plain_commands
from mustered.cli.invocation import Group
from mustered.cli.main import mustered
from mustered.model.errors import Unconfirmed
from mustered.model.frozen import frozen
from mustered.registry.action import Doc, action, action_of
from mustered.rules.permissions import Permission
from mustered.store.session import Session
from mustered.tracker import shapes
from mustered.tracker.shapes import Cursor, Done, Limit, Page


def test_every_general_action_has_a_command():
    """What only agents may do, or only some runs are offered, makes sense inside a run alone."""
    written = "".join(path.read_text() for path in Path(cli.__file__).parent.rglob("*.py"))

    def is_called(each):
        module = each.function.__module__.rpartition(".")[2]
        return re.search(rf"\b{module}(\.| import ){each.name}\b", written)

    general = [each for each in features.catalog() if each.permission is not Permission.AGENT and not each.offered]
    without = [each.name for each in general if not (each.command or is_called(each))]
    assert without == ["read_attachment"]  # It cuts a file down for a model, and `attachment` gives the file itself.


def test_each_command_that_an_action_names_is_found():
    """If one is not, its first word is no command of the action's feature, or `command_sources` leaves it out."""
    found = {each.info_name: each.command.callback for each in reference.commands(mustered, "mustered")}
    derived = [name for name, callback in found.items() if callback.__module__ == plain_commands.__name__]
    named = [" ".join(("mustered", *each.command_path)) for each in features.catalog() if each.command]
    assert sorted(derived) == sorted(named)


def test_each_view_prints_some_commands_result():
    """Otherwise an action whose type has changed would be printed in the plain way, unnoticed."""
    named = [each for each in features.catalog() if each.command]
    returned = {(*each.command_path[:-1], signature(each.function).return_annotation) for each in named}
    groups = [each for each in reference.commands(mustered, "mustered") if isinstance(each.command, Group)]
    assert {(*each.info_name.split()[1:], kind) for each in groups for kind in each.command.views} - returned == set()


class Size(StrEnum):
    SMALL = "small"
    LARGE = "large"


@frozen
class Pot:
    size: str
    owner: str | None
    plants: Sequence[str]
    depth: int
    drained: bool | None


@action(Permission.READ, "POST /pots", command="pot add SIZE [HANDLE]")
def add_pot(
    session: Session,
    size: Annotated[str, Doc("", choices=Size)],
    owner: Annotated[str | None, Doc("Who waters it.")] = None,
    plants: Annotated[Sequence[str], Doc("What grows in it.", metavar="NAME")] = (),
    depth: int = 3,
    drained: bool | None = None,
    was_size: str | None = None,
) -> Pot:
    """Add a pot."""
    return Pot(size, owner, plants, depth, drained)


@action(Permission.READ, "GET /pots", command="pot list")
def list_pots(session: Session, limit: Limit = 2, cursor: Cursor = None) -> Page[Pot]:
    return shapes.sliced(session.view, [Pot("small", None, ["mint", "sage"], n, None) for n in range(3)], limit, cursor)


@action(Permission.READ, "DELETE /pots", command="pot empty")
def empty_pots(session: Session, yes: bool = False) -> Done:
    if not yes:
        raise Unconfirmed("this empties every pot", hint="confirm with --yes")
    return Done("Emptied")


@pytest.fixture
def pot():
    return plain_commands.derive("pot", Group("pot"), map(action_of, (add_pot, list_pots, empty_pots)))


@pytest.fixture
def run(pot, ws):
    return lambda line, **options: CliRunner().invoke(pot, ["-C", str(ws.path), *line.split()], **options)


def test_arguments_and_options_follow_the_signature(run):
    given = json.loads(run("add LARGE bo --plant mint --plant sage --depth 0 --no-drained --json").stdout)
    assert given == {"size": "large", "owner": "bo", "plants": ["mint", "sage"], "depth": 0, "drained": False}
    assert run("add small").stdout == "size:          small\ndepth:         3\n"
    refused = ("add", "add huge", "add small --depth deep", "add small --was-size x", "list --cursor 1")
    assert [run(line).exit_code for line in refused] == [2] * len(refused)


def test_help_and_completion_come_from_the_docs(pot, run, ws, monkeypatch):
    shown = " ".join(run("add --help").stdout.split())
    assert "{small|large} [HANDLE] Add a pot. HANDLE: Who waters it. Options: --plant NAME What grows in it." in shown
    monkeypatch.chdir(ws.path)
    assert [each.value for each in pot.commands["add"].params[1].shell_complete(click.Context(pot), "d")] == ["dev"]


def test_a_page_is_a_table(run):
    shown = run("list")
    assert shown.stdout == "small\t\tmint, sage\t0\t\nsmall\t\tmint, sage\t1\t\n"
    assert shown.stderr == "Showing 2 of 3. Use --limit 0 for all.\n"


def test_only_a_terminal_is_asked_to_confirm(run, monkeypatch):
    assert (run("empty").exit_code, run("empty --yes").stderr) == (1, "Emptied\n")
    monkeypatch.setattr(output, "has_terminal", lambda: True)
    assert re.fullmatch(r"(?s)Careful: this empties every pot\.\nEmpty\? .*Emptied\n", run("empty", input="y").stderr)
