"""A recurring task's file."""

from mustered.files.document import Document
from mustered.files.errors import Unreadable, refuse_typos
from mustered.files.fields import Layout
from mustered.files.paths import Place
from mustered.files.schedules import read_flag, read_schedule, refuse_keys
from mustered.model import limits
from mustered.model.errors import Invalid
from mustered.model.names import as_handle, as_skill, one_line
from mustered.model.recurring import Recurring

LAYOUT = Layout(
    order=(
        *("title", "schedule", "timezone", "paused", "skip_while_open"),
        *("status", "assignee", "skill", "priority", "milestone", "labels", "parent"),
    ),
    sets=frozenset(("labels",)),
)


def read_recurring(place: Place, doc: Document) -> Recurring:
    # An item's reader imports the layouts, which import this module.
    from mustered.files.items import links_of, optional_word, parse_priority

    lines = doc.lines
    refuse_typos(lines, LAYOUT.order)
    refuse_keys(doc, {"column": "write `status:`, as in an item"})
    title, schedule = one_line(doc.text("title") or ""), read_schedule(doc)
    if not title or len(title) > limits.TITLE_CHARS:
        message = f"the title is {f'longer than {limits.TITLE_CHARS} characters' if title else 'missing'}"
        raise Unreadable(lines.get("title", 1), message, "write one like `title: Report for {date}`")
    if not schedule:
        fix = "write one like `schedule: weekdays at 09:00`; `paused: true` stops it"
        raise Unreadable(lines.get("schedule", 1), "the schedule is missing", fix)
    try:
        priority = parse_priority(doc.text("priority") or "")
    except Invalid as error:
        raise Unreadable(lines["priority"], error.message, error.hint or "") from None
    return Recurring(
        board=place.board,
        name=place.key.partition("/")[2],
        title=title,
        schedule=schedule,
        paused=read_flag(doc, "paused"),
        skip_while_open=read_flag(doc, "skip_while_open"),
        status=doc.text("status"),
        assignee=as_handle(optional_word(doc.text("assignee")) or "") or None,
        skill=as_skill(optional_word(doc.text("skill")) or "") or None,
        priority=priority,
        milestone=optional_word(doc.text("milestone")),
        labels=doc.words("labels"),
        parent=" ".join(links_of(doc, "parent", place.board)) or None,
        description=doc.body,
        lines=lines,
    )
