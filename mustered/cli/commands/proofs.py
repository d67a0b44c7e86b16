"""Commands that show and verify the proof of a landing."""

import time
from pathlib import Path

import click

from mustered.cli import options, output
from mustered.cli.invocation import Invocation, command
from mustered.model.names import one_line
from mustered.registry.action import Json, to_json
from mustered.store.session import Session
from mustered.tracker.items import proofs

_POLL_SECONDS = 0.3
_COLORS = {"holds": "green", "note": "yellow", "unknown": "yellow", "mismatch": "red"}


@command("proof")
@options.ref
@options.at
def show_proofs(cli: Invocation, ref: str) -> None:
    """Show what landed for an item and its tasks, and its checks."""
    cli.show(cli.call(proofs.get_proofs, ref=ref), _records)


@command()
@options.ref
@click.option("--run", is_flag=True, help="Also run the operator's checks afresh on what landed, and wait for them.")
@click.option(
    "--code",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    metavar="DIR",
    help="Your clone of the code, in place of the attached repository. Fetch in it first.",
)
def verify(cli: Invocation, ref: str, code: Path | None, *, run: bool) -> None:
    """Hold an item's proofs against the repository.

    It covers the item's tasks too, and exits 1 on any mismatch."""
    from mustered.code.proofs import verification

    def against_clone(session: Session) -> Json:
        return to_json(verification.verified(session, session.view.item(ref), verification.Copies(session, clone=code)))

    if code and run:
        raise click.UsageError("--run uses the attached repository and its checks, so it cannot be used with --code.")
    if code and cli.login:
        raise click.UsageError("--code needs a clone of the board too. Name that with -C.")
    found = Session.run(cli.workspace, cli.caller, against_clone) if code else cli.call(verification.verify, ref=ref)
    if not cli.as_json:
        _verification(found)
    if run:
        repeat = cli.call(verification.repeat_checks, ref=ref)
        if not cli.as_json:
            output.note("Running the checks again…")
        while repeat["is_running"]:
            time.sleep(_POLL_SECONDS)
            repeat = cli.call(verification.get_repeated_checks, ref=ref)
        found |= {"repeat": repeat, "holds": found["holds"] and repeat["has_passed"]}
    cli.show(found, lambda _: _repeat(found["repeat"]) if run else None)
    if not found["holds"]:
        raise click.exceptions.Exit(1)


def _records(found: Json) -> None:
    for n, record in enumerate(found["records"]):
        proof = record["proof"]
        output.text("\n" * bool(n) + f"{record['ref']} {record['summary']}", bold=True)
        facts = {key: proof[key] for key in ("pull", "author", "reviewer", "runs", "head", "base", "commit", "tree")}
        output.shape({"landed": output.moment(proof["landed"]), **facts, "file": record["path"]})
        if proof["checks"]:
            _results(proof["checks"])
    if not found["records"]:
        output.note(f"{found['ref']} has no proof. One is written when Mustered lands its code, or a task's.")
    else:
        _without_proof(found)


def _results(report: Json) -> None:
    for each in filter(None, (report["setup"], *report["results"])):
        output.text(f"{each['result'] + ':':<14} {each['command']} ({each['seconds']:.1f} s)")
        if each["log"]:
            output.text(each["log"])


def _verification(found: Json) -> None:
    for record in found["records"]:
        output.text(f"{record['ref']} {record['summary'] or record['path']}", bold=True)
        for point in record["points"]:
            line = f"  {point['standing']:<9} {point['about']:<7} {one_line(point['text'])}"
            output.text(line, fg=_COLORS[point["standing"]])
    _without_proof(found)
    output.message(found)


def _without_proof(found: Json) -> None:
    if found["without_proof"]:
        output.text(f"Tasks with no proof: {', '.join(found['without_proof'])}")


def _repeat(repeat: Json) -> None:
    for rerun in repeat["reruns"]:
        output.text(f"The checks on {rerun['commit'][:10]}", bold=True)
        if rerun["report"]:
            _results(rerun["report"])
        else:
            output.text(f"They did not run: {rerun['trouble']}")
    output.note("The checks passed again" if repeat["has_passed"] else "The checks did not pass")
