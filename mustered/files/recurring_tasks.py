"""A recurring task's file."""

from mustered.files import layouts
from mustered.files.document import Document
from mustered.files.errors import Unreadable, at_line, refuse_keys, refuse_typos
from mustered.files.items import links_of
from mustered.files.paths import Place
from mustered.files.schedules import read_schedule
from mustered.model import input_limits
from mustered.model.item_fields import parse_priority
from mustered.model.names import one_line, optional_handle, optional_skill, optional_word
from mustered.model.recurring_tasks import Recurring


def read_recurring(place: Place, doc: Document) -> Recurring:
    lines = doc.lines
    refuse_typos(lines, layouts.RECURRING.order)
    refuse_keys(lines, {"column": "write `status:`, as in an item"})
    title, schedule = one_line(doc.text("title") or ""), read_schedule(doc)
    if not title or len(title) > input_limits.TITLE_CHARS:
        message = f"the title is {f'longer than {input_limits.TITLE_CHARS} characters' if title else 'missing'}"
        raise Unreadable(lines.get("title", 1), message, "write one like `title: Report for {date}`")
    if not schedule:
        fix = "write one like `schedule: weekdays at 09:00`; `paused: true` stops it"
        raise Unreadable(lines.get("schedule", 1), "the schedule is missing", fix)
    with at_line(lines.get("priority", 1)):
        priority = parse_priority(doc.text("priority") or "")
    return Recurring(
        board=place.board,
        name=place.key.partition("/")[2],
        title=title,
        schedule=schedule,
        paused=doc.flag("paused"),
        skip_while_open=doc.flag("skip_while_open"),
        status=doc.text("status"),
        assignee=optional_handle(doc.text("assignee")),
        skill=optional_skill(doc.text("skill")),
        priority=priority,
        milestone=optional_word(doc.text("milestone")),
        labels=doc.words("labels"),
        parent=" ".join(links_of(doc, "parent", place.board)) or None,
        description=doc.body,
        lines=lines,
    )
