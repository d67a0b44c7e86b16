"""Arguments and options that several commands share, with their shell completion."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import TYPE_CHECKING, Any, TypeVar

import click

from mustered.cli.invocation import Invocation, remember
from mustered.model import item_fields
from mustered.model.errors import MusteredError
from mustered.model.item_fields import FieldKind, PlainField
from mustered.store.index import lists
from mustered.store.index.snapshot import Snapshot
from mustered.store.session import Session

if TYPE_CHECKING:
    from click.shell_completion import CompletionItem

F = TypeVar("F", bound=Callable[..., Any])
Completer = Callable[[click.Context, click.Parameter, str], list["CompletionItem"]]


def _completer(choices: Callable[[Snapshot, str], Iterable[tuple[str, str]]]) -> Completer:
    def complete(ctx: click.Context, _: click.Parameter, typed: str) -> list["CompletionItem"]:
        from click.shell_completion import CompletionItem

        cli = ctx.find_root().ensure_object(Invocation)
        with suppress(MusteredError):
            found = Session.run(cli.workspace, cli.caller, lambda session: dict(choices(session.view, typed)))
            return [
                CompletionItem(word, help=about)
                for word, about in found.items()
                if word.lower().startswith(typed.lower())
            ]
        return []

    return complete


REFS = _completer(
    lambda view, typed: (
        (i.ref, i.title) for i in lists.page(view, lists.OPEN & lists.ref_starting(typed), lists.Order.NUMBER, 200)
    )
)
HANDLES = _completer(lambda view, _: ((m.handle, m.name) for m in view.members.values()))
BOARDS = _completer(lambda view, _: ((b.key, b.name) for b in view.boards.values()))
COLUMNS = _completer(lambda view, _: ((c.id, c.name) for b in view.boards.values() for c in b.columns))
SKILLS = _completer(lambda view, _: ((skill, "") for m in view.members.values() for skill in m.skills))
MILESTONES = _completer(lambda view, _: ((m.name, m.title) for each in view.milestones.values() for m in each))
_METAVARS = {FieldKind.DAY: "DATE", FieldKind.NUMBER: "NUMBER"}


def item_field(field: PlainField) -> Callable[[Any], Any]:
    if field.key == "milestone":
        return milestone
    return click.option(
        f"--{field.key.replace('_', '-')}",
        metavar=_METAVARS.get(field.kind),
        shell_complete=_completer(lambda _view, _: ((choice.value, "") for choice in field.choices or ())),
        help=field.in_cli or field.about,
    )


ref = click.argument("ref", shell_complete=REFS)
handle = click.argument("handle", shell_complete=HANDLES)
board = click.option("--board", metavar="KEY", shell_complete=BOARDS, help="Which board, where there are several.")
status = click.option("--status", metavar="COLUMN", shell_complete=COLUMNS, help="A column's name or id.")
milestone = click.option("--milestone", metavar="NAME", shell_complete=MILESTONES, help="Its name or title, or none.")
priority = item_field(item_fields.PLAIN["priority"])
assignee = click.option("--assignee", metavar="HANDLE", shell_complete=HANDLES, help="A member, or me.")
skill = click.option("--skill", shell_complete=SKILLS, help="The skill it needs, which routes it.")
timezone = click.option("--timezone", metavar="ZONE", help="As Europe/Lisbon. The workspace's, unless given.")
description = click.option("-b", "--body", metavar="TEXT", help="The description, in Markdown.")
propose = click.option(
    "--propose",
    is_flag=True,
    expose_value=False,
    callback=remember,
    help="Put the change on a branch, for a person to accept.",
)
at = click.option(
    "--at",
    metavar="WHEN",
    expose_value=False,
    callback=remember,
    help="As it was at a date, such as 2027-01-31, yesterday or monday, or at a commit.",
)


def together(*options: Callable[[Any], Any]) -> Callable[[F], F]:
    """Several options as one decorator. The help lists them in this order."""

    def decorate(function: F) -> F:
        for option in reversed(options):
            function = option(function)
        return function

    return decorate


def limit(default: int = 50) -> Callable[[F], F]:
    return click.option(
        "--limit",
        type=click.IntRange(0),
        metavar="N",
        default=default,
        show_default=True,
        help="How many to show; 0 for all.",
    )


def refs(flag: str, about: str) -> Callable[[F], F]:
    return click.option(flag, metavar="REF", multiple=True, shell_complete=REFS, help=about)


pull_number = click.option(
    "--number", type=int, metavar="N", help="Which of the item's. Its newest open one, unless given."
)
