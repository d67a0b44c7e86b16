"""`pr preview`: running a pull request's app, and listing and stopping those that run."""

import time

import click

from mustered.cli import output
from mustered.cli.invocation import Invocation
from mustered.code.previews import actions
from mustered.code.previews.records import Stage
from mustered.model.errors import MusteredError
from mustered.registry.action import Json

_LOOK_SECONDS = 0.3
_DOING = {
    Stage.CHECKOUT: "Checking out {commit:.10}",
    Stage.SETUP: "Running the set-up: {setup}",
    Stage.STARTING: "Starting the app: {command}",
}


def preview(cli: Invocation, ref: str | None, number: int | None, *, stop: bool, log: bool, no_wait: bool) -> None:
    if stop + log + no_wait > 1:
        raise click.UsageError("Give only one of --stop, --log and --no-wait.")
    if ref is None and (stop or log or no_wait or number):
        raise click.UsageError("Say which item.")
    if ref is None:
        cli.show(cli.call(actions.list_previews), _list)
    elif stop:
        cli.show(cli.call(actions.stop_preview, ref=ref, number=number), output.message)
    elif log:
        cli.show(cli.call(actions.get_preview, ref=ref, number=number), _log)
    else:
        found = cli.call(actions.start_preview, ref=ref, number=number)
        cli.show(found if no_wait else _running(cli, found), lambda each: output.text(each["url"]))


def _running(cli: Invocation, found: Json) -> Json:
    said = None
    while found["stage"] in _DOING:
        if found["stage"] != said and not cli.as_json:
            output.note(_DOING[said := found["stage"]].format(**found))
        time.sleep(_LOOK_SECONDS)
        found = cli.call(actions.get_preview, ref=found["ref"], number=found["number"])
    if found["stage"] == Stage.RUNNING:
        return found
    if found["log"]:
        output.note(found["log"])
    raise MusteredError(f"the preview {found['stage']}: {found['cause']}")


def _log(found: Json) -> None:
    output.text(found["log"])
    output.note(f"{found['commit'][:10]}: {found['stage']}" + (f", since {found['cause']}" if found["cause"] else ""))


def _list(page: Json) -> None:
    rows = ((p["ref"], "outdated" if p["is_outdated"] else p["stage"], p["by"], p["url"]) for p in page["items"])
    output.table(("ITEM", "STATE", "BY", "URL"), rows, stretch="URL")
    output.page_note(page, "No preview is running.")
