"""Commands that read the board."""

import sys
from pathlib import Path
from typing import Any

import click

from mustered.cli import item_views, options, output
from mustered.cli.invocation import Command, Invocation, command
from mustered.model import item_fields
from mustered.model.problems import Fault
from mustered.model.words import counted
from mustered.registry.action import Json, check_text, to_json
from mustered.store.session import Session
from mustered.tracker.items import reads

_WHOSE = "A handle, me, agents, people or unassigned."
_NAMED = ("title", "description", "comment", "label", "status", "assignee", "author", "skill", "priority", "type")
_SEARCH_HELP = f"""Search titles, descriptions, comments and journals.

QUERY holds words, "a phrase", a prefix*, OR, NOT, and the fields
{", ".join(dict.fromkeys((*_NAMED, *item_fields.FILTERS)))}, board and is, as in: login label:auth is:open
"""


@command("list")
@options.board
@options.status
@click.option("--assignee", metavar="WHO", shell_complete=options.HANDLES, help=_WHOSE)
@click.option("--label", multiple=True, help="Only items with this label.")
@options.milestone
@click.option("--parent", metavar="REF", shell_complete=options.REFS, help="Only the tasks of this issue.")
@click.option("--ready", is_flag=True, help="Only what can be started now.")
@click.option("--all", is_flag=True, help="Done items too.")
@options.limit()
@options.at
def list_command(cli: Invocation, **filters: Any) -> None:
    """List open items."""

    def render(page: Json) -> None:
        item_views.item_table(page["items"])
        output.page_note(page, "No items. File one with: mustered new TITLE")

    cli.show(cli.call(reads.list_items, **filters), render)


@command()
@options.ref
@options.at
def show(cli: Invocation, ref: str) -> None:
    """Show an item with its plan and comments."""
    cli.show(cli.call(reads.get_item, ref=ref, comments=0), item_views.item_page)


@command()
@options.ref
@options.limit(20)
@options.at
def comments(cli: Invocation, ref: str, limit: int) -> None:
    """List an item's comments, oldest first."""

    def render(page: Json) -> None:
        if sys.stdout.isatty():  # A table would cut each one short.
            item_views.comments(page["items"])
            output.page_note(page, "No comments.")
        else:
            output.page(page)

    cli.show(cli.call(reads.list_comments, ref=ref, limit=limit), render)


@command()
@click.argument("path")
def attachment(cli: Invocation, path: str) -> None:
    """Print an attached text, or send any attachment to a file.

    `mustered show REF` lists the paths of an item's attachments. With --json, `content` is the file in base64.
    """
    from base64 import b64encode

    def render(_: Json) -> None:
        if not sys.stdout.isatty():
            click.echo(data, nl=False)
        elif b"\0" in data:
            raise click.UsageError("This is not text. Send it to a file, with: > FILE")
        else:
            output.text(data.decode("utf-8-sig", errors="replace").replace("\r\n", "\n").removesuffix("\n"))

    check_text({"path": path})
    data = _attached(cli, path.removeprefix("/"))
    cli.show({"content": b64encode(data).decode()}, render)


def _attached(cli: Invocation, path: str) -> bytes:
    """The file as it is. `read_attachment` gives only what suits a model."""
    if cli.login:
        from urllib.parse import quote

        from mustered.cli import rest_client

        return b"".join(rest_client.download(cli.login, f"/files/{quote(path)}", {}))
    from mustered.tracker.items import attachments

    return Session.run(cli.workspace, cli.caller, lambda session: attachments.find(session, path)[1]())


@command()
@click.option("--needs", "only_needs", is_flag=True, help="Only what needs you, a line each.")
@options.limit()
def home(cli: Invocation, limit: int, only_needs: bool) -> None:
    """Show what needs you, what runs, waits and has failed, the pull requests, spend, your work and what shipped."""
    from mustered.cli import home_view
    from mustered.insights.home import needs, overview

    if only_needs:
        cli.show(cli.call(needs.list_needs, limit=limit), home_view.show_needs)
    else:
        cli.show(cli.call(overview.get_overview, limit=limit), home_view.show)


@command()
@click.option("--assignee", metavar="WHO", shell_complete=options.HANDLES, help=_WHOSE)
@click.option("--read", is_flag=True, help="Mark the notices shown as read.")
@options.limit()
def inbox(cli: Invocation, read: bool, **filters: Any) -> None:
    """Show your open work, questions and notices."""

    def render(page: Json) -> None:
        item_views.item_table(page["items"])
        told = (
            *((p["ref"], "plan", f"It waits for an approval: mustered plan show {p['ref']}") for p in page["plans"]),
            *((n["ref"], n["kind"], n["text"]) for n in page["notices"]),
        )
        output.table(("REF", "NOTICE", "TEXT"), told, stretch="TEXT")
        output.page_note(page, "No work is assigned.")
        if page["notices_total"] > len(page["notices"]):
            output.note(
                f"Showing {len(page['notices'])} of {counted(page['notices_total'], 'notice')}. Use --limit 0 for all."
            )

    result = cli.call(reads.get_inbox, **filters)
    cli.show(result, render)
    if read and result["notices"]:
        cli.call(reads.read_notices, up_to=result["notices"][0]["id"])


@click.command(cls=Command, help=_SEARCH_HELP)
@click.argument("query", nargs=-1, required=True)
@options.limit()
@options.at
def search(cli: Invocation, query: tuple[str, ...], limit: int) -> None:
    from mustered.tracker.items import item_search

    def render(page: Json) -> None:
        rows = ((i["ref"], i["status"], " · ".join(filter(None, (i["title"], i["excerpt"])))) for i in page["items"])
        journals = ((j["run"], "journal", f"{j['subject']} · {j['journal']['why']}") for j in page["journals"])
        output.table(("REF", "STATUS", "MATCH"), (*rows, *journals), stretch="MATCH")
        if page["journals"]:
            output.note(f"Matching journals: {page['journals_total']}. Read them with: mustered journal search")
        if page["items"] or not page["journals"]:
            output.page_note(page, "Nothing matches.")

    cli.show(cli.call(item_search.search, query=" ".join(query), limit=limit), render)


@command()
@click.argument("ref", required=False, shell_complete=options.REFS)
@options.board
@click.option("--people", "kind", flag_value="people", help="Only what people did.")
@click.option("--agents", "kind", flag_value="agents", help="Only what agents did.")
@click.option("--by", metavar="HANDLE", shell_complete=options.HANDLES, help="Only what this member did.")
@options.limit()
@options.at
def log(cli: Invocation, kind: str | None, by: str | None, **filters: Any) -> None:
    """Show who changed what, newest first."""
    from mustered.tracker.items import timeline

    def render(page: Json) -> None:
        rows = (
            (
                e["commit"][:8],
                output.moment(e["time"]),
                e["actor"],
                e["subject"],
                e["text"] + (f" (merged by {e['merged_by']})" if e["merged_by"] else ""),
            )
            for e in page["items"]
        )
        output.table(("COMMIT", "WHEN", "WHO", "WHAT", "CHANGE"), rows, stretch="CHANGE")
        output.page_note(page, "Nothing has happened yet.")

    cli.show(cli.call(timeline.project_timeline, by=by or kind, **filters), render)


@command()
@options.ref
def why(cli: Invocation, ref: str) -> None:
    """Say why an item is not moving, and what would move it."""
    from mustered.runs import why_waiting

    def render(result: Json) -> None:
        output.text(f"{result['ref']} {result['title']} ({result['state']})", bold=True)
        for reason in result["reasons"]:
            output.text(f"- {reason['text']}" + (f"\n  → {reason['fix']}" if reason["fix"] else ""))

    cli.show(cli.call(why_waiting.why, ref=ref), render)


@command()
@click.option("--fix", is_flag=True, help="Adopt new files and make the repairs that the daemon would.")
@click.option("--staged", is_flag=True, help="List only what committing the staged files would add.")
def check(cli: Invocation, fix: bool, staged: bool) -> None:
    """List what is wrong in the committed files.

    Exits 1 on any problem but a new file that only waits to be filed.
    """
    if fix and staged:
        raise click.UsageError("--fix works on committed files, so it cannot be used with --staged.")
    if staged:
        from mustered.tracker.sync.git_hooks import staged_problems

        found = to_json(staged_problems(cli.workspace, cli.folder or Path()))
        result: Json = {"items": found, "total": len(found), "next": None}
    elif fix:
        from mustered.tracker.sync.repair import repair

        result = cli.call(repair)
    else:
        result = cli.call(reads.list_problems)
    if cli.as_json:
        cli.show(result | {"problems": result["items"]}, print)
    else:
        for line in result.get("fixed", ()):
            output.note(f"fixed: {line}")
        for problem in result["items"]:
            output.text(output.problem_line(problem))
        if not (result["items"] or staged):
            output.note("No problems.")
    if any(problem["code"] != Fault.UNFILED for problem in result["items"]):
        raise click.exceptions.Exit(1)
