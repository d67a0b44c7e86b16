"""What was said about a run's item: comments, answered questions, and the conclusions of the work before it."""

from collections.abc import Iterable, Sequence, Set

from mustered.model.items import Comment, Item, ItemType, LinkKind
from mustered.model.members import SYSTEM, is_stranger
from mustered.model.words import counted
from mustered.rules.board_queries import children, linked, parent_of, tasks_of
from mustered.rules.run_roles import ARCHITECTURE
from mustered.runs.briefings.sections import clipped, quoted
from mustered.store.index.snapshot import Snapshot

STRANGERS_CHARS = 6000
"""The most that strangers get, so that they cannot crowd out the team."""
_SHARED_CHARS = 12_000
"""For all the answers, and again for all the conclusions."""
_LEAST_CHARS = 600
_CONCLUDING = 2
"""How many of its author's last comments stand for an item. The very last may only say that the work is done."""

_BINDING = "What the team's people ask for here is part of the work, even where a description lacks it."


def answered(view: Snapshot, item: Item) -> list[Item]:
    """Also those that were asked on the issue's other tasks, so that nobody is asked twice."""
    near = (*children(view, parent_of(view, item) or item), *linked(view, item, LinkKind.BLOCKED_BY))
    return _others(item, (each for each in near if each.type is ItemType.QUESTION and not each.is_open))


def finished(view: Snapshot, item: Item) -> list[Item]:
    """Its blockers and its own tasks, and its issue's design, which may stand several blockers back."""
    issue = parent_of(view, item)
    designs = [task for task in tasks_of(view, issue) if task.skill == ARCHITECTURE] if issue else []
    near = (*designs, *linked(view, item, LinkKind.BLOCKED_BY), *tasks_of(view, item))
    return _others(item, (each for each in near if each.type is not ItemType.QUESTION and not each.is_open))


def heard(view: Snapshot, item: Item) -> list[Item]:
    """The items on which a person's comment bears on this one."""
    issue = parent_of(view, item)
    return [item, *_others(item, (*([issue] if issue else []), *finished(view, item), *tasks_of(view, item)))]


def answers(view: Snapshot, questions: Sequence[Item]) -> str:
    def told(question: Item) -> str:
        share = _share(questions) // 2
        asked = quoted(clipped(question.description or question.title, share))
        said = "\n".join(_said(c, "answered", share) for c in view.comments(question.id) if c.author != SYSTEM.handle)
        closed = "  It was closed without a comment."
        return f"- {question.ref}: {question.created_by} asked:\n{asked}\n{said or closed}"

    return "\n".join(map(told, questions))


def conclusions(view: Snapshot, items: Sequence[Item]) -> str:
    """What people said on them is among the comments. A release's approval has only Mustered's word on its end."""

    def told(item: Item) -> str:
        by_agents = [c for c in view.comments(item.id) if _is_agents(view, c)]
        notes = [c for c in view.comments(item.id) if c.author == SYSTEM.handle]
        last = [c for c in by_agents if c.author == item.assignee][-_CONCLUDING:] or by_agents[-1:] or notes[-1:]
        said = [_said(comment, "wrote", _share(items) // len(last)) for comment in last]
        return "\n".join([f"- {item.ref} {item.marked_title}", *said]) if said else ""

    return "\n".join(filter(None, map(told, items)))


def comments(view: Snapshot, item: Item, room: int, new: Set[tuple[str | None, str | None]] = frozenset()) -> str:
    """When room runs out, the team's people keep theirs longest, and the oldest go first.

    `new` holds the item's id and the text of each that came since the agent's last run."""
    issue, refs = parent_of(view, item), {each.id: each.ref for each in heard(view, item)}
    found = [
        comment
        for item_id in refs
        for comment in view.comments(item_id)
        if item_id == item.id
        or (comment.author != SYSTEM.handle and (not _is_agents(view, comment) or (issue and item_id == issue.id)))
    ]
    found.sort(key=lambda comment: comment.created)
    people = [place for place, comment in enumerate(found) if _is_persons(view, comment)]
    others = sorted(set(range(len(found))) - set(people))
    kept: dict[int, str] = {}
    # People leave a part to the rest, where a review's findings and a failed check's log are.
    spare = min(room // 3, sum(len(found[place].body) + 100 for place in others))
    for places, left_over in ((people, spare), (others, 0)):
        for_strangers, is_first = STRANGERS_CHARS, True
        for place in reversed(places):
            comment = found[place]
            mark = " (new)" * ((comment.item_id, comment.body) in new)
            text = f"- {comment.author} on {refs[comment.item_id]} commented{mark}:\n{quoted(comment.body)}"
            if is_stranger(comment.author):
                if for_strangers <= 0:
                    continue
                text = clipped(text, for_strangers)
                for_strangers -= len(text)
            if len(text) > room - left_over and not is_first:
                break
            kept[place], is_first = clipped(text, room - left_over), False
            room -= len(kept[place]) + 1
    lines = [kept[place] for place in sorted(kept)]
    if left_out := len(found) - len(kept):
        older = counted(left_out, "older comment was", "older comments were")
        lines.insert(0, f"({older} left out to fit; `get_item` has them.)")
    return "\n".join([f"{_BINDING} The latest is last.\n"] * bool(people) + lines)


def _others(item: Item, near: Iterable[Item]) -> list[Item]:
    return list({each.id: each for each in near if each.id != item.id}.values())


def _share(items: Sequence[Item]) -> int:
    return max(_SHARED_CHARS // len(items), _LEAST_CHARS)


def _said(comment: Comment, verb: str, room: int) -> str:
    return f"  {comment.author} {verb}:\n{quoted(clipped(comment.body, room))}"


def _is_agents(view: Snapshot, comment: Comment) -> bool:
    return comment.author in view.members and view.members[comment.author].is_agent


def _is_persons(view: Snapshot, comment: Comment) -> bool:
    return not (_is_agents(view, comment) or comment.author == SYSTEM.handle or is_stranger(comment.author))
