"""Commands for line comments and reviews. They belong to `pr`."""

import sys
from typing import IO, Any

import click

from mustered.cli import options, output, text_input, thread_text
from mustered.cli.invocation import Command, Invocation
from mustered.code.reviews import actions
from mustered.model.errors import NotFound
from mustered.model.reviews import Side, Verdict
from mustered.model.words import counted
from mustered.registry.action import Json

_commit = click.option("--commit", metavar="SHA", help="The commit that you read. The latest, unless given.")
_text = options.together(click.argument("text", required=False), text_input.from_file, text_input.in_editor)
_draft = click.option("--draft", is_flag=True, help="Keep it to yourself until you send your review.")
_id = click.argument("comment", metavar="ID")


def _lines(_ctx: click.Context, _parameter: click.Parameter, typed: str | None) -> dict[str, int]:
    numbers = typed.split("-") if typed is not None else []
    if len(numbers) > 2 or not all(each.strip().isdecimal() for each in numbers):
        raise click.BadParameter("Give a number, or a range such as 12-14.")
    return dict(zip(("line", "start_line"), map(int, reversed(numbers)), strict=False))


@click.command("threads", cls=Command)
@options.ref
@click.option("--all", "everything", is_flag=True, help="Show the comments of resolved threads too.")
@click.option("--commit", metavar="SHA", help="Show where they are at this commit.")
@options.pull_number
def list_threads(cli: Invocation, *, everything: bool, **which: Any) -> None:
    """Show a pull request's reviews, its threads of line comments, and your drafts."""
    found = cli.call(actions.list_review_threads, **which)
    cli.show(found, lambda _: thread_text.discussion(found, everything=everything))


@click.command("comment", cls=Command)
@options.ref
@_text
@click.option("--path", required=True, metavar="FILE", help="From the repository's root, as `pr show` lists it.")
@click.option(
    "--line",
    "lines",
    metavar="N",
    callback=_lines,
    help="A line, or a range such as 12-14. Without it, the whole file.",
)
@click.option(
    "--side", type=click.Choice([side.value for side in Side]), help="With old, lines count as before the change."
)
@_draft
@_commit
@options.pull_number
def comment(
    cli: Invocation, text: str | None, file: IO[bytes] | None, editor: bool, lines: dict[str, int], **where: Any
) -> None:
    """Comment on a line or a range of an item's pull request."""
    with text_input.written(text, file, editor) as body:
        cli.show(cli.call(actions.comment_on_code, text=body, **lines, **where), _commented)


@click.command("reply", cls=Command)
@options.ref
@click.argument("thread", metavar="ID")
@_text
@_draft
@options.pull_number
def reply(cli: Invocation, text: str | None, file: IO[bytes] | None, editor: bool, **where: Any) -> None:
    """Reply in a thread. `pr threads` shows each one's id."""
    with text_input.written(text, file, editor) as body:
        cli.show(cli.call(actions.comment_on_code, text=body, **where), _commented)


@click.command("edit-comment", cls=Command)
@options.ref
@_id
@_text
@options.pull_number
def edit(cli: Invocation, comment: str, text: str | None, file: IO[bytes] | None, editor: bool, **which: Any) -> None:
    """Change the text of your own line comment, draft or review."""
    was = None

    def start() -> str:
        nonlocal was
        found = cli.call(actions.list_review_threads, **which)
        said = (
            *found["drafts"],
            *found["reviews"],
            *(each for thread in found["threads"] for each in thread["comments"]),
        )
        was = next((each["text"] for each in said if each["id"] == comment.lower()), None)
        if was is None:
            raise NotFound(f"there is no comment “{comment}”", hint="`mustered pr threads` lists them")
        return str(was)

    with text_input.written(text, file, editor, start=start) as body:
        cli.show(cli.call(actions.edit_review_comment, comment=comment, text=body, was=was, **which), _commented)


@click.command("delete-comment", cls=Command)
@options.ref
@_id
@options.pull_number
def delete(cli: Invocation, **which: Any) -> None:
    """Delete your own line comment or draft. Its replies stay."""
    cli.show(cli.call(actions.delete_review_comment, **which), output.message)


@click.command("resolve", cls=Command)
@options.ref
@click.argument("thread", metavar="ID")
@click.option("--reopen", is_flag=True, help="Open it again.")
@options.pull_number
def resolve(cli: Invocation, *, reopen: bool, **which: Any) -> None:
    """Mark a thread as settled."""
    found = cli.call(actions.reopen_thread if reopen else actions.resolve_thread, **which)
    cli.show(found, thread_text.heading)


@click.command("review", cls=Command)
@options.ref
@_text
@click.option("--approve", is_flag=True, help="Approve it. That merges nothing by itself.")
@click.option("--request-changes", is_flag=True, help="Send the task back to its author.")
@_commit
@options.pull_number
def review(cli: Invocation, text: str | None, file: IO[bytes] | None, editor: bool, **verdict: Any) -> None:
    """Send your review of an item's pull request, with your drafts."""
    if verdict["approve"] and verdict["request_changes"]:
        raise click.UsageError("Give --approve or --request-changes, not both.")
    with text_input.written("" if text is None and not file else text, file, editor) as body:
        cli.show(cli.call(actions.review_pull_request, text=body, **verdict), _reviewed)


def _commented(found: Json) -> None:
    """A program gets the id, and a person sees the code that they have hit."""
    if not sys.stdout.isatty():
        output.text(found["id"])
    elif found["draft"]:
        thread_text.draft(found["draft"])
    elif found["thread"]:
        thread_text.thread(found["thread"])
    else:
        output.note("The review's text is changed.")
    if found["draft"]:
        output.note("Nobody else sees it until you send it with `mustered pr review`.")


def _reviewed(found: Json) -> None:
    comments = f", with {counted(found['comment_count'], 'comment')}" * bool(found["comment_count"])
    did = Verdict(found["verdict"]).did
    output.text(f"You {did} pull request #{found['number']} at {found['commit'][:10]}{comments}.")
    holder = f", with {found['assignee']}" * bool(found["assignee"])
    output.note(f"{found['ref']} is in {found['status']}{holder}.")


COMMANDS = (list_threads, comment, reply, edit, delete, resolve, review)
