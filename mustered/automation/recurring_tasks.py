"""Recurring tasks: items that are filed on a timer."""

import re
from collections.abc import Iterator, Sequence
from datetime import datetime
from functools import partial
from typing import Annotated

from mustered.automation.schedules import upcoming
from mustered.automation.schedules.timed import Skipped, Timed
from mustered.automation.schedules.upcoming import Moment, PastSlot, ScheduleText, Timezone
from mustered.files import layouts, paths
from mustered.files.document import Document
from mustered.files.paths import Kind
from mustered.files.schedules import timezone_name
from mustered.files.yaml_values import Bare, Value
from mustered.model.errors import Ambiguous, NotFound, Refused, suggest
from mustered.model.frozen import frozen
from mustered.model.items import Item, ItemType
from mustered.model.names import link_ref, optional_word, slugify
from mustered.model.recurring_tasks import Recurring, filled
from mustered.model.schedules import WEEKDAYS
from mustered.model.times import stamp
from mustered.registry.action import Doc, action
from mustered.rules.permissions import Permission
from mustered.store.index import lists, recurring_tasks
from mustered.store.index.lists import Order
from mustered.store.index.snapshot import File, Snapshot
from mustered.store.session import DAEMON, Session
from mustered.store.state.slots import RECENT
from mustered.store.transaction import Transaction
from mustered.tracker import clashes, inputs, shapes
from mustered.tracker.clashes import Edit, Was, WasTitle
from mustered.tracker.items.edits import Skill, file_item
from mustered.tracker.items.field_arguments import described
from mustered.tracker.modes import PROPOSE
from mustered.tracker.shapes import BoardKey, Done, ItemDetail, Page, settled
from mustered.tracker.team import alerts

Title = Annotated[str, Doc("`{date}` and `{weekday}` are filled in, here and in the description.")]
Status = Annotated[str | None, Doc("A column's name or id. Todo unless given.")]
Parent = Annotated[str | None, Doc("File each item as a task of this issue.")]

_PLACEHOLDER = re.compile(r"(?:\b(?:for|of|on) )?\{(?:date|weekday)\}", re.IGNORECASE)
_DAY = re.compile("|".join((r"\{(?i:date|weekday)\}", r"\d{4}-\d\d-\d\d", *WEEKDAYS)))


@frozen
class RecurringTask:
    board: str
    name: str
    path: str
    title: str
    description: str
    schedule: str
    timezone: str | None
    paused: bool
    skip_while_open: bool
    status: str | None
    assignee: str | None
    skill: str | None
    priority: str | None
    milestone: str | None
    labels: Sequence[str]
    parent: str | None
    words: str
    problem: str | None
    next: Sequence[Moment]
    slots: Sequence[PastSlot]


@action(Permission.READ, "GET /recurring", command="recurring list")
def list_recurring(session: Session, board: str | None = None) -> Page[RecurringTask]:
    """List the recurring tasks of one board or of all, with their next times and recent slots."""
    return shapes.page(session.view, listed(session, board and session.view.board(board).key, RECENT))


def listed(session: Session, key: str | None, recent: int) -> list[RecurringTask]:
    found = recurring_tasks.recurring(session.view).items()
    return [_shape(session, path, task, recent) for path, task in found if key in (None, task.board)]


@action(Permission.READ, "GET /boards/{board}/recurring/{name}")
def get_recurring(session: Session, name: str, board: BoardKey = None) -> RecurringTask:
    """Get one recurring task."""
    return _shape(session, *_readable(session.view, _file(session.view, name, board)))


@action(Permission.ADMIN, "POST /boards/{board}/recurring 201", PROPOSE)
def create_recurring(
    tx: Transaction,
    title: Title,
    schedule: ScheduleText,
    board: BoardKey = None,
    timezone: Timezone = None,
    description: str = "",
    status: Status = None,
    assignee: str | None = None,
    skill: Skill = None,
    priority: Annotated[str | None, described("priority")] = None,
    milestone: Annotated[str | None, described("milestone")] = None,
    labels: Sequence[str] = (),
    parent: Parent = None,
    skip_while_open: Annotated[bool, Doc("Skip a slot while the previous item is open.")] = False,
    paused: bool = False,
    name: Annotated[str | None, Doc("Its file's name. Made from the title unless given.")] = None,
) -> RecurringTask:
    """File an item on a timer."""
    key = tx.view.board(board or (tx.view.item(parent).board if parent and optional_word(parent) else None)).key
    name = _free_name(tx.view, key, name, title)
    tx.write({paths.recurring(key, name): _first_draft(tx, title, schedule, timezone)})
    task = update_recurring(
        tx,
        name,
        key,
        description=description,
        status=status,
        assignee=assignee,
        skill=skill,
        priority=priority,
        milestone=milestone,
        labels=labels,
        parent=parent,
        skip_while_open=skip_while_open,
        paused=paused,
    )
    tx.lines.clear()
    tx.say(f"{key}/{name}", f"add the recurring task, {task.words}")
    return task


@action(Permission.ADMIN, "PATCH /boards/{board}/recurring/{name}", PROPOSE)
def update_recurring(
    tx: Transaction,
    name: str,
    board: BoardKey = None,
    title: str | None = None,
    schedule: str | None = None,
    timezone: str | None = None,
    description: str | None = None,
    status: str | None = None,
    assignee: str | None = None,
    skill: str | None = None,
    priority: str | None = None,
    milestone: str | None = None,
    labels: Annotated[Sequence[str] | None, Doc("Replaces all labels.")] = None,
    parent: str | None = None,
    skip_while_open: bool | None = None,
    paused: Annotated[bool | None, Doc("Slots that pass while it is paused never fire.")] = None,
    was: Was = None,
    was_title: WasTitle = None,
) -> RecurringTask:
    """Change, pause or resume a recurring task. "none" clears a field."""
    file = _file(tx.view, name, board)
    tx.document(file.path)
    path, old = _readable(tx.view, file)
    title, description = clashes.merged(
        path, title=Edit(title, was_title, old.title), description=Edit(description, was, old.description)
    )
    given = {
        "title": title,
        "timezone": timezone,
        "status": status,
        "assignee": assignee,
        "skill": skill,
        "priority": priority,
        "milestone": milestone,
        "parent": parent,
    }
    fields = {key: _written(tx, old.board, key, text) for key, text in given.items() if text is not None}
    zone = timezone_name(optional_word(timezone)) if timezone is not None else old.schedule.timezone
    if schedule not in (None, old.schedule.text) or zone != old.schedule.timezone:
        fields["schedule"] = upcoming.checked(tx, old.schedule.text if schedule is None else schedule, zone).text
    if labels is not None:
        fields["labels"] = inputs.words(labels, "label")
    flags = {"skip_while_open": skip_while_open, "paused": paused}
    fields |= {key: Bare(str(flag).lower()) for key, flag in flags.items() if flag not in (None, getattr(old, key))}
    known = {problem.message for problem in tx.view.problems(path=path)}
    tx.edit(path, fields, description)
    for problem in tx.view.problems(path=path):
        if problem.message not in known:
            raise Refused(problem.message, hint=problem.fix)
    new = _readable(tx.view, _file(tx.view, name, board))[1]
    tx.say(old.key, _did(old, new))
    return _shape(tx, path, new)


@action(Permission.ADMIN, "DELETE /boards/{board}/recurring/{name}", PROPOSE)
def delete_recurring(tx: Transaction, name: str, board: BoardKey = None) -> Done:
    """Remove a recurring task. The items that it filed stay."""
    file = _file(tx.view, name, board)
    tx.write({file.path: None})
    tx.say(file.key, "remove the recurring task")
    return Done(f"Removed the recurring task {file.key}")


@action(Permission.PERSON, "POST /boards/{board}/recurring/{name}/run 201")
def run_recurring(tx: Transaction, name: str, board: BoardKey = None) -> ItemDetail:
    """File a recurring task's item now, even while it is paused or the previous item is open."""
    path, task = _readable(tx.view, _file(tx.view, name, board))
    return settled(tx, _file_item(tx, path, task, tx.now, f"{_source(task)}now"))


def timed(session: Session) -> Iterator[Timed]:
    """Where two files have one name, the second is a problem and the first counts."""
    first = {task.key: (path, task) for path, task in reversed(recurring_tasks.recurring(session.view).items())}
    return (_timed(*first[key]) for key in sorted(first))


def _timed(path: str, task: Recurring) -> Timed:
    link, fire = f"/recurring#{task.board}-{task.name}", partial(_fire, path, task)
    return Timed(f"recurring:{task.key}", task.title, link, task.schedule, fire, task.paused, path, commits=True)


def _fire(path: str, task: Recurring, session: Session, slot: datetime) -> str:
    def file_once(tx: Transaction) -> str:
        """An item names its slot, so the repository itself says whether that has fired."""
        source = _source(task) + stamp(slot)
        for item in lists.page(tx.view, lists.source_starting(task.board, source), Order.LAST_FILED, 1):
            return item.ref
        if task.skip_while_open and (previous := _previous(tx.view, task)) and previous.is_open:
            raise _skipped(tx, previous)
        return _file_item(tx, path, task, slot, source).ref

    return Transaction.run(session.workspace, DAEMON, file_once)


def _previous(view: Snapshot, task: Recurring) -> Item | None:
    """Its last item. After a rename, that is one with its title from a task that is gone."""
    for item in lists.page(view, lists.source_starting(task.board, _source(task)), Order.LAST_FILED, 1):
        return item
    living = tuple(_source(each) for each in recurring_tasks.recurring(view).values() if each.board == task.board)
    for item in view.items(lists.OPEN & lists.source_starting(task.board, "recurring/")):
        if not (item.source or "").startswith(living) and _DAY.sub("", item.title) == _DAY.sub("", task.title):
            return item
    return None


def _skipped(session: Session, previous: Item) -> Skipped:
    holder = session.view.members.get(previous.assignee or "")
    people = [*([holder] if holder and not holder.is_agent else []), *alerts.board_creator(session, previous)]
    return Skipped(f"{previous.ref} is still open", people, previous.id)


def _file_item(tx: Transaction, path: str, task: Recurring, moment: datetime, source: str) -> Item:
    for problem in tx.view.problems(path=path):
        raise Refused(f"{path}:{problem.line}: {problem.message}", hint=problem.fix)
    board, issue = tx.view.board(task.board), tx.view.resolve(task.parent) if task.parent else None
    day = moment.astimezone(task.schedule.in_zone(tx.view.settings.timezone).zone).date()
    fields = {
        **{key: getattr(task, key) for key in ("assignee", "skill", "priority", "labels")},
        "status": (board.column(task.status) if task.status else board.start).id,
        "milestone": inputs.milestone(tx, board.key, task.milestone),
        "parent": issue and str(issue.name),
        "type": ItemType.TASK if issue else ItemType.ISSUE,
        "source": source,
    }
    return file_item(tx, board, filled(task.title, day), fields, filled(task.description, day))


def _source(task: Recurring) -> str:
    return f"recurring/{task.name}/"


def _file(view: Snapshot, name: str, board: str | None) -> File:
    """It needs no board where only one has the name."""
    files, ending = view.files(Kind.RECURRING), f"/{name.lower()}"
    found = [file for file in files if file.key.endswith(ending) and (board or file.board).upper() == file.board]
    if not found:
        raise NotFound(f"there is no recurring task “{name}”", hint=suggest(name, (file.key for file in files)))
    if found[0].board != found[-1].board:
        raise Ambiguous(f"several boards have a “{name}”", hint=suggest("", (file.key for file in found)))
    return found[0]


def _readable(view: Snapshot, file: File) -> tuple[str, Recurring]:
    if task := recurring_tasks.recurring(view, file.key).get(file.path):
        return file.path, task
    problem = view.problems(path=file.path)[0]
    raise Refused(f"{file.path}:{problem.line}: {problem.message}", hint=problem.fix)


def _free_name(view: Snapshot, board: str, wanted: str | None, title: str) -> str:
    def is_free(name: str) -> bool:
        return name != "readme" and not view.files(Kind.RECURRING, f"{board}/{name}")

    if wanted and not is_free(inputs.name(wanted)):
        raise Refused(f"the name “{wanted}” is taken", hint="choose another")
    stem = inputs.name(wanted) if wanted else slugify(_PLACEHOLDER.sub("", title), "task")
    return inputs.free_name(stem, is_free)


def _first_draft(tx: Transaction, title: str, schedule: str, zone: str | None) -> bytes:
    when = upcoming.checked(tx, schedule, optional_word(zone))
    fields = {"title": inputs.title(title), "schedule": when.text, "timezone": when.timezone}
    flags = dict.fromkeys(("paused", "skip_while_open"), Bare("false"))
    layout = layouts.RECURRING
    blank: dict[str, Value] = {key: [] if key in layout.sets else None for key in layout.order}
    return tx.revised(Document.new(layout, blank), {**fields, **flags})


def _written(tx: Transaction, board: str, key: str, text: str) -> Value:
    """What the file stores for what was typed."""
    if key == "title":
        return inputs.title(text)
    if not (word := optional_word(text)):
        return None
    match key:
        case "timezone":
            return timezone_name(word)
        case "status":
            return tx.view.board(board).column(word).id
        case "assignee":
            return inputs.assignee(tx, word)
        case "skill" | "priority" | "milestone":
            return inputs.item_field(tx, board, key, word)
    return str(tx.view.item(word).name)


def _did(old: Recurring, new: Recurring) -> str:
    changed = [key for key in vars(new) if key != "lines" and getattr(old, key) != getattr(new, key)]
    if changed == ["paused"]:
        return f"{'pause' if new.paused else 'resume'} the recurring task"
    return f"edit {', '.join(changed).replace('_', ' ') or 'the recurring task'}"


def _shape(session: Session, path: str, task: Recurring, recent: int = RECENT) -> RecurringTask:
    scheduled = upcoming.scheduled(session, _timed(path, task), recent)
    board, issue = session.view.boards.get(task.board), session.view.resolve(task.parent or "")
    column = board.find(task.status) if board and task.status else None
    return RecurringTask(
        **{key: value for key, value in vars(task).items() if key not in ("schedule", "status", "parent", "lines")},
        **{key: getattr(scheduled, key) for key in ("words", "problem", "next", "slots")},
        path=path,
        schedule=task.schedule.text,
        timezone=task.schedule.timezone,
        status=column.id if column else task.status,
        parent=issue.ref if issue else task.parent and link_ref(task.parent),
    )
