"""What changed around an item since an agent's last run on it."""

from collections.abc import Sequence

from mustered.model.changes import Entry, Verb
from mustered.model.items import Item
from mustered.model.members import Member, is_stranger
from mustered.model.runs import Run, RunStatus
from mustered.model.words import counted
from mustered.rules.board_queries import parent_of
from mustered.runs.briefings import discussion
from mustered.runs.briefings.sections import clipped, quoted
from mustered.store.conditions import Condition, among, blank, having
from mustered.store.git import diffs
from mustered.store.index import timeline
from mustered.store.session import Session
from mustered.store.state import runs
from mustered.tracker import unseen_words
from mustered.tracker.new_words import gist_of

_CHANGES_READ = 500
_WORDS = ("comment", "description", "title")


def last_run(session: Session, agent: Member, item: Item) -> Run | None:
    seen_it = (RunStatus.COMPLETED, RunStatus.OUT_OF_STEPS)
    return next(
        iter(runs.find(session.state, *seen_it, agent_id=agent.id, item_id=item.id, newest=True, limit=1)), None
    )


def since(session: Session, item: Item, last: Run) -> list[Entry]:
    """Newest first. Of other items, only what was written counts, since the plan shows where each of them stands."""
    view, issue = session.view, parent_of(session.view, item)
    others = [each.id for each in discussion.heard(view, item)]
    with timeline.current(session.workspace, view) as history:
        where = timeline.of_items([item.id]) & ~having(field=("rank", "run", "proof", "review"))
        where |= timeline.of_items(others) & among("field", _WORDS)
        where |= having(parent=item.id) & blank("field")
        where &= history.after(last.briefed_from) if last.briefed_from else Condition()
        entries = history.page(where, _CHANGES_READ)
    in_full = (item.id, issue and issue.id)
    by_others = (entry for entry in entries if entry.run != last.id)
    return [entry for entry in by_others if entry.changes[0].item_id in in_full or not _is_agents_word(entry)]


def not_seen_by(session: Session, last: Run, entries: Sequence[Entry]) -> list[Entry]:
    """What reached a run while it worked is in its conversation already."""
    seen = unseen_words.gists_seen(session, last, {gist_of(entry.changes[0]) for entry in entries})
    return [entry for entry in entries if gist_of(entry.changes[0]) not in seen]


def moved_since(session: Session, item: Item, last: Run) -> set[str | None]:
    """The ids of the questions and the work around an item that have closed, or begun to block it."""
    view = session.view
    near = {each.id for each in (*discussion.answered(view, item), *discussion.finished(view, item))}
    with timeline.current(session.workspace, view) as history:
        after = history.after(last.briefed_from) if last.briefed_from else Condition()
        if history.count(timeline.of_items([item.id]) & having(field="blocked_by") & after):
            return {*near}
        return {entry.changes[0].item_id for entry in history.page(timeline.of_items(list(near)) & after, 0)}


def is_comment(entry: Entry) -> bool:
    return entry.changes[0].verb is Verb.COMMENTED


def told(newest_first: Sequence[Entry], room: int) -> str:
    """The oldest go first when room runs out, and what people did goes last."""
    kept: dict[int, str] = {}
    for_strangers = discussion.STRANGERS_CHARS
    for place, entry in sorted(enumerate(newest_first), key=lambda each: each[1].actor.is_agent):
        text = _in_words(entry)
        if is_stranger(entry.changes[0].author):
            if for_strangers <= 0:
                continue
            text = clipped(text, for_strangers)
            for_strangers -= len(text)
        if len(text) > room and kept:
            break
        kept[place] = clipped(text, room)
        room -= len(kept[place]) + 1
    lines = [kept[place] for place in sorted(kept, reverse=True)]
    if left_out := len(newest_first) - len(kept):
        older = counted(left_out, "older change was", "older changes were")
        lines.insert(0, f"({older} left out to fit; `get_item` has the present texts and the comments.)")
    return "\n".join(lines)


def _is_agents_word(entry: Entry) -> bool:
    """Their conclusions are told apart."""
    return entry.changes[0].field == "comment" and entry.actor.is_agent


def _in_words(entry: Entry) -> str:
    change = entry.changes[0]
    head = f"- {entry.time} {entry.actor.name} on {change.subject}"
    if change.field == "comment" and change.new:
        verb = "commented" if is_comment(entry) else f"edited a comment by {change.author}"
        return f"{head} {verb}:\n{quoted(change.new)}"
    if change.field == "description":
        diff = diffs.unified(change.old, change.new, context=1)
        return f"{head} edited the description:\n" + "\n".join(f"      {line}" for line in diff)
    return f"{head}: {change.text}"
