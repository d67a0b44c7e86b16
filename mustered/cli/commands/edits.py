"""Commands that change items."""

import base64
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import IO, Any

import click

from mustered.cli import clashes, item_views, options, output, text_input
from mustered.cli.invocation import Invocation, command, group
from mustered.files import layouts
from mustered.files.document import Document
from mustered.files.items import written
from mustered.model import input_limits, item_fields
from mustered.model.errors import Invalid, Refused, suggest
from mustered.model.item_fields import FieldKind, as_text
from mustered.model.words import counted
from mustered.registry.action import Json
from mustered.tracker import claims
from mustered.tracker.items import attachments, comments, deletion, edits, links, questions, reads
from mustered.tracker.shapes import ItemDetail

_IN_EDITOR = ("title", "status", "assignee", *item_fields.PLAIN, "parent")


_field_options = options.together(
    click.option("--parent", metavar="REF", shell_complete=options.REFS, help="The issue that it is a task of."),
    options.status,
    options.skill,
    options.assignee,
    *map(options.item_field, item_fields.INPUTS.values()),
)


_link_options = options.together(
    options.refs("--blocked-by", "An item that it waits for."),
    options.refs("--blocks", "An item that waits for it."),
    options.refs("--related", "An item that bears on it."),
    click.option("--duplicate-of", metavar="REF", shell_complete=options.REFS, help="The item that it repeats."),
)


@command()
@click.argument("title")
@text_input.body_options("description")
@options.board
@_field_options
@options.refs("--blocked-by", "An item that it waits for.")
@click.option("--label", "labels", multiple=True, help="A label; repeat for more.")
@click.option("--plan-first", is_flag=True, help="Hold its tasks until a person approves the plan.")
@options.propose
def new(cli: Invocation, body: str | None, file: IO[bytes] | None, editor: bool, **fields: Any) -> None:
    """File an issue, or with --parent a task."""
    text = text_input.given(body, file)
    with text_input.edited(text or "") if editor else nullcontext(text) as description:
        cli.show(cli.call(edits.create_item, description=description, **fields), item_views.item_line)


@group()
def issue() -> None:
    """Add an issue to a board, as `new` does."""


@group()
def task() -> None:
    """Add a task to an issue's plan, as `new --parent` does."""


issue.views[ItemDetail] = task.views[ItemDetail] = item_views.item_line


@command()
@options.ref
@click.option("--title", help="A new title.")
@text_input.body_options("description")
@_field_options
@click.option("--label", "add_labels", multiple=True, help="Add a label.")
@click.option("--remove-label", "remove_labels", multiple=True, help="Remove a label.")
@click.option("--plan-first/--no-plan-first", default=None, help="Hold its tasks until a person approves the plan.")
@options.propose
def edit(cli: Invocation, ref: str, body: str | None, file: IO[bytes] | None, editor: bool, **fields: Any) -> None:
    """Change an item.

    `none` clears a field, and an item with no assignee is routed by skill. With no option, the item opens in $EDITOR.
    """
    fields["description"] = text_input.given(body, file)
    changes = {name: value for name, value in fields.items() if value not in (None, ())}
    if not (changes or editor or output.has_terminal()):
        raise click.UsageError("Nothing to change. Give an option, or use --editor.")
    if changes and not editor:
        cli.show(cli.call(edits.update_item, ref=ref, **changes), item_views.item_line)
        return
    item = cli.call(reads.get_item, ref=ref, comments=1)
    shown = {key: item[key] for key in _IN_EDITOR} | {
        key: written(field, item[key]) for key, field in item_fields.PLAIN.items() if field.kind is FieldKind.NUMBER
    }
    start = Document.new(layouts.ITEM, shown, changes.pop("description", item["description"]))
    with text_input.edited(start.to_bytes().decode()) as text:
        changes |= _edits(item, Document.parse(text.encode(), layouts.ITEM))
        description = changes.pop("description")
        save = partial(cli.call, edits.update_item, ref=item["name"], version=item["version"], **changes)
        cli.show(clashes.saved(save, "description", description, item["description"]), item_views.item_line)


def _edits(item: Json, doc: Document) -> dict[str, Any]:
    for key in doc.fields.to_dict().keys() - set(_IN_EDITOR):
        raise Invalid(f"“{key}” cannot be edited here", hint=suggest(key, _IN_EDITOR))
    wanted = {key: list(doc.words(key)) if key in item_fields.LISTS else doc.text(key) for key in _IN_EDITOR}
    changed: dict[str, Any] = {
        key: value if key == "labels" else as_text(value)
        for key, value in wanted.items()
        if as_text(value) != as_text(item[key])
    }
    return changed | {"description": doc.body}


@command()
@options.ref
@click.argument("column", shell_complete=options.COLUMNS)
@click.option("--before", metavar="REF", shell_complete=options.REFS, help="Place it right above this item.")
@click.option("--after", metavar="REF", shell_complete=options.REFS, help="Place it right below this item.")
@options.propose
def move(cli: Invocation, column: str, **place: str | None) -> None:
    """Move an item to a column."""
    cli.show(cli.call(edits.move_item, status=column, **place), item_views.item_line)


@command()
@options.ref
@click.argument("text", required=False)
@text_input.from_file
@text_input.in_editor
@click.option("--now", is_flag=True, help="Start the agents that this wakes without the quiet period.")
@click.option("--keep-open", is_flag=True, help="On a question, comment without answering it.")
@options.propose
def comment(cli: Invocation, ref: str, text: str | None, file: IO[bytes] | None, editor: bool, **flags: bool) -> None:
    """Comment on an item, or answer a question."""
    with text_input.written(text, file, editor) as body:
        cli.show(cli.call(comments.comment, ref=ref, body=body, **flags), item_views.item_line)


@command()
@options.ref
@_link_options
@options.propose
def link(cli: Invocation, **arguments: Any) -> None:
    """Link an item to others."""
    cli.show(cli.call(links.link_items, **arguments), item_views.item_line)


@command()
@options.ref
@_link_options
@options.propose
def unlink(cli: Invocation, **arguments: Any) -> None:
    """Remove links."""
    cli.show(cli.call(links.unlink_items, **arguments), item_views.item_line)


@command()
@click.argument("ref", required=False, shell_complete=options.REFS)
@options.board
@click.option("--sync", is_flag=True, help="Count the claim only once the remote has accepted it.")
def claim(cli: Invocation, **arguments: Any) -> None:
    """Take an item, or the next ready one, and start it."""
    cli.show(cli.call(claims.claim, **arguments), item_views.item_line)


@command()
@options.ref
@click.argument("text", required=False)
@text_input.from_file
@text_input.in_editor
@click.option(
    "--to", metavar="HANDLE", shell_complete=options.HANDLES, help="Whom to ask. Whoever filed the issue, unless given."
)
@click.option("--choice", "choices", multiple=True, metavar="TEXT", help="An answer to offer; repeat for more.")
@click.option("--recommended", metavar="CHOICE", help="The choice that you recommend, by its text or its number.")
@options.propose
def ask(cli: Invocation, ref: str, text: str | None, file: IO[bytes] | None, editor: bool, **arguments: Any) -> None:
    """Ask a person a question that blocks an item until it is answered."""
    with text_input.written(text, file, editor) as question:
        cli.show(cli.call(questions.ask, ref=ref, question=question, **arguments), item_views.item_line)


@command()
@options.ref
@click.argument("text", required=False)
@text_input.from_file
@text_input.in_editor
def answer(cli: Invocation, ref: str, text: str | None, file: IO[bytes] | None, editor: bool) -> None:
    """Answer a question with the number of one of its choices, or in your own words."""
    with text_input.written(text, file, editor) as body:
        cli.show(cli.call(questions.answer, ref=ref, body=body), item_views.item_line)


@command()
@options.ref
@click.option("--yes", is_flag=True, help="Do not ask for confirmation.")
@options.propose
def delete(cli: Invocation, ref: str, yes: bool) -> None:
    """Delete an item with its tasks and comments."""
    if not (yes or cli.propose):
        item = cli.call(reads.get_item, ref=ref, comments=1)
        what = f"{item['ref']} “{item['title']}”" + (
            f" with its {counted(len(item['plan']), 'task')}" if item["plan"] else ""
        )
        if not output.has_terminal():
            raise Refused(f"this would delete {what}", hint="confirm with --yes")
        click.confirm(f"Delete {what}?", abort=True, err=True)
    cli.show(
        cli.call(deletion.delete_item, ref=ref), lambda result: output.note(f"Deleted {', '.join(result['deleted'])}")
    )


@command()
@options.ref
@click.argument("file", type=click.File("rb"))
@options.propose
def attach(cli: Invocation, ref: str, file: IO[bytes]) -> None:
    """Attach a file to an item, and print the Markdown that shows it."""
    content = base64.b64encode(file.read(input_limits.ATTACHMENT_BYTES + 1)).decode()
    result = cli.call(attachments.attach, ref=ref, name=Path(getattr(file, "name", "file")).name, content=content)
    cli.show(result, lambda attached: output.text(attached["markdown"]))
