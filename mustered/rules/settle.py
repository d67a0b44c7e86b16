"""Routing and hand-offs. Settling what is already settled changes nothing."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace

from mustered.model.boards import Stage
from mustered.model.changes import Entry, Verb
from mustered.model.frozen import frozen
from mustered.model.items import PLAN_HOLD, Comment, Item, ItemType
from mustered.model.members import SYSTEM
from mustered.rules.absence import cover, in_charge
from mustered.rules.board_queries import View, column_of, tasks_of
from mustered.rules.readiness import stopped_by
from mustered.rules.routing import least_busy, wanted_skill


@frozen
class Cause:
    """What the latest change did to an item. It tells a chosen assignee from a leftover one."""

    actor: str | None = None
    moved: bool = False
    assigned: bool = False
    previous_assignee: str | None = None
    commenter: str | None = None
    """The last person to comment since."""


@frozen
class Step:
    """One rule's effect on one item."""

    item: Item
    fields: Mapping[str, str | None]
    text: str


def causes_in(entries: list[Entry]) -> dict[str, Cause]:
    """For each changed item, the latest commit that moved or assigned it."""
    found: dict[str, Cause] = {}
    for entry in entries:
        in_entry: dict[str, Cause] = {}
        for change in entry.changes:
            if change.item_id:
                found.setdefault(change.item_id, Cause(entry.actor.name))
                cause = in_entry.get(change.item_id, Cause(entry.actor.name))
                if change.field == "status":
                    in_entry[change.item_id] = replace(cause, moved=True)
                elif change.field == "assignee":
                    in_entry[change.item_id] = replace(cause, assigned=True, previous_assignee=change.old)
                elif change.field == "hold" and change.new:  # An earlier move does not release it.
                    in_entry[change.item_id] = cause
                elif change.verb is Verb.COMMENTED and entry.actor.name != SYSTEM.handle and not entry.actor.is_agent:
                    so_far = in_entry.get(change.item_id, found[change.item_id])
                    in_entry[change.item_id] = replace(so_far, commenter=entry.actor.name)
        found |= in_entry
    return found


def settle(view: View, items: Iterable[Item], causes: Mapping[str, Cause]) -> list[Step]:
    """The steps that bring these items to rest. `causes` is keyed by item id."""
    steps = []
    given: Counter[str] = Counter()
    for item in items:
        if item.broken or item.stage is Stage.UNKNOWN:
            continue
        settled, texts = _settle_one(view, item, causes.get(item.id, Cause()), given)
        fields = {
            key: getattr(settled, key)
            for key in ("assignee", "handed_off_by", "hold")
            if getattr(settled, key) != getattr(item, key)
        }
        if fields:
            steps.append(Step(item, fields, ", ".join(texts)))
        if item.stage in (Stage.QUEUED, Stage.WORKING):
            given[item.assignee or ""] -= 1
            given[settled.assignee or ""] += 1
    return steps


def _settle_one(view: View, item: Item, cause: Cause, given: Counter[str]) -> tuple[Item, list[str]]:
    texts = []
    if item.hold and item.hold != PLAN_HOLD:  # A plan is routed, so that its approval shows who would start.
        actor = view.members.get(cause.actor or "")
        is_spoken_to = stopped_by(item) and cause.commenter in view.members
        if not (is_spoken_to or (actor and not actor.is_agent and (cause.moved or cause.assigned))):
            return item, []
        item = replace(item, hold=None)
        texts.append("release from hold")

    column = column_of(view, item)
    if column and column.handoff and item.is_open:
        item = _enter_review(view, item, cause, column.handoff)
    elif author := item.handed_off_by:
        chosen = cause.assigned and item.assignee
        item = replace(item, assignee=item.assignee if chosen else author, handed_off_by=None)
        texts.append(f"leave with {item.assignee}" if chosen else f"return to {author}")

    if item.is_open and item.assignee in view.departed:
        texts.append(f"unassign {item.assignee}")
        item = replace(item, assignee=None)
        # It may have been put to a person, so no agent gets to answer it.
        if item.type is ItemType.QUESTION and (person := in_charge(view, but=item.created_by) or in_charge(view)):
            item = replace(item, assignee=person.handle)
            texts.append(f"pass to {person.handle}")
    if item.is_open and not item.assignee:
        item = replace(item, assignee=least_busy(view, item, given))
        if not item.assignee:
            texts += [f"needs {skill}"] if (skill := wanted_skill(view, item)) else []
        elif not item.handed_off_by:
            texts.append(f"route to {item.assignee}")
    if other := _to_ask_instead(view, item):
        texts.append(f"pass to {other}, as {item.assignee} is away")
        item = replace(item, assignee=other)
    if item.handed_off_by and item.assignee:
        texts.append(f"hand to {item.assignee}")
    return item, texts


def _to_ask_instead(view: View, item: Item) -> str | None:
    """An open question leaves a person who is away, though never for the one who asked it."""
    holder = view.members.get(item.assignee or "")
    if item.type is not ItemType.QUESTION or not (item.is_open and holder and holder.is_away):
        return None
    other = cover(view, holder, but=item.created_by)
    return other.handle if other else None


def _enter_review(view: View, item: Item, cause: Cause, skill: str) -> Item:
    """Record the author, and free the item for a reviewer unless someone chose one."""
    if item.handed_off_by:
        reviewer = view.members.get(item.assignee or "")
        from_another_review = cause.moved and not cause.assigned and reviewer and skill not in reviewer.skills
        return replace(item, assignee=None) if from_another_review else item
    if tasks_of(view, item):
        return item
    mover = view.members.get(cause.actor or "") if cause.moved else None
    author = item.assignee or (mover.handle if mover else item.created_by)
    # An agent that assigns itself while moving an item here is saying that it did the work.
    if mover and cause.assigned and not (mover.is_agent and item.assignee == mover.handle):
        author = cause.previous_assignee or mover.handle
        if item.assignee != author:
            return replace(item, handed_off_by=author)
    return replace(item, assignee=None, handed_off_by=author) if author else item


def comment_effect(view: View, item: Item, comment: Comment) -> Step | None:
    """What a new comment does to its item. It applies once, when the comment gets its id."""
    author = view.members.get(comment.author)
    if not author or author.handle == item.created_by:
        return None
    if item.broken or item.hold or item.stage in (Stage.DONE, Stage.UNKNOWN):
        return None
    if item.type is ItemType.QUESTION and (not author.is_agent or author.handle == item.assignee):
        fields = {"status": view.boards[item.board].done.id, "assignee": item.assignee or author.handle}
        return Step(item, fields, "close as answered")
    may_review = not author.is_agent or wanted_skill(view, item) in author.skills
    if not item.assignee and (not item.handed_off_by or (author.handle != item.handed_off_by and may_review)):
        return Step(item, {"assignee": author.handle}, f"assign to {author.handle}")
    return None
