"""The difference between two versions of something, as changes in the board's own words."""

from collections.abc import Iterator, Mapping
from dataclasses import fields, replace

from mustered.model import item_fields
from mustered.model.boards import Board, Column
from mustered.model.changes import Change, Topic, Verb
from mustered.model.items import PLAN_HOLD, Comment, Item, LinkKind
from mustered.model.members import Member
from mustered.model.milestones import Milestone
from mustered.model.names import link_id, link_ref, link_target, one_line
from mustered.model.proofs import Proof
from mustered.model.recurring_tasks import Recurring
from mustered.model.routines import Routine
from mustered.model.runs import Receipt
from mustered.model.settings import Settings
from mustered.rules.readiness import stopped_by

_ITEM_FIELDS = (
    *("ref", "title", "type", "status", "rank", "assignee", "hold", "plan_first"),
    *item_fields.PLAIN,
    *LinkKind,
    "created_by",
    "description",
)
_PROSE = ("description", "text", "prompt")


def about_item(item: Item, verb: Verb, text: str) -> Change:
    parent = link_target(item.parent) if item.parent else None
    return Change(
        Topic.ITEM, verb, item.ref, text, board=item.board, item_id=item.id, parent=parent, title=item.marked_title
    )


def item_changes(old: Item | None, new: Item | None, board: Board | None) -> Iterator[Change]:
    def column(item: Item) -> Column:
        return (board and board.find(item.status)) or Column(item.status, item.status)

    if old and not new:
        yield about_item(old, Verb.DELETED, f"deleted “{old.marked_title}”")
    elif new and not old:
        text = f"filed “{new.title}” in {column(new).name}" + (f", with {new.assignee}" if new.assignee else "")
        yield replace(about_item(new, Verb.CREATED, text), new=column(new).id, author=new.created_by)
    elif old and new:
        base = about_item(new, Verb.CHANGED, "")
        for field in _ITEM_FIELDS:
            before, after = getattr(old, field), getattr(new, field)
            if field == "status" and column(old) != column(new):
                text = f"{column(old).name} → {column(new).name}"
                yield replace(base, text=text, field=field, old=column(old).id, new=column(new).id)
            elif isinstance(field, LinkKind):
                # Writing a bare reference out in full changes no link.
                if not _same_links(old.links(field), new.links(field)):
                    before, after = (tuple(map(link_ref, item.links(field))) for item in (old, new))
                    yield _field_change(base, field.value, before, after)
            elif field == "hold" and before != after and (stopped_by(new) or (stopped_by(old) and not after)):
                text = "stopped the work" if after else "lifted the stop"
                yield replace(_field_change(base, field, before, after), text=text)
            elif field == "hold" and before != after and {before, after} == {PLAN_HOLD, None}:
                text = "held for the plan's approval" if after else "released from the plan's hold"
                yield replace(_field_change(base, field, before, after), text=text)
            elif field == "rank" and before != after and column(old) == column(new):
                yield replace(base, text="reordered", field=field)
            elif field not in ("status", "rank") and before != after:
                yield _field_change(base, field, before, after)
        # Otherwise the hand-off is told by the move or the new assignee.
        if old.handed_off_by != new.handed_off_by and (column(old), old.assignee) == (column(new), new.assignee):
            yield _field_change(base, "handed_off_by", old.handed_off_by, new.handed_off_by)


def _same_links(old: tuple[str, ...], new: tuple[str, ...]) -> bool:
    def same(a: str, b: str) -> bool:
        return link_id(a) == link_id(b) if link_id(a) and link_id(b) else link_ref(a) == link_ref(b)

    return all(any(same(a, b) for b in others) for some, others in ((old, new), (new, old)) for a in some)


def comment_changes(base: Change, old: Comment | None, new: Comment | None) -> Iterator[Change]:
    base = replace(base, field="comment", old=old.body if old else None, new=new.body if new else None)
    if new and not old:
        yield replace(base, verb=Verb.COMMENTED, text=f"commented: {shorten(new.body)}", author=new.author)
    elif old and not new:
        yield replace(base, verb=Verb.DELETED, text=f"deleted a comment by {old.author}", author=old.author)
    elif old and new and old.body != new.body:
        yield replace(base, text=f"edited a comment by {new.author}: {shorten(new.body)}", author=old.author)


def member_changes(old: Member | None, new: Member | None) -> Iterator[Change]:
    if old and not new:
        yield Change(Topic.MEMBER, Verb.DELETED, old.handle, "removed from the team")
    elif new and not old:
        skills = f" with {', '.join(new.skills)}" if new.skills else ""
        yield Change(
            Topic.MEMBER, Verb.CREATED, new.handle, f"joined as {new.role}{skills}", "role", None, new.role.value
        )
    elif old and new:
        base = Change(Topic.MEMBER, Verb.CHANGED, new.handle, "")
        yield from _fields(base, old, new, ("id", "name", "role", "skills", "emails", "github", "description"))
        if old.away_until != new.away_until or (new.away_until and old.delegate != new.delegate):
            stand_in = f", and {new.delegate} stands in" if new.delegate else ""
            text = f"is away until {new.away_until}{stand_in}" if new.away_until else "is back"
            yield replace(base, text=text, field="away_until", old=old.away_until, new=new.away_until)
        else:
            yield from _fields(base, old, new, ("delegate",))


def board_changes(old: Board | None, new: Board | None) -> Iterator[Change]:
    if old and not new:
        yield Change(Topic.BOARD, Verb.DELETED, old.key, f"removed the board “{old.name}”", board=old.key)
    elif new and not old:
        yield Change(Topic.BOARD, Verb.CREATED, new.key, f"created the board “{new.name}”", board=new.key)
    elif old and new:
        base = Change(Topic.BOARD, Verb.CHANGED, new.key, "", board=new.key)
        yield from _fields(base, old, new, ("name", "description", "plan_first"))
        before, after = ({column.id: column for column in board.columns} for board in (old, new))
        if list(before) != list(after):
            names = (" | ".join(column.name for column in board.columns) for board in (old, new))
            change = _field_change(base, "columns", next(names), next(names))
            yield replace(change, text=_columns_told(old.columns, new.columns) or change.text)
        for column in (column for column in new.columns if column.id in before):
            was = before[column.id]
            changes = list(_fields(base, was, column, ("name", "skill", "handoff", "exempt", "wip_limit")))
            if was.means != column.means and old.meaning(was) is not new.meaning(column):
                changes.append(_field_change(base, "means", old.meaning(was), new.meaning(column)))
            for change in changes:
                yield replace(change, field=f"{column.id}.{change.field}", text=f"column {column.name}, {change.text}")


def _columns_told(old: tuple[Column, ...], new: tuple[Column, ...]) -> str | None:
    """Where one column came or went, and the others kept their order."""
    for fewer, more in ((old, new), (new, old)):
        for n, column in enumerate(more):
            if [other.id for other in more if other is not column] == [other.id for other in fewer]:
                place = f"after {more[n - 1].name}" if n else "first"
                return (
                    f"added the column {column.name}, {place}" if more is new else f"removed the column {column.name}"
                )
    return None


def milestone_changes(base: Change, old: Milestone | None, new: Milestone | None) -> Iterator[Change]:
    if old and not new:
        yield replace(base, verb=Verb.DELETED, text=f"removed the milestone “{old.title}”")
    elif new and not old:
        due = f", due {new.due}" if new.due else ""
        yield replace(base, verb=Verb.CREATED, text=f"added the milestone “{new.title}”{due}")
    elif old and new:
        for change in _fields(base, old, new, ("title", "due", "description")):
            yield replace(change, text=f"milestone “{new.title}”, {change.text}")


def value_changes(board: str, old: Mapping[str, str], new: Mapping[str, str]) -> Iterator[Change]:
    for key in {**old, **new}:
        if old.get(key) != new.get(key):
            verb = Verb.CREATED if key not in old else Verb.CHANGED if key in new else Verb.DELETED
            change = _field_change(Change(Topic.VALUE, verb, board, "", board=board), key, old.get(key), new.get(key))
            yield replace(
                change, text=f"value {key}: {shorten(change.old or 'none')} → {shorten(change.new or 'none')}"
            )


def prose_changes(topic: Topic, subject: str, board: str | None, old: str | None, new: str | None) -> Iterator[Change]:
    if old != new:
        verb, did = (
            (Verb.CREATED, "added")
            if old is None
            else (Verb.CHANGED, "edited")
            if new is not None
            else (Verb.DELETED, "removed")
        )
        noun = "playbook" if topic is Topic.SKILL else topic
        yield Change(topic, verb, subject, f"{did} the {noun}", "text", old, new, board=board)


def definition_changes(
    base: Change, old: Routine | Recurring | None, new: Routine | Recurring | None
) -> Iterator[Change]:
    """A field is told by its `str`."""
    noun = "routine" if base.topic is Topic.ROUTINE else "recurring task"
    if old and not new:
        yield replace(base, verb=Verb.DELETED, text=f"removed the {noun}")
    elif new and not old:
        what, field = (
            (f" for {new.agent}", "prompt") if isinstance(new, Routine) else (f" “{new.title}”", "description")
        )
        text = ", ".join(map(str, filter(None, (f"added the {noun}{what}", new.schedule, new.paused and "paused"))))
        yield replace(base, verb=Verb.CREATED, text=text, field=field, new=getattr(new, field) or None)
    elif old and new:
        for change in _fields(base, old, new, tuple(field.name for field in fields(new) if field.compare)):
            if change.field == "paused":
                yield replace(change, text=f"{'paused' if new.paused else 'resumed'} the {noun}")
            elif change.field == "schedule":
                yield replace(change, text=f"schedule: {change.old or 'none'} → {change.new or 'none'}")
            elif change.field == "checks" and isinstance(old, Routine) and isinstance(new, Routine):
                for did, some, others in (("removed", old.checks, new.checks), ("added", new.checks, old.checks)):
                    yield from (replace(change, text=f"{did} the check {c}") for c in some if c not in others)
            else:
                yield change


def settings_changes(old: Settings | None, new: Settings | None) -> Iterator[Change]:
    if new and not old:
        yield Change(Topic.SETTINGS, Verb.CREATED, "workspace", f"started “{new.name}”")
    elif old and new:
        yield from _fields(Change(Topic.SETTINGS, Verb.CHANGED, "workspace", ""), old, new, tuple(vars(new)))


def run_changes(old: Receipt | None, new: Receipt | None) -> Iterator[Change]:
    if new and (old is None or old.outcome != new.outcome):
        ref, text = new.subject, new.summary + (f" {new.link}" if new.link else "")
        yield Change(
            Topic.RUN,
            Verb.CREATED,
            ref,
            text,
            "run",
            new.id,
            new.link,
            None if new.errand else ref.partition("-")[0],
            link_id(new.item),
            author=new.agent,
        )


def proof_changes(base: Change, old: Proof | None, new: Proof | None) -> Iterator[Change]:
    base = replace(base, old=old.after if old else None, new=new.after if new else None)
    if new and not old:
        yield replace(base, verb=Verb.CREATED, text=new.summary())
    elif old and not new:
        yield replace(base, verb=Verb.DELETED, text=f"removed the proof of {old.after[:10]}")
    elif new and old != new:
        yield replace(base, text=f"altered the proof of {new.after[:10]}")


def shorten(text: str, length: int = 80) -> str:
    line = one_line(text[: length * 4])
    return line if len(line) <= length else line[: length - 1] + "…"


def _fields(base: Change, old: object, new: object, names: tuple[str, ...]) -> Iterator[Change]:
    for name in names:
        if getattr(old, name) != getattr(new, name):
            yield _field_change(base, name, getattr(old, name), getattr(new, name))


def _field_change(base: Change, field: str, old: object, new: object) -> Change:
    old, new = (("yes" if value else "no") if isinstance(value, bool) else value for value in (old, new))
    before, after = (item_fields.as_text(value) or None for value in (old, new))
    text = f"{field.replace('_', ' ')}: {shorten(before or 'none')} → {shorten(after or 'none')}"
    return replace(base, text=f"edited the {field}" if field in _PROSE else text, field=field, old=before, new=after)
