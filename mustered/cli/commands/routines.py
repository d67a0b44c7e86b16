"""Commands for routines and journals."""

import time
from functools import partial
from typing import IO, Any

import click

from mustered.automation.routines import firings, journals, routines
from mustered.cli import clashes, options, output, text_input
from mustered.cli.commands.runs import scorecard
from mustered.cli.invocation import Invocation, group
from mustered.insights.phrases import dollars
from mustered.model.errors import NotFound
from mustered.model.words import counted
from mustered.registry.action import Json
from mustered.tracker.shapes import Page

_name = click.argument("name")
_fields = options.together(
    click.option("--schedule", metavar="WHEN", help="As 'weekdays at 08:00', or five cron fields."),
    options.timezone,
    click.option("--skill", shell_complete=options.SKILLS, help="Give the agent this skill's playbook."),
    click.option("--sandbox/--no-sandbox", default=None, help="Give it a shell and files in the sandbox."),
    click.option("--sentry/--no-sentry", default=None, help="Tell people only when its SENTRY line changes."),
    click.option("--iterations", type=int, metavar="N", help="Run up to 12 times in a row, over shared notes."),
    click.option("--goal/--no-goal", default=None, help="Run until the agent reports it done and the checks pass."),
    click.option("--rounds", type=int, metavar="N", help="The most rounds of a goal: 5 unless given, up to 20."),
    click.option(
        "--check", "checks", multiple=True, help="A check on its reply: [NAME] contains|not_contains|matches TEXT."
    ),
    click.option(
        "--notify",
        metavar="HANDLE",
        multiple=True,
        shell_complete=options.HANDLES,
        help="Who hears of changes and failures.",
    ),
    text_input.body_options("prompt"),
    options.propose,
)


def _given(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value != ()}


def _kind(found: Json) -> str:
    kinds = {
        "sentry": found["sentry"],
        f"goal, up to {counted(found['rounds'] or 0, 'round')}": found["goal"],
        counted(found["iterations"], "iteration"): found["iterations"] > 1,
        "in the sandbox": found["sandbox"],
        "paused": found["paused"],
    }
    return ", ".join(words for words, is_so in kinds.items() if is_so)


def _summary(found: Json) -> None:
    output.text(f"{found['name']}: {found['agent']}, {found['when']}", bold=True)
    facts = {
        "kind": _kind(found),
        "cannot run": found["problem"],
        "needs a new secret": found["webhook_held"],
        "next": "; ".join(moment["words"] for moment in found["next"]),
        "skill": found["skill"],
        "notifies": ", ".join(found["notify"]),
    }
    for key, value in (*facts.items(), *(("check", check) for check in found["checks"])):
        if value:
            output.text(f"{key}: {value}")


def _record(run: Json) -> None:
    facts = (
        *(run["agent"], run["model"], run["outcome"].replace("_", " "), output.moment(run["started"])),
        *(run["seconds"] is not None and f"{run['seconds']} s", run["started"] and f"cost {dollars(run['cost'])}"),
    )
    output.text(f"{run['run']} on {run['subject']}: {', '.join(fact for fact in facts if fact)}", bold=True)
    if run.get("output"):
        output.text(run["output"])
    journal = run["journal"] or {}
    for key in ("why", "hypothesis", "findings"):
        if journal.get(key):
            output.text(f"{key.upper()}: {journal[key]}")
    if journal.get("decisions"):
        output.text("\n- ".join(("DECISIONS:", *journal["decisions"])))
    scorecard(run["checks"])


def _score(runs: list[Json]) -> str:
    checks = runs[-1]["checks"] if runs else ()
    return f"{sum(grade['passed'] for grade in checks)}/{len(checks)}" if checks else ""


def _firing(firing: Json) -> None:
    output.text(f"{firing['id'] or 'A slot'}: {firing['status']}. {firing['note'] or ''}".rstrip(), bold=True)
    for run in firing["runs"]:
        if run["started"]:
            output.text()
            _record(run)


@group()
def routine() -> None:
    """Run an agent on a schedule, a webhook or demand: routines, sentries, chains and goals."""


@routine.view(Page[routines.RoutineShape])
def _routines(page: Json) -> None:
    rows = (
        (r["name"], r["agent"], _kind(r), r["last"] and r["last"]["status"], r["problem"] or r["when"])
        for r in page["items"]
    )
    output.table(("NAME", "AGENT", "KIND", "LAST", "WHEN"), rows, stretch="WHEN")
    output.page_note(page, "No routines. Add one with: mustered routine add")


@routine.view(routines.RoutineDetail)
def _routine(found: Json) -> None:
    _summary(found)
    if (memory := found["memory"]) and memory["line"]:
        output.text(f"last seen: {memory['line']} (unchanged in {counted(memory['unchanged'], 'run')} since)")
    for part in filter(None, (found["prompt"], found["notes"] and f"Notes:\n{found['notes']}")):
        output.text(f"\n{part}")
    if found["last"]:
        output.text()
        _firing(found["last"])


@routine.command("add")
@_name
@click.option("--agent", metavar="HANDLE", required=True, shell_complete=options.HANDLES, help="Who runs it.")
@_fields
def add_routine(cli: Invocation, body: str | None, file: IO[bytes] | None, editor: bool, **fields: Any) -> None:
    """Add a routine."""
    with text_input.written(body, file, editor) as prompt:
        cli.show(cli.call(routines.create_routine, prompt=prompt, **_given(fields)), _summary)


@routine.command("edit")
@_name
@click.option("--agent", metavar="HANDLE", shell_complete=options.HANDLES, help="Who runs it.")
@_fields
def edit_routine(cli: Invocation, body: str | None, file: IO[bytes] | None, editor: bool, **fields: Any) -> None:
    """Change a routine. An empty value clears; --check and --notify replace the whole list."""
    prompt = text_input.given(body, file)
    if not editor:
        cli.show(cli.call(routines.update_routine, prompt=prompt, **_given(fields)), _summary)
        return
    was = cli.call(routines.get_routine, name=fields["name"])["prompt"]
    with text_input.edited(was if prompt is None else prompt) as prompt:
        save = partial(cli.call, routines.update_routine, **_given(fields))
        cli.show(clashes.saved(save, "prompt", prompt, was), _summary)


@routine.command("pause")
@_name
@options.propose
def pause_routine(cli: Invocation, name: str) -> None:
    """Stop a routine's schedule and webhook."""
    cli.show(cli.call(routines.update_routine, name=name, paused=True), _summary)


@routine.command("resume")
@_name
@options.propose
def resume_routine(cli: Invocation, name: str) -> None:
    """Let a paused routine fire again."""
    cli.show(cli.call(routines.update_routine, name=name, paused=False), _summary)


@routine.command("run")
@_name
@click.option("--wait", is_flag=True, help="Print the result. Exits 1 unless it completes and passes its checks.")
def run_routine(cli: Invocation, name: str, wait: bool) -> None:
    """Run a routine now."""
    firing = cli.call(firings.run_routine, name=name)
    if wait:
        output.note(firing["note"] or "Queued. `mustered serve` runs it.")
    while wait and firing["status"] in ("queued", "running"):
        time.sleep(0.3)
        firing = cli.call(firings.get_firing, id=firing["id"])
    cli.show(firing, _firing)
    if wait and not (firing["status"] == "completed" and firing["runs"][-1]["passed"]):
        raise click.exceptions.Exit(1)


@routine.command("history")
@_name
@click.argument("id", metavar="[FIRING]", required=False)
@options.limit(20)
def routine_history(cli: Invocation, name: str, id: str | None, limit: int) -> None:
    """List a routine's firings, or show one with its output, journal and checks."""

    def render(page: Json) -> None:
        rows = (
            (
                *(f["id"], f["status"], output.moment(f["created"]), f["by"] or f["source"], f["seconds"]),
                *((f["seconds"] is not None and dollars(f["cost"])) or None, _score(f["runs"]), f["note"]),
            )
            for f in page["items"]
        )
        output.table(("ID", "STATUS", "WHEN", "BY", "SECONDS", "COST", "CHECKS", "NOTE"), rows, stretch="NOTE")
        output.page_note(page, "It has not fired here yet.")

    if id:
        cli.show(cli.call(firings.get_firing, id=id), _firing)
    else:
        cli.show(cli.call(firings.list_firings, name=name, limit=limit), render)


@routine.view(firings.Results)
def _drift(results: Json) -> None:
    drift = results["drift"]
    passed = sum(run["passed"] for run in results["runs"])
    output.text(f"{passed} of the last {counted(len(results['runs']), 'run')} passed.")
    if not drift:
        return
    for run in (drift["last_pass"], drift["first_failure"]):
        output.text()
        _record(run)
    output.text("\nChanged in between:", bold=True)
    for switch in drift["switches"]:
        output.text(switch)
    for commit in drift["commits"] or ():
        output.text(f"{commit['commit'][:8]} {commit['actor']}: {commit['subject']} {commit['text']}")
        output.text(commit["diff"] or "", nl=bool(commit["diff"]))
    if not drift["commits"]:
        output.text("This clone lacks those commits." if drift["commits"] is None else "No instruction changed.")


@routine.command("webhook")
@_name
@click.option("--off", is_flag=True, help="Switch the webhook off.")
def routine_webhook(cli: Invocation, name: str, off: bool) -> None:
    """Print a new secret for a routine's webhook. An earlier one stops working."""

    def render(hook: Json) -> None:
        output.text(hook["secret"])
        output.note(
            f"POST to {hook['path']} on your server, with `Authorization: Bearer SECRET`. It is shown only now."
        )

    action = firings.delete_routine_webhook if off else firings.create_routine_webhook
    cli.show(cli.call(action, name=name), output.message if off else render)


_filters = options.together(
    click.option("--routine", metavar="NAME", help="Only this routine's."),
    click.option("--item", "ref", metavar="REF", shell_complete=options.REFS, help="Only this item's."),
    click.option("--agent", metavar="HANDLE", shell_complete=options.HANDLES, help="Only this agent's."),
    options.limit(20),
    options.at,
)


def _journals(page: Json) -> None:
    for run in page["items"]:
        _record(run)
        output.text()
    output.page_note(page, "No journal matches.")


@group()
def journal() -> None:
    """Read and search the reasons that runs gave for their work."""


@journal.command("list")
@_filters
def list_journals(cli: Invocation, **filters: Any) -> None:
    """Show the latest journals."""
    cli.show(cli.call(journals.list_journals, **filters), _journals)


@journal.command("search")
@click.argument("query", nargs=-1, required=True)
@_filters
def search_journals(cli: Invocation, query: tuple[str, ...], **filters: Any) -> None:
    """Find journals by words, "a phrase", a prefix*, OR and NOT."""
    cli.show(cli.call(journals.list_journals, query=" ".join(query), **filters), _journals)


@journal.command("show")
@click.argument("run")
def show_journal(cli: Invocation, run: str) -> None:
    """Show one run's journal."""
    found = cli.call(journals.list_journals, run=run)["items"]
    if not found:
        raise NotFound(
            f"no receipt holds a journal of the run “{run}”", hint="a receipt follows within a minute or two"
        )
    cli.show(found[0], _record)
