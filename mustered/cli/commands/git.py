"""Commands for working through git: sync, the remote, review, proposals, undo and hooks."""

import shutil
import sys
from pathlib import Path

import click

from mustered.cli import options, output, review_text
from mustered.cli.invocation import Invocation, command, group
from mustered.files.merge import with_markers
from mustered.model.words import counted
from mustered.registry.action import Json, to_json
from mustered.store.git import diffs, git
from mustered.tracker.proposal_branches import Proposal
from mustered.tracker.shapes import Page
from mustered.tracker.sync import branch_review, git_hooks, proposals, sync, sync_status, undo

_file = click.Path(dir_okay=False, path_type=Path)


@command()
@click.option("--yes", is_flag=True, help="Agree to publish the board to its remote.")
@click.option("--follow", is_flag=True, help="After a force-push, drop here what it dropped, and keep unpushed work.")
@click.option("--restore", is_flag=True, help="After a rewrite of history, bring back what it dropped.")
@click.option("--status", is_flag=True, help="Only say where the board stands.")
def sync_command(cli: Invocation, yes: bool, follow: bool, restore: bool, status: bool) -> None:
    """Fetch, merge, repair and push the board's branch."""
    if status:
        cli.show(cli.call(sync_status.get_sync), _standing)
        return
    result = cli.confirmed(sync.sync, "Push?", yes=yes, follow=follow or None, restore=restore or None)

    def render(synced: Json) -> None:
        for line in synced["did"]:
            output.text(line)
        output.note(
            f"Pulled {synced['pulled']} and pushed {counted(synced['pushed'], 'commit')} with {synced['remote']}."
        )

    cli.show(result, render)
    if result["trouble"] and not result["proposal"]:
        output.note(result["trouble"])
        raise click.exceptions.Exit(1)


@group()
def remote() -> None:
    """Set or remove the remote that the board is shared through."""


@remote.view(sync_status.SyncStatus)
def _standing(found: Json) -> None:
    if not found["remote"]:
        output.text("This repository has no remote.")
        return
    output.text(f"{found['ahead']} ahead of and {found['behind']} behind {found['remote']} ({found['url']}).")
    last = f"Last synced {output.moment(found['synced'])}." if found["synced"] else "Not synced yet."
    output.text(last if found["enabled"] else "Nothing is pushed there until you agree to it: mustered sync")
    if found["trouble"]:
        output.text(found["trouble"])


@command()
@click.argument("range", metavar="BRANCH|BASE..HEAD")
@click.option("--markdown", is_flag=True, help="Print Markdown, for a pull request.")
def review(cli: Invocation, range: str, markdown: bool) -> None:
    """Show what a branch changes, and what merging it would set off.

    Exits 1 if merging would add a problem or meet a conflict.
    """
    result = cli.call(branch_review.review, range=range)
    cli.show(result, review_text.print_markdown if markdown else review_text.print_text, with_problems=False)
    if result["problems"] or result["conflicts"]:
        raise click.exceptions.Exit(1)


@command()
@click.argument("commit", required=False)
@click.option("--yes", is_flag=True, help="Do not ask, even if it changes several things.")
@options.propose
def undo_command(cli: Invocation, commit: str | None, yes: bool) -> None:
    """Reverse your last change, or a given commit, as a new commit.

    In a terminal, it asks first if that changes several things.
    """

    def render(result: Json) -> None:
        output.note(f"Undid {result['commit'][:8]} {result['title']}")
        for line in result["changes"]:
            output.text(line)

    ask = output.has_terminal() and not (yes or cli.propose or cli.as_json)
    cli.show(cli.confirmed(undo.undo, "Undo it?", commit=commit, ask=ask or None), render)


@group()
def proposal() -> None:
    """List, show, accept and reject proposed changes."""


@proposal.view(Page[Proposal])
def _proposals(page: Json) -> None:
    rows = ((p["name"], p["author"], output.moment(p["created"]), p["remote"], p["title"]) for p in page["items"])
    output.table(("NAME", "BY", "WHEN", "REMOTE", "TITLE"), rows, stretch="TITLE")
    output.page_note(page, "No proposals. Make one by adding --propose to a write.")


@proposal.view(proposals.ProposalDetail)
def _proposal(found: Json) -> None:
    output.text(f"{found['title']}\nby {found['author']}, {output.moment(found['created'])}, {found['commit'][:8]}\n")
    if found["pull_request"]:
        output.text(f"Pull request: {found['pull_request']}\n")
    review_text.print_text(found["review"])


@group()
def hooks() -> None:
    """Install the merge driver and the git hooks."""


@hooks.command("install")
@click.option("--github", is_flag=True, help="Also commit a workflow that posts the review on pull requests.")
@click.option("--source", metavar="SPEC", help="Where the workflow installs Mustered from, as pip takes it.")
def install_hooks(cli: Invocation, github: bool, source: str | None) -> None:
    """Add the merge driver and a pre-commit check; in a bare repository, pre-receive.

    Hooks that are already there keep running.
    """
    if github != bool(source):
        raise click.UsageError("--github and --source go together, as: --github --source git+https://HOST/mustered.git")
    program = shutil.which("mustered", path=str(Path(sys.executable).parent)) or shutil.which("mustered") or "mustered"
    result = to_json(git_hooks.install(cli.folder or Path(), cli.caller, program, source))
    cli.show(result, lambda done: output.note("\n".join(f"Installed {name}" for name in done["installed"])))


@hooks.command("merge-file", hidden=True)
@click.argument("base", type=_file)
@click.argument("ours", type=_file)
@click.argument("theirs", type=_file)
@click.argument("path")
def merge_file(_: Invocation, base: Path, ours: Path, theirs: Path, path: str) -> None:
    """Git's merge driver. The result replaces OURS, and a conflict exits 1."""
    sides = base.read_bytes(), ours.read_bytes(), theirs.read_bytes()
    data, clean = with_markers(path, *sides, git.merge_lines, diffs.marked) or git.merge_with_markers(*sides)
    ours.write_bytes(data)
    raise click.exceptions.Exit(0 if clean else 1)


@hooks.command("pre-receive", hidden=True)
def pre_receive(cli: Invocation) -> None:
    """Git's pre-receive hook."""
    found = git_hooks.pushed_problems(cli.folder or Path(), sys.stdin)
    output.problems(to_json(found))
    raise click.exceptions.Exit(1 if found else 0)
