"""Home as the terminal shows it. A pipe gets one table, and a terminal a heading for each part."""

import sys
from collections.abc import Iterator
from datetime import UTC, datetime

from mustered.cli import output
from mustered.insights import phrases
from mustered.model.steps import duration
from mustered.model.words import counted
from mustered.registry.action import Json

Row = tuple[str, str | None, str]
_HEADERS = ("KIND", "WHICH", "WHAT")


def show(home: Json) -> None:
    parts = {
        "Needs you": [*_needs(home)],
        "The team": [*_team(home)],
        "Pull requests": [*_pulls(home)],
        "Your work, and what has shipped": [
            (kind, each["ref"], each["title"]) for kind in ("work", "shipped") for each in home[kind]
        ],
        "Spend in the last 24 hours": [*_spend(home)],
    }
    if sys.stdout.isatty():
        output.text(f"{counted(home['needs_total'], 'thing needs', 'things need')} you", bold=True)
    for heading, rows in parts.items():
        if sys.stdout.isatty() and rows and heading != "Needs you":
            output.text(f"\n{heading}", bold=True)
        output.table(_HEADERS, rows, stretch="WHAT")
    if any(home.get(f"{name}_total", 0) > len(part) for name, part in home.items() if isinstance(part, list)):
        output.note("There is more. Use --limit 0 for all.")
    day, week = (phrases.dollars(home[span]["dollars"]) for span in ("day", "week"))
    output.note(f"Agents spent {day} in the last 24 hours, and {week} in the last 7 days.")


def show_needs(found: Json) -> None:
    output.table(_HEADERS, ((each["kind"], each["ref"], each["title"]) for each in found["items"]), stretch="WHAT")
    output.page_note({**found, "next": found["total"] > len(found["items"])}, "Nothing needs you.")


def _needs(home: Json) -> Iterator[Row]:
    yield from (("question", each["ref"], each["title"]) for each in home["questions"])
    for each in home["approvals"]:
        yield "approval", each["id"], f"{each['agent']} would call {each['tool']} for {each['subject']}"
    yield from (("plan", each["ref"], each["title"]) for each in home["plans"])
    for each in home["reviews"]:
        size = "{} +{added} -{removed}".format(counted(each["size"]["files"], "file"), **each["size"])
        yield "review", each["ref"], _joined(each["title"], size, _checks(each["pull"]), each["why"])
    for each in home["releases"]:
        pull, ships = each["pull"], each["ships"]
        yield "release", pull["refs"][0], _joined(pull["title"], _checks(pull), ships and ships["summary"])
    yield from (("proposal", each["name"], each["title"]) for each in home["proposals"])
    yield from (("held", each["id"], _joined(_run(each), each["note"])) for each in home["held"])
    yield from (("notice", each["ref"], each["text"]) for each in home["other_notices"])


def _team(home: Json) -> Iterator[Row]:
    for run in home["running"]:
        time = duration((datetime.now(UTC) - datetime.fromisoformat(run["started"])).total_seconds())
        cost = None if run["cost"] is None else phrases.dollars(run["cost"])
        doing = run["waits"]["brake"] if run["waits"] else run["last_step"] and run["last_step"]["title"]
        yield "running", run["id"], _joined(_run(run), time, cost, doing)
    for run in home["queued"]:
        yield "queued", run["id"], _joined(_run(run), run["waits"] and run["waits"]["text"])
    for each in home["failed"]:
        way_on = each["retry"]["fix"] if each["retry"] else _way_on(each)
        yield "failed", each["ref"] or each["run"], _joined(each["title"], each["cause"], way_on)


def _way_on(failure: Json) -> str:
    if failure["pull"]:
        return f"mustered pr show {failure['ref']}"
    if failure["routine"]:
        return f"mustered routine run {failure['routine']}"
    return f"mustered run start {failure['ref']}" if failure["ref"] else f"mustered run watch {failure['run']}"


def _pulls(home: Json) -> Iterator[Row]:
    yield from (("blocked", each["board"], _joined(each["text"], each["fix"])) for each in home["merge_troubles"])
    for kind, pulls in (("merging", home["merging"]), ("pull", home["pulls"])):
        for pull in pulls:
            place = pull["queue"] and (pull["queue"]["why"] or pull["queue"]["step"])
            yield kind, pull["refs"][0], _joined(f"#{pull['number']} {pull['title']}", _checks(pull), place)


def _spend(home: Json) -> Iterator[Row]:
    def of_cap(cap: Json) -> str:
        if cap["unit"] == "dollars":
            return f"{phrases.dollars(cap['used'])} of {phrases.dollars(cap['limit'])}"
        return f"{cap['used']:,} of {counted(cap['limit'], cap['unit'][:-1])}"

    def row(whose: str, caps: list[Json], used: Json) -> Row:
        unknown = used["unpriced_runs"] and f"the cost of {counted(used['unpriced_runs'], 'run')} is unknown"
        return "spend", whose, _joined(*map(of_cap, caps), unknown)

    if home["day"]["runs"]:
        yield row("everyone", home["caps"], home["day"])
    yield from (row(each["agent"], each["caps"], each["used"]) for each in home["agents"])


def _run(run: Json) -> str:
    return f"{run['agent']} on {run['subject']}" + (f" {run['title']}" if run["ref"] else "")


def _checks(pull: Json) -> str | None:
    outcomes = {check["outcome"] for check in pull["checks"]}
    return next((f"checks {each}" for each in ("failed", "pending", "passed") if each in outcomes), None)


def _joined(*parts: str | None) -> str:
    return " · ".join(filter(None, parts))
