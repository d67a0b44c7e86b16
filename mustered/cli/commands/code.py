"""Commands for a board's repository, its pull requests and its releases."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import click

from mustered.cli import options, output, patch_text, review_commands
from mustered.cli.invocation import Invocation, command, group
from mustered.code import repositories
from mustered.code.merge_queue import merges, reverts
from mustered.code.pulls import own_checks, personal_clones, pull_requests, releases
from mustered.code.reviews import actions as review_actions
from mustered.code.tools import branch_tools, hand_offs
from mustered.model.words import counted
from mustered.registry.action import Json, to_json


def _pulls(found: list[Json]) -> None:
    rows = (
        (f"#{p['number']}", p["refs"], p["state"], f"{p['head']} → {p['base']}", p["author"], p["title"], p["url"])
        for p in found
    )
    output.table(("PULL", "ITEMS", "STATE", "BRANCHES", "AUTHOR", "TITLE", "URL"), rows, stretch="TITLE")


def _commits(found: list[Json]) -> None:
    rows = ((c["id"][:10], "merged" * c["merged"], c["author"], output.moment(c["time"]), c["subject"]) for c in found)
    output.table(("COMMIT", "STATE", "AUTHOR", "TIME", "SUBJECT"), rows, stretch="SUBJECT")


def _summary(found: Json) -> None:
    output.text(f"#{found['number']} {found['title']}", bold=True)
    output.text(f"{found['state']}: {found['head']} → {found['base']}, by {found['author']}, at {found['commit'][:10]}")
    for line in filter(None, (found["url"], found["conflict"] and f"It conflicts: {found['conflict']}", found["body"])):
        output.text(line)
    if found["approvers"]:
        output.text(f"It waits for {' and '.join(found['approvers'])} or an admin.")
    output.table(("CHECK", "OUTCOME", "URL"), ((c["name"], c["outcome"], c["url"]) for c in found["checks"]))
    for line in (*_notes(found), *(c["summary"] for c in found["checks"] if c["outcome"] == "failed" and c["summary"])):
        output.text(line)
    _commits(found["commits"])
    files = ((file["path"], file["added"], file["removed"], file["old_path"]) for file in found["files"])
    output.table(("FILE", "ADDED", "REMOVED", "RENAMED FROM"), files)
    for warning in found["warnings"]:
        output.text(f"warning: {warning['path']} {warning['text']}", fg="yellow")
    _ships(found["ships"], output.text)
    if found["stale"]:
        output.note(f"This is how it was last seen: {found['stale']}.")


def _ships(found: Json | None, say: Callable[[str], None]) -> None:
    """Lines, since a table would cut the flags off."""
    if not found:
        return
    say(f"\n{found['summary']}")
    for item in found["items"]:
        indent = "  " * (1 + bool(item["parent"]))
        say(f"{indent}{item['ref']} {item['title']}")
        for flag in item["flags"]:
            say(f"{indent}  ! {flag}")
    for commit in found["commits"]:
        say(f"  {commit['id'][:10]} {commit['subject']} (by {commit['author']}, of no item)")
    if rest := found["item_count"] + found["commit_count"] - len(found["items"]) - len(found["commits"]):
        say(f"  …and {rest:,} more")


@group()
def pr() -> None:
    """Read, review and merge pull requests, and ask for releases."""


for _each in review_commands.COMMANDS:
    pr.add_command(_each)


@pr.command("list")
@click.argument("ref", required=False)
@options.board
def list_pulls(cli: Invocation, ref: str | None, board: str | None) -> None:
    """List the open pull requests, or an item's with its branches and commits."""

    def of_item(found: Json) -> None:
        _pulls(found["pulls"])
        output.table(("BRANCH", "COMMIT"), ((branch["name"], branch["commit"][:10]) for branch in found["branches"]))
        _commits(found["commits"])
        for each in found["conflicts"]:
            output.note(f"{each['ref']} would conflict with {each['other']} in {', '.join(each['files'])}")

    def of_all(page: Json) -> None:
        _pulls(page["items"])
        output.page_note(page, "No pull request is open.")

    if ref:
        cli.show(cli.call(repositories.get_code, ref=ref), of_item)
    else:
        cli.show(cli.call(pull_requests.list_pull_requests, board=board), of_all)


@pr.command("show")
@options.ref
@click.option("--path", help="Only this file's diff.")
@click.option("--since", metavar="COMMIT", help="Only what changed after this commit, less what came from the base.")
@options.pull_number
def show_pull(cli: Invocation, ref: str, path: str | None, since: str | None, number: int | None) -> None:
    """Read an item's pull request, with its diff and checks. A terminal also shows open threads at their lines."""

    def with_diff(found: Json) -> None:
        said = cli.call(review_actions.list_review_threads, ref=ref, number=found["number"])
        _summary(found)
        unresolved = [thread for thread in said["threads"] if not thread["is_resolved"]]
        # With --since, the old side's lines are not the base's.
        placed = [thread for thread in unresolved if not since or thread["side"] == "new"]
        placed = placed if said["commit"] == found["commit"] else []
        rest = patch_text.show(found["diff"], placed) + len(unresolved) - len(placed)
        if found["is_cut"]:
            output.note("The diff goes on. Read one file with --path.")
        if rest:
            output.note(f"{counted(rest, 'open thread is', 'open threads are')} not shown: mustered pr threads {ref}")
        patch_text.note_unsent(said["unsent"])

    cli.show(cli.call(pull_requests.get_pull_request, ref=ref, path=path, since=since, number=number), with_diff)


@pr.command("checkout")
@options.ref
@click.option("--into", type=click.Path(file_okay=False, path_type=Path), metavar="DIR", help="Your clone of the code.")
@options.pull_number
def check_out(cli: Invocation, into: Path | None, **which: str | None) -> None:
    """Check out an item's pull request in your own clone of the code.

    Run it again to get new commits. It never forces, stashes or resets, and runs none of the clone's hooks."""
    clone = personal_clones.find(*([into] if into else filter(None, (cli.folder, Path()))))
    pull = cli.call(pull_requests.get_pull_request, **which)
    boards = {ref.rpartition("-")[0] for ref in pull["refs"]}
    url = next(each["url"] for each in cli.call(repositories.list_repositories)["items"] if each["board"] in boards)
    source = personal_clones.Source(url, pull["head"], pull["commit"], is_open=pull["state"] == "open")

    def tell(done: Json) -> None:
        state = "" if source.is_open else f", which is {pull['state']}"
        output.note(f"{done['folder']} is on {done['branch']} at {done['commit'][:10]}, for #{pull['number']}{state}.")
        for line in done["notes"]:
            output.note(line)

    cli.show(to_json(personal_clones.check_out(clone, source, may_prompt=output.has_terminal())), tell)


@pr.view(hand_offs.Finished)
def _finished(found: Json) -> None:
    output.message(found)


@pr.command("finish")
@click.argument("summary")
@click.option("--message", metavar="TEXT", help="The commit's, if not the item's title and your summary.")
@click.option("--status", metavar="COLUMN", shell_complete=options.COLUMNS, help="If not the next review or Done.")
@click.option("--reply", "replies", nargs=2, multiple=True, metavar="THREAD TEXT", help="Answer a review thread.")
def finish_task(cli: Invocation, replies: Sequence[tuple[str, str]], **arguments: str | None) -> None:
    """In an agent's run: commit, push and open a pull request, comment, hand the item on, and end the run."""
    answers = [{"thread": thread, "text": text} for thread, text in replies]
    cli.show(cli.call(hand_offs.finish_task, replies=answers or None, **arguments), output.message)


@pr.command("commit")
@click.option("-m", "--message", required=True, metavar="TEXT", help="A short subject, then why.")
@click.option("--squash", is_flag=True, help="Replace the unpushed commits with this one.")
@click.option("--discard", multiple=True, metavar="PATH", help="Undo every change to this file.")
def commit_changes(cli: Invocation, **arguments: object) -> None:
    """In an agent's run: commit every change, or take back what a push refused."""
    cli.show(cli.call(branch_tools.commit_changes, **arguments), output.message)


@pr.command("push")
def push_branch(cli: Invocation) -> None:
    """In an agent's run: push what is committed on its task's branch."""
    cli.show(cli.call(branch_tools.push_branch), output.message)


@pr.command("update")
@click.option("--production", is_flag=True, help="Merge the production branch too.")
def update_branch(cli: Invocation, *, production: bool) -> None:
    """In an agent's run: merge the development branch into its clone."""
    cli.show(cli.call(branch_tools.update_branch, production=production), output.message)


@pr.command("open")
@options.ref
@click.option("--title", help="The item's, unless given.")
@click.option("-b", "--body", metavar="TEXT", help="What changed, and how you tested it.")
def open_pull(cli: Invocation, **arguments: str | None) -> None:
    """Open a pull request from the item's pushed branch, task/REF."""
    cli.show(cli.call(pull_requests.open_pull_request, **arguments), _pull)


@pr.command("release")
@options.ref
@click.option("-b", "--notes", metavar="TEXT", help="What ships.")
@click.option("--approver", metavar="HANDLE", help="Hand the approval to another person, also of an open release.")
def open_release(cli: Invocation, **arguments: str | None) -> None:
    """Open the release of an issue, and ask whoever filed it to merge."""
    found = cli.call(releases.open_release, **arguments)
    cli.show(found, _pull)
    output.note(f"{found['approval']} asks {found['approver']} to merge it.")
    _ships(found["ships"], output.note)


@pr.command("merge")
@options.ref
@click.option("--commit", help="The commit that you reviewed. In a terminal, you are shown the change and asked.")
@click.option("--no-wait", is_flag=True, help="Put it in the merge queue, and return.")
@options.pull_number
def merge_pull(cli: Invocation, commit: str | None, *, no_wait: bool, **which: str | None) -> None:
    """Merge an item's pull request, or approve its release. It waits for the checks, and fails if they do."""
    if commit is None:
        if not output.has_terminal():
            raise click.UsageError("Give --commit, as `mustered pr show` prints it.")
        _summary(seen := cli.call(pull_requests.get_pull_request, **which))
        flagged = seen["ships"] and seen["ships"]["flagged_count"]
        though = f", with {counted(flagged, 'item that has', 'items that have')} not passed" if flagged else ""
        click.confirm(f"Merge it into {seen['base']}{though}?", abort=True, err=True)
        commit = seen["commit"]
    found = cli.call(merges.merge_pull_request, commit=commit, queue_only=no_wait or None, **which)
    cli.show(found if no_wait else _landed(cli, found), _pull)


@pr.command("preview")
@click.argument("ref", required=False, shell_complete=options.REFS)
@click.option("--stop", is_flag=True, help="Stop it.")
@click.option("--log", is_flag=True, help="Print its latest output.")
@click.option("--no-wait", is_flag=True, help="Start it, and return.")
@options.pull_number
def preview_pull(cli: Invocation, **arguments: Any) -> None:
    """Run a pull request's app in the sandbox, and print its address. With no REF, list those that run."""
    from mustered.cli.commands.previews import preview

    preview(cli, **arguments)


@command()
@options.ref
@click.option("-m", "--reason", metavar="TEXT", help="What is wrong with it. Its author reads this.")
@click.option("--no-wait", is_flag=True, help="Put it in the merge queue, and return.")
def revert(cli: Invocation, ref: str, reason: str | None, *, no_wait: bool) -> None:
    """Take a landed task back, and reopen it.

    It goes through the merge queue. This waits for the checks, and fails if they do."""
    found = cli.call(reverts.revert_item, ref=ref, reason=reason, queue_only=no_wait or None)
    if not (no_wait or found["url"]):
        found |= _landed(cli, found)
    cli.show(found, _pull)
    refs = ", ".join(found["refs"])
    if found["state"] == "merged":
        output.note(f"{refs} is out of {found['base']}, and goes back to its author.")
    else:
        where = f"Merge it at {found['url']}. " if found["url"] else ""
        output.note(f"{where}{refs} reopens when #{found['number']} has landed.")
    if found["released_to"]:
        output.note(f"It was released, so {found['released_to']} keeps it until the next release.")


def _landed(cli: Invocation, found: Json) -> Json:
    if found["state"] == "open":
        output.note(f"#{found['number']} is in the merge queue. It lands also if you stop waiting.")
    while found["state"] == "open":
        found = cli.call(merges.wait_for_merge, ref=found["refs"][0], number=found["number"])
    return found


@pr.view(merges.Queues)
def _queues(found: Json) -> None:
    def row(board: str, pull: Json) -> tuple[object, ...]:
        place = pull["queue"] or {}
        why = place.get("why") or (pull["review"]["wait"] or {}).get("text") or pull["checks_note"]
        return board, f"#{pull['number']}", pull["refs"], _standing(pull), place.get("approver"), pull["title"], why

    rows = [row(each["board"], pull) for each in found["items"] for pull in (*each["queued"], *each["unapproved"])]
    output.table(("BOARD", "PULL", "ITEMS", "STATE", "APPROVER", "TITLE", "NOTE"), rows, stretch="TITLE")
    for each in found["items"]:
        if trouble := each["trouble"]:
            output.note(f"{each['board']}: {trouble['text']} ({trouble['hint']})")
    if not rows:
        output.note("No pull request is open.")


def _standing(pull: Json) -> str:
    """Its step in the queue, or else how its checks stand."""
    outcomes = {check["outcome"] for check in pull["checks"]}
    worst = next((outcome for outcome in ("failed", "pending", "passed") if outcome in outcomes), None)
    return pull["queue"]["step"] if pull["queue"] else f"checks {worst}" if worst else "unapproved"


@pr.view(pull_requests.PullShape)
def _pull(found: Json) -> None:
    _pulls([found])
    for line in _notes(found):
        output.note(line)


def _notes(pull: Json) -> list[str]:
    notes = [f"{check['name']} is flaky." for check in pull["checks"] if check["is_flaky"]]
    if note := pull["checks_note"]:
        notes.append("Unchecked." if note == own_checks.UNCHECKED else f"Checks: {note}.")
    if place := pull["queue"]:
        notes.append(f"Merge queue: {place['step']}" + (f": {place['why']}" if place["why"] else "") + ".")
    if people := pull["review"]["approved_by"]:
        notes.append(f"Approved by {', '.join(people)}.")
    if (wait := pull["review"]["wait"]) and not (place and place["step"] != "refused"):
        notes.append(f"Before an agent merges it, {wait['text']}.")
    return notes
