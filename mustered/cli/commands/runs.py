"""Commands for runs, pauses, approvals and limits."""

import click

from mustered.admin import operators
from mustered.cli import options, output, transcripts
from mustered.cli.invocation import Invocation, command, group
from mustered.insights.phrases import dollars
from mustered.model.steps import line_counts
from mustered.model.words import counted, sentence, some_of, tokens_used
from mustered.registry.action import Json
from mustered.rules.change_descriptions import shorten
from mustered.rules.readiness import STOPPED_BY
from mustered.runs import run_actions, steering_actions
from mustered.runs.steps import step_actions
from mustered.tracker.items import reads
from mustered.tracker.shapes import Page

_run_id = click.argument("id", metavar="ID|REF", shell_complete=options.REFS)
_full = click.option("--full", is_flag=True, help="Unfold every step: the briefing, whole results and diffs.")


def _runs(found: list[Json]) -> None:
    rows = (
        (
            *(r["id"], r["agent"], r["ref"] or r["errand"], r["status"]),
            output.moment(r["ended"] or r["started"] or r["not_before"]),
            *(dollars(r["cost"]) if r["started"] else "", _why(r)),
        )
        for r in found
    )
    output.table(("ID", "AGENT", "REF", "STATUS", "WHEN", "COST", "WHY"), rows, stretch="WHY")
    for text, fix in dict.fromkeys((r["waits"]["text"], r["waits"]["fix"]) for r in found if _is_braked(r)):
        output.note(f"{sentence(text)}\n  → {fix}")


def _is_braked(run: Json) -> bool:
    return bool(run["waits"] and run["waits"]["brake"])


def _why(run: Json) -> str:
    said = run["waits"]["brake"] if _is_braked(run) else run["note"] or run["reasons"][-1]["text"]
    return f"{said} (on the fallback {run['provider']})" if run["fallback"] and run["started"] else str(said)


def _follow(cli: Invocation, run_id: str, *, full: bool, wait: bool) -> None:
    from mustered.code.task_clones import clone_changes  # It is slow to import.

    run = transcripts.follow(cli, run_id, full=full, wait=wait)
    cli.show(run | {"changes": cli.call(clone_changes.get_run_changes, id=run["id"])["files"]}, _summary)


def _summary(run: Json) -> None:
    tokens = run["tokens"] and tokens_used(run["tokens"], run.get("cached_tokens"))
    known = (run["steps"] and counted(run["steps"], "step"), tokens)
    facts = ", ".join([*filter(None, known), f"cost {dollars(run['cost'])}"]) if run["started"] else "not started"
    output.text(f"{run['id']}: {run['agent']} on {run['subject']}, {run['status']} ({facts})", bold=True)
    if run["provider"]:
        served = " on ".join(filter(None, (run["model"], run["provider"])))
        output.text(f"served by: {served}" + (f" (fallback {run['fallback']})" if run["fallback"] else ""))
    if changes := run["changes"]:
        counts = line_counts(*(sum(file[key] for file in changes) for key in ("added", "removed")))
        output.text(f"changed: {some_of([file['path'] for file in changes])} {counts}".rstrip())
    if waits := run["waits"]:
        output.text(f"waits: {waits['text']}" + (f"\n  → {waits['fix']}" if waits["fix"] else ""))
    for key in ("link", "reply"):
        if run[key]:
            output.text(f"{key}: {run[key]}")
    for words in run.get("unseen", ()):
        output.text(f"Not seen yet: {words['author']} {words['did']}: {shorten(words['text'], 300)}", fg="yellow")
    scorecard(run["checks"])


def scorecard(checks: list[Json]) -> None:
    for grade in checks:
        word, colour = ("passed", "green") if grade["passed"] else ("FAILED", "red")
        output.text(f"{word}: {grade['check']} ({grade['reason']})", fg=colour)


@group()
def run() -> None:
    """List, watch, start, steer and cancel agents' runs."""


@run.view(Page[run_actions.RunShape])
def _page(page: Json) -> None:
    _runs(page["items"])
    output.page_note(page, "No runs.")


@run.command("show")
@_run_id
@_full
def show_run(cli: Invocation, id: str, full: bool) -> None:
    """Show a run and its transcript."""
    _follow(cli, id, full=full, wait=False)


@run.command("watch")
@_run_id
@_full
def watch_run(cli: Invocation, id: str, full: bool) -> None:
    """Print a run's transcript as it grows, until it ends."""
    found = cli.call(run_actions.get_run, id=id)
    if found["ref"] and not (found["started"] or found["ended"]):
        output.note(f"{found['agent']}'s run has not started yet. See what it waits for: mustered why {found['ref']}")
    if _is_braked(found) and not found["started"]:
        output.note(f"{sentence(found['waits']['text'])}\n  → {found['waits']['fix']}")
    _follow(cli, found["id"], full=full, wait=True)


@run.command("step")
@_run_id
@click.argument("number", type=int)
def show_step(cli: Invocation, id: str, number: int) -> None:
    """Show the whole text or diff of one step. `run show` and `run watch` give each step's number."""
    cli.show(cli.call(step_actions.get_step, id=id, step=number), lambda step: transcripts.print_whole(step, ""))


@run.command("cancel")
@_run_id
def cancel_run(cli: Invocation, id: str) -> None:
    """End a run, its processes and its token. Its item stays stopped until a person starts it again."""

    def render(ended: Json) -> None:
        _runs([ended])
        if (ref := ended["ref"]) and (cli.call(reads.get_item, ref=ref)["hold"] or "").startswith(STOPPED_BY):
            output.note(f"{ref} stays stopped until you comment on it, move it, or run: mustered run start {ref}")

    cli.show(cli.call(run_actions.cancel_run, id=id), render)


@run.command("tell")
@_run_id
@click.argument("text")
def tell_run(cli: Invocation, id: str, text: str) -> None:
    """Write to a run. Its model gets that at its next step."""

    def render(told: Json) -> None:
        when = "at its next step" if told["started"] else "when it starts"
        if told["ended"]:
            output.text(f"The run has ended, so this is a comment on {told['ref']} for whoever works on it next.")
        else:
            output.text(f"{told['agent']} gets this {when}. See when it has: mustered run watch {told['id']}")

    cli.show(cli.call(steering_actions.tell_run, id=id, text=text), render)


@run.command("redirect")
@_run_id
@click.argument("text")
def redirect_run(cli: Invocation, id: str, text: str) -> None:
    """Stop a run, and start another with your message before all other work."""
    cli.show(cli.call(steering_actions.tell_run, id=id, text=text, redirect=True), lambda new: _runs([new]))


@group()
def approval() -> None:
    """Allow or deny tool calls that ask first."""


@approval.view(Page[run_actions.ApprovalShape])
def _approvals(page: Json) -> None:
    for call in page["items"]:
        output.text(
            f"{call['id']}\t{call['agent']}\t{call['subject']}\t{call['tool']}\t{call['arguments']}\t{call['run']}"
        )
    output.page_note(page, "No call is waiting.")


@approval.command("allow")
@click.argument("id")
def allow_call(cli: Invocation, id: str) -> None:
    """Allow one call."""
    cli.show(cli.call(run_actions.decide_approval, id=id, allow=True), output.message)


@approval.command("deny")
@click.argument("id")
def deny_call(cli: Invocation, id: str) -> None:
    """Deny one call."""
    cli.show(cli.call(run_actions.decide_approval, id=id, allow=False), output.message)


@command()
@click.option("--set", "changes", metavar="NAME=N", multiple=True, help="Set a limit, as daily_dollars=40.")
def limits(cli: Invocation, changes: tuple[str, ...]) -> None:
    """Show or set the limits on agents."""

    def render(found: Json) -> None:
        rows = ((x["name"], x["value"], x["about"] + " (mustered.yml)" * x["lowered_by_file"]) for x in found["limits"])
        output.table(("LIMIT", "VALUE", "OF"), rows, stretch="OF")
        used = found["used"]
        unknown = f", and {counted(used['unpriced_runs'], 'run')} of unknown cost" if used["unpriced_runs"] else ""
        output.note(
            f"The last 24 hours: {counted(used['runs'], 'run')}, "
            f"{tokens_used(used['tokens'], used.get('cached_tokens'))}, {dollars(used['dollars'])}{unknown}."
        )

    cli.show(cli.call(operators.set_limits, limits=changes) if changes else cli.call(operators.get_limits), render)
