"""Writes the pages in docs/reference/ from the code. Run it from the top folder: .venv/bin/python -m docs.reference"""

import inspect
from collections import Counter
from pathlib import Path

import click

from mustered import features
from mustered.cli import main
from mustered.cli.invocation import common_options
from mustered.model.errors import MusteredError
from mustered.registry.action import doc_of
from mustered.rules.permissions import holders
from mustered.server import reference
from mustered.server.error_replies import status_of

FOLDER = Path(__file__).with_suffix("")
_NOTICE = "<!-- Generated from the code by `python -m docs.reference`. -->"
_OFTEN = 5
"""An option or argument that reads the same this often is explained once."""


def commands(command, name):
    """It and all below it, each as its context."""
    context = click.Context(command, info_name=name)
    if not command.hidden:
        yield context
    for child in command.list_commands(context) if isinstance(command, click.Group) else ():
        yield from commands(command.get_command(context, child), f"{name} {child}")


def cli_page():
    root = click.Context(main.mustered)
    sections = {
        title: [context for name in names for context in commands(main.mustered.get_command(root, name), name)]
        for title, names in main.headings().items()
    }
    everywhere = dict(option.get_help_record(root) for option in common_options())
    shared = _shared(each for section in sections.values() for c in section for each in _options(c, everywhere))
    yield "# CLI reference"
    yield "[CLI](../cli.md) covers output, references and search. Every command takes these, and `--help`:"
    yield _table(("Option", "Meaning"), ((f"`{flags}`", text) for flags, text in everywhere.items()))
    yield "These mean the same wherever a command lists them without an explanation:"
    yield _table(("Option", "Meaning"), ((f"`{flags}`", text) for flags, text in shared.items()))
    for title, section in sections.items():
        yield f"## {title}"
        for context in section:
            yield from _command(context, _options(context, everywhere), shared)


def _options(context, left_out):
    records = (each.get_help_record(context) for each in context.command.params if isinstance(each, click.Option))
    return [(flags, " ".join(text.split())) for flags, text in filter(None, records) if flags not in left_out]


def _command(context, options, shared):
    first, *rest = inspect.cleandoc(context.command.help).split("\n\n")
    is_group = isinstance(context.command, click.Group)
    usage = " ".join((context.info_name, *([] if is_group else context.command.collect_usage_pieces(context)[1:])))
    if " " not in context.info_name:
        yield f"### `{usage}`"
    yield f"**`{usage}`** {_line(first)}" if " " in context.info_name else _line(first)
    # Click keeps the lines of a paragraph that starts with a backspace.
    yield from (f"```{text[1:]}\n```" if text.startswith("\b") else _line(text) for text in rest)
    yield _bullets([(f"`{flags}`", "" if shared.get(flags) == text else text) for flags, text in options])


def api_page():
    actions = features.catalog()
    shared = _shared((name, text) for action in actions for name, _, text in reference.arguments(action) if text)
    yield "# API reference"
    yield reference.CONVENTIONS.strip()
    yield "[Server](../server.md#rest) has examples and limits, and [CLI](../cli.md#json) the shapes of the results."
    yield "## Errors"
    errors = sorted((_status(code), f"`{code}`", text) for code, text in reference.ERRORS.items())
    yield _table(("Status", "Code", "Meaning"), errors)
    yield "## MCP tools"
    yield (
        "Each tool is the action of that name below, and takes these of its arguments. A run on an item is "
        "[shown only some of them](../runtimes.md#the-tools-of-a-run). "
        "[Runtimes](../runtimes.md#pulling-over-mcp) says how to connect."
    )
    yield _table(("Tool", "Offered", "Arguments"), (_tool(action) for action in actions if action.is_tool))
    yield "## Routes"
    yield "After each route come its action and who may call it. An argument is a string unless it says otherwise."
    yield "These mean the same wherever a route lists them without an explanation:"
    yield _table(("Argument", "Meaning"), ((f"`{name}`", text) for name, text in shared.items()))
    for title, section in features.catalog().sections.items():
        yield f"### {title}"
        for action in section:
            who = holders(action.permission)
            yield f"**`{action.method} /api{action.path}`** (`{action.name}`, {who}) {action.doc}"
            yield _bullets([_argument(*each, shared) for each in reference.arguments(action)])
    yield "### Other routes"
    yield _table(("Route", "Does"), ((f"`{route}`", text) for route, text in reference.OTHER_ROUTES.items()))


def _status(code):
    return str(status_of(type("Error", (MusteredError,), {"code": code})("")))


def _tool(action):
    names = ", ".join(f"`{parameter.name}`" for parameter in action.parameters if doc_of(parameter).tool)
    return f"`{action.name}`", "Between runs" if action.waits else "Always" if action.tool else "In some runs", names


def _argument(name, notes, text, shared):
    notes = ", ".join(note for note in notes if note != "string")
    return f"`{name}`" + (f" ({notes})" if notes else ""), "" if shared.get(name) == text else text


def _shared(pairs):
    """Where a name has several texts, the most common one."""
    return dict(sorted(dict(pair for pair, count in Counter(pairs).most_common()[::-1] if count >= _OFTEN).items()))


def _bullets(pairs):
    """Those without a text share the first line."""
    bare = ", ".join(name for name, text in pairs if not text)
    return "\n".join(f"- {line}" for line in (bare, *(f"{name}: {text}" for name, text in pairs if text)) if line)


def _table(heads, rows):
    lines = ("| " + " | ".join(cell.replace("|", r"\|") for cell in row) + " |" for row in (heads, *rows))
    return "\n".join((next(lines), "|---" * len(heads) + "|", *lines))


def _line(text):
    return " ".join(text.split())


def pages():
    made = {"cli.md": cli_page(), "api.md": api_page()}
    return {FOLDER / name: "\n\n".join(filter(None, (_NOTICE, *parts))) + "\n" for name, parts in made.items()}


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8")
