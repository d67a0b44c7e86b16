"""Filing and changing items."""

import re
from collections.abc import Mapping, Sequence
from typing import Annotated

from mustered.files import layouts, paths
from mustered.files.document import Document
from mustered.files.items import BLANK, written
from mustered.files.merge import merge
from mustered.files.yaml_values import Bare, Value
from mustered.model import item_fields
from mustered.model.boards import Board
from mustered.model.errors import Conflict, Invalid, Refused
from mustered.model.item_fields import FieldKind
from mustered.model.items import PLAN_HOLD, Item, ItemType, LinkKind
from mustered.model.names import ItemName, new_id, optional_word, slugify
from mustered.model.times import stamp
from mustered.registry.action import Doc, action
from mustered.rules import agent_review
from mustered.rules.board_queries import children, is_started, open_blockers, parent_of, questions_over
from mustered.rules.merge_rights import check_nothing_unmerged, check_takeover
from mustered.rules.permissions import Permission, require
from mustered.rules.settle import Cause
from mustered.rules.wakeups import move_ends_run
from mustered.store.git import text_merge
from mustered.store.git.objects import Blob
from mustered.store.state import merge_queue, repositories
from mustered.store.transaction import Transaction
from mustered.tracker import authority, clashes, inputs, unseen_words
from mustered.tracker.clashes import Edit, Was, WasTitle
from mustered.tracker.items import field_arguments, links, ranks
from mustered.tracker.items.field_arguments import NONE_GIVEN, Given, spread
from mustered.tracker.modes import PROPOSE
from mustered.tracker.plans import clearances, holds
from mustered.tracker.reviews import open_threads
from mustered.tracker.shapes import BoardKey, ItemDetail, settled

Skill = Annotated[str | None, Doc("Routes it to the least busy member with this skill.")]
_PLAN_FIRST = Doc("Its tasks wait until a person approves the plan.", tool=False)


@action(Permission.WORK, "POST /items 201", PROPOSE)
def create_item(
    tx: Transaction,
    title: str,
    description: str = "",
    board: BoardKey = None,
    parent: Annotated[str | None, Doc("The issue that this is a task of.")] = None,
    status: Annotated[str | None, Doc("A column's name or id. Todo unless given.")] = None,
    skill: Skill = None,
    assignee: str | None = None,
    blocked_by: Sequence[str] = (),
    labels: Sequence[str] = (),
    plain: Annotated[Given, spread()] = NONE_GIVEN,
    plan_first: Annotated[bool, _PLAN_FIRST] = False,
) -> ItemDetail:
    """File an issue, or with `parent` a task."""
    issue = tx.view.item(parent) if parent else None
    home = tx.view.board(board or (issue.board if issue else None))
    if issue:
        _check_parent(issue, home)
    fields = {
        "status": (home.column(status) if status else home.start).id,
        "assignee": inputs.assignee(tx, assignee),
        "skill": inputs.skill(skill),
        **field_arguments.values(tx, home.key, plain),
        "labels": inputs.words(labels, "label"),
        "parent": str(issue.name) if issue else None,
        "blocked_by": list({str(tx.view.item(ref).name): 0 for ref in inputs.references(blocked_by)}),
        "type": ItemType.TASK if issue else ItemType.ISSUE,
        **_plan_first(tx, None, issue, plan_first or (not issue and holds.is_passed_on(tx)) or None),
    }
    if fields["status"] == home.done.id:
        require(tx.actor, Permission.PERSON, "file an item as already done")
    item = file_item(tx, home, inputs.title(title), fields, description)
    links.refuse_cycle(tx, item)
    if issue and is_started(item):
        agent_review.check_answered(tx.view, tx.actor, open_blockers(tx.view, issue))
    return settled(tx, item)


@action(Permission.WORK, "POST /issues 201", PROPOSE, tool=True, command="issue add TITLE")
def create_issue(
    tx: Transaction,
    title: str,
    description: str = "",
    board: str | None = None,
    status: str | None = None,
    skill: str | None = None,
    assignee: str | None = None,
    labels: Annotated[Sequence[str], Doc("Its labels.", in_tool="")] = (),
    plain: Annotated[Given, spread(without=["due"])] = NONE_GIVEN,
    plan_first: Annotated[bool, Doc(_PLAN_FIRST.text, in_tool="")] = False,
) -> ItemDetail:
    """File a need: a feature or a bug. `- [ ]` lines in the description are its acceptance criteria."""
    return create_item(tx, title, description, board, None, status, skill, assignee, (), labels, plain, plan_first)


@action(Permission.WORK, "POST /items/{parent}/tasks 201", PROPOSE, tool=True, command="task add ISSUE TITLE")
def create_task(
    tx: Transaction,
    parent: Annotated[str, Doc("The issue, as WEB-12.", metavar="REF")],
    title: str,
    description: str = "",
    skill: Skill = None,
    assignee: str | None = None,
    blocked_by: Annotated[Sequence[str], Doc("Items that must be done first.", metavar="REF")] = (),
    plain: Annotated[Given, spread(without=["due", "milestone"], undescribed=["priority"])] = NONE_GIVEN,
) -> ItemDetail:
    """Add a task to an issue's plan."""
    issue = str(tx.view.item(parent).name)  # An empty `parent` would file an issue.
    return create_item(tx, title, description, None, issue, None, skill, assignee, blocked_by, (), plain)


@action(Permission.WORK, "PATCH /items/{ref}", PROPOSE, tool=True)
def update_item(
    tx: Transaction,
    ref: str,
    title: str | None = None,
    description: str | None = None,
    status: Annotated[str | None, Doc("A column's name or id.")] = None,
    assignee: Annotated[str | None, Doc('A handle, or "none" to route it by skill.')] = None,
    skill: str | None = None,
    plain: Annotated[Given, spread(undescribed=["priority"])] = NONE_GIVEN,
    labels: Annotated[Sequence[str] | None, Doc("Replaces all labels.")] = None,
    add_labels: Sequence[str] = (),
    remove_labels: Sequence[str] = (),
    parent: Annotated[str | None, Doc('The issue to put it under, or "none".', tool=False)] = None,
    version: Annotated[
        str | None, Doc("The `version` that you read. Changes made since then are merged, not overwritten.", tool=False)
    ] = None,
    overrule: Annotated[
        str | None,
        Doc("After a conflict, the item's `version` as you then saw it. Your text wins over that one.", tool=False),
    ] = None,
    was: Was = None,
    was_title: WasTitle = None,
    plan_first: Annotated[bool | None, _PLAN_FIRST] = None,
) -> ItemDetail:
    """Change the fields that you give; "none" clears one. Setting `status` moves the item."""
    item = tx.view.item(ref)
    current = tx.document(item.path)
    seen = _document_at(tx, version) if version and version != item.version else current
    title, description = clashes.merged(
        item.ref, title=Edit(title, was_title, item.title), description=Edit(description, was, item.description)
    )
    fields: dict[str, Value] = {}
    if title is not None:
        fields["title"] = inputs.title(title)
    if status is not None:
        fields |= ranks.moved_to(item, tx.view.board(item.board).column(status))
    if assignee is not None:
        fields["assignee"] = inputs.assignee(tx, assignee)
        # The rules release an item when its assignee changes. Naming the one that it came with, or “none”, counts too.
        is_kept = assignee and fields["assignee"] == item.assignee
        if item.hold not in (None, PLAN_HOLD) and is_kept and not tx.actor.is_agent:
            fields["hold"] = None
    if skill is not None:
        fields["skill"] = inputs.skill(skill)
    fields |= field_arguments.values(tx, item.board, plain)
    if labels is not None or add_labels or remove_labels:
        kept = seen.words("labels") if labels is None else inputs.words(labels, "label")
        fields["labels"] = inputs.revised_words(kept, add_labels, remove_labels, "label")
    if parent is not None:
        fields |= _reparented(tx, item, parent)
    if seen is not current:
        wanted = tx.revised(seen, fields, description if was is None else None)
        fields, rebased = _rebased(item, seen, current, wanted, overrule == item.version)
        description = rebased if was is None else description
    fields |= _plan_first(tx, item, parent_of(tx.view, item), plan_first)
    return settled(tx, change(tx, item, fields, description))


@action(Permission.WORK, "POST /items/{ref}/move", PROPOSE)
def move_item(
    tx: Transaction,
    ref: str,
    status: Annotated[str, Doc("A column's name or id.")],
    after: Annotated[str | None, Doc("Place it right below this item of that column.")] = None,
    before: Annotated[str | None, Doc("Place it right above this item of that column.")] = None,
) -> ItemDetail:
    """Move an item to a column, or to another place in its column."""
    item = tx.view.item(ref)
    column = tx.view.board(item.board).column(status)
    fields = ranks.moved_to(item, column)
    if neighbour := after or before:
        fields["rank"] = ranks.beside(tx, item, column, tx.view.item(neighbour), below=bool(after))
    return settled(tx, change(tx, item, fields))


def file_item(tx: Transaction, board: Board, title: str, fields: Mapping[str, Value], description: str) -> Item:
    name = fresh_name(tx, board.key, tx.numbers.take(board.key), title)
    born = {"title": title, "created_by": tx.actor.handle, "created": Bare(stamp(tx.now))}
    blank = Document.new(layouts.ITEM, BLANK)
    tx.write({paths.item(name): tx.revised(blank, {**fields, **born}, description)})
    item = tx.item_at(paths.item(name))
    tx.causes[item.id] = Cause(tx.actor.handle, moved=True, assigned=bool(item.assignee))
    tx.say(item.ref, f"{'ask' if item.type is ItemType.QUESTION else 'file'} “{title}”")
    holds.follow_edit(tx, None, item)
    return tx.item_at(item.path)


def fresh_name(tx: Transaction, key: str, number: int, title: str, wanted_id: str | None = None) -> ItemName:
    item_id = wanted_id or new_id()
    while tx.view.matching(item_id) or tx.view.was_deleted(item_id):
        item_id = new_id()
    return ItemName(key, number, slugify(title, "item"), item_id)


def change(tx: Transaction, item: Item, fields: Mapping[str, Value], description: str | None = None) -> Item:
    """Edit an item under the rules for agents, and say what changed."""
    board = tx.view.board(item.board)
    if tx.actor.is_agent and (doing := _letting_go(tx, item, fields)):
        unseen_words.check_seen(tx, doing, item)
        if not item.handed_off_by and (column := board.find(str(fields.get("status")))) and column.handoff:
            open_threads.check_answered(tx, item)
    if item.is_open and fields.get("status") == board.done.id:
        authority.check_lift(tx, item)
        agent_review.check_close(tx.view, tx.actor, item)
        if tx.actor.is_agent:
            unmerged = repositories.has_unmerged_branch(tx.state, item.board, item.id)
            pulls, is_queued = repositories.pulls_of(tx.state, item.id), bool(merge_queue.queued_of(tx.state, item.id))
            check_nothing_unmerged(item, pulls, has_unmerged_branch=unmerged, is_queued=is_queued)
    reach = agent_review.reach(tx.view, tx.actor, item) if tx.actor.is_agent else None
    if reach is not None:
        if agent_review.sets_going(tx.view, item, fields):
            _check_free(tx, item)
        agent_review.check_edit(tx.view, tx.actor, item, fields)
        check_takeover(
            tx.view, tx.actor, item, fields, lambda each: repositories.has_unmerged_work(tx.state, each.board, each.id)
        )
    edited = tx.edit_item(item, fields, description)
    if edited.parent != item.parent:
        links.refuse_cycle(tx, edited)

    changed = [key for key in (*fields, "description") if getattr(edited, key, None) != getattr(item, key, None)]
    if "status" in changed:
        tx.say(item.ref, f"move to {board.column(edited.status).name}")
    elif "rank" in changed:
        tx.say(item.ref, "reorder")
    if "assignee" in changed:
        tx.say(item.ref, f"assign to {edited.assignee}" if edited.assignee else "unassign")
    if rest := [key for key in changed if key not in ("status", "rank", "assignee", "type")]:
        tx.say(item.ref, f"edit {', '.join(rest)}")
    if not changed and edited.version != item.version:
        tx.say(item.ref, "tidy")
    if reach is not None:
        tx.settle()  # Routing and hand-offs decide who ends up with it.
        agent_review.check_no_gain(tx.view, tx.actor, tx.item_at(item.path), reach)
    holds.follow_edit(tx, item, edited)
    return edited


def _plan_first(tx: Transaction, item: Item | None, issue: Item | None, on: bool | None) -> dict[str, Value]:
    if on and issue:
        raise Invalid("plan first is for an issue, and this is a task", hint=f"set it on {issue.ref}")
    return holds.flag(tx, on, was=bool(item and item.plan_first))


def _check_free(tx: Transaction, task: Item) -> None:
    """An agent goes on over neither a plan that waits nor a question on the issue, unless its run began before that."""
    clearances.check_cleared(tx, task)
    if not ((run := tx.current_run) and run.item_id == task.id):
        agent_review.check_answered(tx.view, tx.actor, questions_over(tx.view, task))


def _letting_go(tx: Transaction, item: Item, fields: Mapping[str, Value]) -> str | None:
    """In words, if the change closes the item or hands it on."""
    status, me = str(fields.get("status", item.status)), tx.actor.handle
    if status != item.status and status == tx.view.board(item.board).done.id:
        return f"close {item.ref}"
    is_moved_on = status != item.status and (item.handed_off_by or move_ends_run(tx.view, item, status, me))
    return f"hand {item.ref} on" if item.assignee == me and (is_moved_on or fields.get("assignee", me) != me) else None


def _check_parent(issue: Item, board: Board) -> None:
    if issue.parent or issue.type is not ItemType.ISSUE:
        raise Refused(f"{issue.ref} is a {issue.type}, and only an issue has tasks", hint="put it under that issue")
    if issue.board != board.key:
        raise Refused(f"{issue.ref} is on another board", hint="a task lives on its issue's board")


def _reparented(tx: Transaction, item: Item, parent: str) -> dict[str, Value]:
    issue = tx.view.item(parent) if optional_word(parent) else None
    if issue:
        _check_parent(issue, tx.view.board(item.board))
        if issue.id == item.id or children(tx.view, item):
            raise Refused(f"{item.ref} would be both an issue with tasks and a task", hint="tasks go one level deep")
    kind = item.type if item.type is ItemType.QUESTION else ItemType.TASK if issue else ItemType.ISSUE
    return {LinkKind.PARENT.value: str(issue.name) if issue else None, "type": kind}


def _document_at(tx: Transaction, version: str) -> Document:
    if not (re.fullmatch(r"[0-9a-f]{40}", version) and tx.objects.has(version)):
        raise Invalid(f"“{version}” is not a version of this item", hint="read the item again")
    return Document.parse(tx.objects.text_file(Blob(version)), layouts.ITEM)


def _rebased(
    item: Item, seen: Document, current: Document, wanted: bytes, overrule: bool
) -> tuple[dict[str, Value], str]:
    """The caller's edit of an older version, as an edit of the current one."""
    winner, loser = (wanted, current.to_bytes()) if overrule else (current.to_bytes(), wanted)
    merged = merge(item.path, seen.to_bytes(), winner, loser, text_merge.merge_lines)
    if merged.clashes and not overrule:
        both = "\n\n".join(f"{c.field} is now:\n{c.ours}\n\nYou wrote:\n{c.theirs}" for c in merged.clashes)
        raise Conflict(f"someone changed {item.ref} meanwhile.\n\n{both}", hint="combine the two and save again")
    doc = Document.parse(merged.data, layouts.ITEM)
    keys = [key for key in layouts.ITEM.order if doc.get(key) != current.get(key)]
    fields = {key: doc.get(key) for key in keys}
    for key, field in item_fields.PLAIN.items():
        if key in fields and field.kind in (FieldKind.DAY, FieldKind.NUMBER):
            fields[key] = written(field, field.read(doc.text(key) or ""))
    return fields, doc.body
