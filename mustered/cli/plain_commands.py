"""Commands that are one call and one print. Each is derived from the action that names it."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from inspect import Parameter, signature
from typing import Annotated, Any, get_args, get_origin

import click

from mustered.cli import options, output, text_input
from mustered.cli.invocation import Command, Group, Invocation, View
from mustered.registry.action import Action, Doc, doc_of
from mustered.tracker.shapes import Done, Page

Decorator = Callable[[Any], Any]

_SAME_EVERYWHERE = {"board": options.board, "at": options.at, "propose": options.propose}
_UNLESS_DESCRIBED = {
    "assignee": options.assignee,
    "milestone": options.milestone,
    "priority": options.priority,
    "skill": options.skill,
    "status": options.status,
}
_COMPLETERS = {
    "board": options.BOARDS,
    "column": options.COLUMNS,
    "handle": options.HANDLES,
    "milestone": options.MILESTONES,
    "ref": options.REFS,
    "skill": options.SKILLS,
}
"""By what usage calls the value, or else by the argument's name."""


def derive(name: str, written: Group | None, actions: Iterable[Action]) -> click.Command:
    """The top-level command of that name: an action's own, or the group with its actions' commands added."""
    root = Group(commands={name: written} if written else None)
    for action in actions:
        if action.command_path[:1] == [name]:
            group: Any = root
            for word in action.command_path[:-1]:
                group = group.commands[word]
            group.add_command(_command(action, group))
    return root.commands[name]


def _command(action: Action, group: Group) -> Command:
    name, words = action.command_path[-1], action.command.split()[len(action.command_path) :]
    positional, rest = list(zip(words, action.parameters, strict=False)), action.parameters[len(words) :]
    returned = signature(action.function).return_annotation
    view = group.views.get(returned) or _view(returned)

    def run(cli: Invocation, /, **given: Any) -> None:
        if "description_file" in given:
            given["description"] = text_input.given(given["description"], given.pop("description_file"))
        arguments = {key: value for key, value in given.items() if value != ()}
        cli.show(cli.confirmed(action.function, f"{name.capitalize()}?", **arguments), view)

    decorators = [*(_argument(*each) for each in positional), *(each for one in rest for each in _options(one))]
    about = filter(None, (_about(*each) for each in positional))
    return click.command(name, cls=Command, help="\n\n".join((action.doc, *about)))(options.together(*decorators)(run))


def _about(word: str, parameter: Parameter) -> str:
    """Where only the command requires an argument, its text would say how to leave it out."""
    doc, is_alike = doc_of(parameter), word.startswith("[") == (parameter.default is not parameter.empty)
    return f"{word.strip('[.]')}: {doc.text}" if doc.text and is_alike and not doc.choices else ""


def _argument(word: str, parameter: Parameter) -> Decorator:
    doc = doc_of(parameter)
    return click.argument(
        parameter.name,
        metavar=None if doc.choices else word,
        required=not word.startswith("["),
        nargs=-1 if "..." in word else 1,
        type=_type(parameter),
        shell_complete=_completer(doc.metavar or word.strip("[.]"), parameter),
    )


def _options(parameter: Parameter) -> Iterator[Decorator]:
    name, doc = parameter.name, doc_of(parameter)
    if name == "cursor" or name.partition("_")[0] == "was":  # These are for a program that has read before.
        return
    if name == "limit":
        yield options.limit(parameter.default)
    elif name == "description":
        yield click.option("-b", "--body", name, metavar="TEXT", help=doc.text or "The description, in Markdown.")
        yield text_input.file_option("description_file")
    elif shared := _SAME_EVERYWHERE.get(name) or (not doc.text and _UNLESS_DESCRIBED.get(name)):
        yield shared
    else:
        yield _option(parameter, doc)


def _option(parameter: Parameter, doc: Doc) -> Decorator:
    kind, flag = _kind(parameter), parameter.name.replace("_", "-")
    if kind == bool | None or parameter.default is True:
        return click.option(f"--{flag}/--no-{flag}", default=None, help=doc.text)
    if kind is bool and parameter.default is parameter.empty:
        return click.option(f"--{flag}/--no-{flag}", default=None, required=True, help=doc.text)
    if kind is bool:
        return click.option(f"--{flag}", is_flag=True, help=doc.text)
    is_list = kind in (Sequence[str], Sequence[str] | None)
    return click.option(
        f"--{flag.removesuffix('s') if is_list else flag}",
        parameter.name,
        multiple=is_list,
        required=parameter.default is parameter.empty,
        type=_type(parameter),
        metavar=doc.metavar or ("N" if _type(parameter) is click.INT else None),
        shell_complete=_completer(doc.metavar, parameter),
        help=doc.text,
    )


def _kind(parameter: Parameter) -> object:
    annotation = parameter.annotation
    return get_args(annotation)[0] if get_origin(annotation) is Annotated else annotation


def _type(parameter: Parameter) -> click.ParamType[Any] | None:
    kind, doc = _kind(parameter), doc_of(parameter)
    if kind in (int, int | None):
        return click.INT
    if kind in (float, float | None):
        return click.FLOAT
    return click.Choice([each.value for each in doc.choices], case_sensitive=False) if doc.choices else None


def _completer(word: str, parameter: Parameter) -> options.Completer | None:
    return _COMPLETERS.get(word.lower()) or _COMPLETERS.get(parameter.name)


def _view(returned: object) -> View:
    return output.message if returned is Done else output.page if get_origin(returned) is Page else output.shape
