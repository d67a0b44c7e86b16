"""Commands for recurring tasks, and the list of everything that is scheduled."""

from collections.abc import Callable
from typing import IO, Any

import click

from mustered.automation import recurring_tasks, schedule_list
from mustered.cli import item_views, options, output, text_input
from mustered.cli.invocation import Invocation, command, group
from mustered.model.errors import NotFound, suggest
from mustered.registry.action import Json
from mustered.tracker.shapes import Page

_name = click.argument("name")
_WHEN = "As 'weekdays at 09:00', 'monthly on the 31st at 9am', 'once at 2027-03-01 09:00', or five cron fields."


_task_options = options.together(
    options.timezone,
    options.description,
    text_input.from_file,
    options.board,
    options.status,
    options.milestone,
    options.assignee,
    options.skill,
    options.priority,
    click.option("--label", "labels", multiple=True, help="A label; repeat for more."),
    click.option("--parent", metavar="REF", shell_complete=options.REFS, help="File each as a task of this issue."),
    click.option(
        "--skip-while-open/--no-skip-while-open", default=None, help="Skip a slot while the previous item is open."
    ),
    options.propose,
)


@group()
def recurring() -> None:
    """File items on a timer."""


@recurring.view(Page[recurring_tasks.RecurringTask])
def _tasks(page: Json) -> None:
    _table(page, lambda task: f"{task['board']}/{task['name']}", "There are no recurring tasks.")


@recurring.command()
@_name
@options.board
def show(cli: Invocation, name: str, board: str | None) -> None:
    """Show a recurring task, with its next times and recent slots."""
    cli.show(cli.call(recurring_tasks.get_recurring, **_named(name, board)), _task)


@recurring.command()
@click.argument("title")
@click.option("--schedule", metavar="WHEN", required=True, help=_WHEN)
@click.option("--name", help="Its file's name. Made from the title unless given.")
@click.option("--paused", is_flag=True, help="Add it without starting it.")
@_task_options
def add(cli: Invocation, body: str | None, file: IO[bytes] | None, **fields: Any) -> None:
    """Add a recurring task. {date} and {weekday} in the title and description are filled in."""
    cli.show(cli.call(recurring_tasks.create_recurring, description=text_input.given(body, file), **fields), _saved)


@recurring.command()
@_name
@click.option("--title", help="A new title.")
@click.option("--schedule", metavar="WHEN", help=_WHEN)
@_task_options
def edit(
    cli: Invocation, name: str, board: str | None, body: str | None, file: IO[bytes] | None, **fields: Any
) -> None:
    """Change a recurring task. `none` clears a field, and --label replaces all labels."""
    fields["description"] = text_input.given(body, file)
    changes = {key: value for key, value in fields.items() if value not in (None, ())}
    if not changes:
        raise click.UsageError("Nothing to change. Give an option.")
    cli.show(cli.call(recurring_tasks.update_recurring, **_named(name, board), **changes), _saved)


@recurring.command()
@_name
@options.board
@options.propose
def pause(cli: Invocation, name: str, board: str | None) -> None:
    """Stop filing items. The slots that pass meanwhile never fire."""
    cli.show(cli.call(recurring_tasks.update_recurring, **_named(name, board), paused=True), _saved)


@recurring.command()
@_name
@options.board
@options.propose
def resume(cli: Invocation, name: str, board: str | None) -> None:
    """Start again, from the next slot."""
    cli.show(cli.call(recurring_tasks.update_recurring, **_named(name, board), paused=False), _saved)


@recurring.command()
@_name
@options.board
def run(cli: Invocation, name: str, board: str | None) -> None:
    """File the item now, even while paused or while the previous one is open."""
    cli.show(cli.call(recurring_tasks.run_recurring, **_named(name, board)), item_views.item_line)


@recurring.command()
@_name
@options.board
@options.propose
def remove(cli: Invocation, name: str, board: str | None) -> None:
    """Remove a recurring task. The items that it filed stay."""
    cli.show(cli.call(recurring_tasks.delete_recurring, **_named(name, board)), output.message)


@command()
@click.argument("key", required=False)
@click.option("--preview", metavar="WHEN", help="Say a schedule in words, with its next times.")
@options.timezone
def schedules(cli: Invocation, key: str | None, preview: str | None, timezone: str | None) -> None:
    """List everything that is scheduled. With a KEY, show its next times and recent slots."""
    if preview is not None:
        cli.show(cli.call(schedule_list.preview_schedule, schedule=preview, timezone=timezone), _times)
        return
    page = cli.call(schedule_list.list_schedules)
    by_key = {each["key"]: each for each in page["items"]}
    if key is None:
        cli.show(page, lambda _: _table(page, lambda each: each["key"], "Nothing is scheduled."))
    elif key in by_key:
        cli.show(by_key[key], _times)
    else:
        raise NotFound(f"nothing is scheduled as “{key}”", hint=suggest(key, by_key))


def _named(name: str, board: str | None) -> dict[str, str | None]:
    """A name may be written WEB/name."""
    prefix, _, name = name.rpartition("/")
    return {"name": name, "board": prefix or board}


def _next(each: Json) -> str:
    if each["problem"]:
        return "stopped by a problem"
    return "paused" if each["paused"] else each["next"][0]["words"] if each["next"] else "no more times"


def _table(page: Json, key: Callable[[Json], str], empty: str) -> None:
    def last(each: Json) -> str:
        latest, *earlier = [str(slot["outcome"]) for slot in each["slots"]] or [""]
        return latest + (", some missed" if "missed" in earlier and latest != "missed" else "")

    rows = [(key(each), each["words"], _next(each), last(each)) for each in page["items"]]
    output.table(("NAME", "SCHEDULE", "NEXT", "LAST"), rows, stretch="SCHEDULE")
    output.page_note(page, empty)


def _saved(task: Json) -> None:
    output.table(("NAME", "SCHEDULE"), [(f"{task['board']}/{task['name']}", task["words"])], stretch="SCHEDULE")
    output.note(f"Next: {_next(task)}" if task["next"] else f"It will not fire ({_next(task)}).")


def _task(task: Json) -> None:
    output.text(f"{task['board']}/{task['name']}  {task['title']}", bold=True)
    for key in ("status", "assignee", "skill", "priority", "milestone", "labels", "parent", "path"):
        if value := ", ".join(task[key]) if key == "labels" else task[key]:
            output.text(f"{key}: {value}")
    if task["skip_while_open"]:
        output.text("skips a slot while the previous item is open")
    output.text(f"\n{task['description']}\n" if task["description"] else "")
    _times(task)


def _times(each: Json) -> None:
    output.text(each["words"], bold=True)
    for words in [f"{'next':8}{time['words']}" for time in each["next"]] or [each["problem"] or _next(each)]:
        output.text(f"  {words}")
    for slot in each.get("slots", ()):
        detail = slot["made"] or slot["note"]
        output.text(f"  {slot['outcome']:8}{slot['words']}" + (f": {detail}" if detail else ""))
