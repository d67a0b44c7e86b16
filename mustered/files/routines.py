"""A routine's file, and the notes that its chains and goals keep."""

import re
from collections.abc import Mapping, Sequence

from mustered.files import layouts
from mustered.files.document import Document
from mustered.files.errors import Unreadable, at_line, refuse_keys, refuse_typos
from mustered.files.paths import Place
from mustered.files.schedules import read_schedule
from mustered.files.yaml_values import Value
from mustered.model import input_limits, ranges
from mustered.model.errors import Invalid
from mustered.model.names import optional_handle, optional_skill
from mustered.model.routines import GOAL_ROUNDS, Routine
from mustered.model.scorecards import MOST_CHECKS, Check, CheckKind, checked, parse_check

_MISTAKEN = {
    "scorecard": "call it `checks`",
    "model": "remove it: the model is its agent's",
    "webhook": "remove it: an operator switches the webhook on",
    "trigger": "write a line like `schedule: daily at 08:00`, or remove it",
}
"""Ignored as the user's own keys, these would seem to have worked."""
_NAME = re.compile(r"\w[\w .-]{0,79}")
_NOTE = re.compile(r"^- \d{4}-\d\d-\d\dT\S+ .* \(run r\w{7}\): .*\n(?:  .*\n)*", re.MULTILINE)


def read_routine(place: Place, doc: Document) -> Routine:
    if not _NAME.fullmatch(place.key):
        raise Unreadable(1, "the file name is not a routine's name", "name it with letters, digits, - and _")
    refuse_typos(doc.lines, layouts.ROUTINE.order)
    refuse_keys(doc.lines, _MISTAKEN)
    agent = optional_handle(doc.text("agent"))
    if not agent:
        raise Unreadable(1, "the routine has no agent", "add `agent: HANDLE` between two --- lines at the top")
    if not doc.body:
        raise Unreadable(1, "the routine has no prompt", "write what the agent is to do below the frontmatter")
    routine = Routine(
        name=place.key,
        prompt=doc.body,
        agent=agent,
        schedule=read_schedule(doc),
        paused=doc.flag("paused"),
        skill=optional_skill(doc.text("skill")),
        sandbox=doc.flag("sandbox"),
        sentry=doc.flag("sentry"),
        iterations=_count(doc, "iterations", 1),
        goal=doc.flag("goal"),
        rounds=_count(doc, "rounds", GOAL_ROUNDS),
        checks=_checks(doc),
        notify=tuple(filter(None, map(optional_handle, doc.words("notify")))),
    )
    kinds = {"sentry": routine.sentry, "goal": routine.goal, "iterations": routine.iterations > 1}
    if len(chosen := [key for key, is_set in kinds.items() if is_set]) > 1:
        raise Unreadable(doc.lines[chosen[1]], f"{chosen[0]} and {chosen[1]} do not go together", "keep one of them")
    if doc.text("rounds") and not routine.goal:
        raise Unreadable(doc.lines["rounds"], "only a goal has rounds", "make it a goal, or use iterations")
    return routine


def _count(doc: Document, key: str, default: int) -> int:
    text, allowed = doc.text(key) or str(default), ranges.ARGUMENTS[key]
    if (count := allowed.written(text)) is None:
        raise Unreadable(doc.lines[key], f"{key} is “{text}”, not a number from 1 to {allowed.most}", "correct it")
    return count


def _checks(doc: Document) -> tuple[Check, ...]:
    written = doc.get("checks") or []
    entries = [written] if isinstance(written, str | Mapping) else written
    with at_line(doc.lines.get("checks", 1)):
        if len(entries) > MOST_CHECKS:
            raise Invalid(f"a routine has at most {MOST_CHECKS} checks", hint="remove some")
    checks = []
    for n, entry in enumerate(entries):
        with at_line(doc.line("checks", n)):
            checks.append(_check(entry))
    return tuple(checks)


def _check(entry: Value) -> Check:
    if isinstance(entry, str):
        return parse_check(entry)
    given = {layouts.ROUTINE.key(key): value for key, value in entry.items()} if isinstance(entry, Mapping) else {}
    name = given.pop("name", None) or ""
    kind, value = given.popitem() if len(given) == 1 else ("", None)
    if kind not in list(CheckKind) or not isinstance(value, str) or not isinstance(name, str):
        hint = "give each check a `name:` and one of those keys, with its text in single quotes"
        raise Invalid("a check needs exactly one of contains, not_contains and matches, with a text", hint=hint)
    return checked(name, CheckKind(kind), value)


def written_checks(checks: Sequence[Check]) -> list[Value]:
    return [({"name": check.name} if check.name else {}) | {check.kind.value: check.value} for check in checks]


def with_note(notes: str, time: str, heading: str, run_id: str, progress: str) -> str:
    """A run is noted once. In a full file, Mustered's oldest notes make room; what people wrote stays."""
    if f" (run {run_id}): " in notes:
        return notes
    above = notes.rstrip() + ("\n" if notes.rstrip().rpartition("\n")[2].startswith(("- ", "  ")) else "\n\n")
    indented = progress.replace("\n", "\n  ")
    notes = f"{above.lstrip()}- {time} {heading} (run {run_id}): {indented}\n"
    while (
        len(notes.encode()) > input_limits.TEXT_FILE_BYTES // 2
        and (old := _NOTE.search(notes))
        and old.end() < len(notes)
    ):
        notes = notes[: old.start()] + notes[old.end() :]
    return notes
