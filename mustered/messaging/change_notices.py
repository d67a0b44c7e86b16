"""Turning news into notices for people."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from mustered.messaging import reminders, review_notices
from mustered.model.changes import Entry, Verb
from mustered.model.frozen import frozen
from mustered.model.hints import without_commands
from mustered.model.items import Item, ItemType
from mustered.model.members import SYSTEM, Member
from mustered.model.problems import REPAIR_HINT
from mustered.rules.change_descriptions import shorten
from mustered.rules.review_descriptions import pull_in
from mustered.rules.routing import missing_skill
from mustered.store.git import file_history
from mustered.store.git.history import History
from mustered.store.index import lists
from mustered.store.session import Session
from mustered.store.state import notices
from mustered.store.state.notices import NoticeKind
from mustered.tracker.sync.new_changes import News
from mustered.tracker.team import alerts

_MOST_AT_ONCE = 10
"""More notices of one kind for one person become a single one."""
_REMARK_CHARS = 1000
_COMMITS_SEARCHED = 1000
_IN_BULK = {
    NoticeKind.ASSIGNMENT: ("{} items were assigned to you", "/inbox"),
    NoticeKind.REVIEW: ("{} items need a review", "/"),
    NoticeKind.MENTION: ("You were mentioned {} times", "/timeline"),
    NoticeKind.PROBLEM: ("Your commits left {} problems in the board's files", "/problems"),
}


@frozen
class Tiding:
    person: Member
    kind: NoticeKind
    text: str
    once: str
    item_id: str | None = None
    page: str | None = None


def tell(session: Session, history: History, news: News) -> None:
    entries = news.entries
    handed_by = _who_handed_over(entries)
    for item_id in dict.fromkeys(change.item_id for entry in entries for change in entry.changes if change.item_id):
        reminders.follow(session, item_id, handed_by.get(item_id))
        if not (found := session.view.matching(item_id)):
            notices.withdraw(session.state, item_id, *NoticeKind)
        elif item_id in handed_by or not any(item.is_open for item in found):
            notices.withdraw(session.state, item_id, NoticeKind.ASSIGNMENT, NoticeKind.REVIEW)
    arrived = ((item, by) for item_id, by in handed_by.items() for item in session.view.matching(item_id))
    arrivals = (tiding for item, by in arrived for tiding in _arrival(session, item, by))
    _send(session, [*arrivals, *_mentions(session, news), *_remarks(session, news), *_reviews(session, history, news)])


def tell_standing_questions(session: Session) -> None:
    """A new leader has seen no changes."""
    for item in session.view.items(lists.OPEN_QUESTIONS):
        reminders.follow(session, item.id)


def tell_problems(session: Session, history: History, changed: set[str]) -> None:
    """Whoever committed a file hears what is wrong with it. Where that was long ago, the owners do."""
    objects, head, found = history.objects, session.view.head, []
    problems = [
        problem for problem in session.view.problems() if problem.path in changed and problem.fix != REPAIR_HINT
    ]
    made_in = file_history.last_changes(objects, head, {problem.path for problem in problems}, among=_COMMITS_SEARCHED)
    authors = {commit: history.author(commit).name for commit in set(made_in.values())}
    for problem in problems:
        blob = objects.blob(head, problem.path)
        once = f"{problem.path} {blob and blob.id} {problem.message}"
        text = str(replace(problem, fix=without_commands(problem.fix) or "correct it"))
        for person in alerts.answerable_for(session, authors.get(made_in.get(problem.path, ""), ""), agents_too=True):
            found.append(Tiding(person, NoticeKind.PROBLEM, text, once, page="/problems"))
    _send(session, found)


def _who_handed_over(entries: list[Entry]) -> dict[str, str]:
    """By item id. What the daemon settles after a hand-made commit counts as its author's doing, as in an action."""
    movers: dict[str, str] = {}
    handed = set()
    for entry in entries:
        for change in entry.changes:
            is_handed = change.field in ("assignee", "handed_off_by", "hold") or (
                change.verb is Verb.CREATED and change.field is None
            )
            if change.item_id and (is_handed or change.field == "status"):
                if entry.actor.name != SYSTEM.handle or change.item_id not in movers:
                    movers[change.item_id] = entry.actor.name
                if is_handed:
                    handed.add(change.item_id)
    return {item_id: by for item_id, by in movers.items() if item_id in handed}


def _arrival(session: Session, item: Item, by: str) -> Iterator[Tiding]:
    if not item.is_open or item.hold or item.broken or item.type is ItemType.QUESTION:
        return
    holder, kind = session.view.members.get(item.assignee or ""), NoticeKind.REVIEW
    people = [holder] if holder and not holder.is_agent else []
    if not item.handed_off_by:
        kind, text = NoticeKind.ASSIGNMENT, f"{by} assigned you “{item.marked_title}”"
    elif skill := missing_skill(session.view, item):
        people = alerts.board_creator(session, item)
        text = f"“{item.marked_title}” needs a reviewer, and nobody else has the skill {skill}"
    else:
        text = f"{item.handed_off_by}'s “{item.marked_title}” waits for your review"
    yield from (Tiding(p, kind, text, f"{session.view.head} {item.id}", item.id) for p in people if p.handle != by)


def _mentions(session: Session, news: News) -> Iterator[Tiding]:
    for entry in news.entries:
        for n, change in enumerate(entry.changes):
            for handle in news.mentioned.get((entry.commit, change), set()) - {entry.actor.name}:
                person, item = session.view.members[handle], session.view.matching(change.item_id or "")[0]
                is_comment = change.field in ("comment", "review")
                is_asked = item.type is ItemType.QUESTION and item.assignee == handle and change.verb is Verb.CREATED
                if not (person.is_agent or is_asked):
                    did = change.text if is_comment else f"mentioned you in “{item.marked_title}”"
                    once, page = (
                        f"{entry.commit} {item.id} {n}",
                        review_notices.page_of(item, pull_in(change.field, change.text)),
                    )
                    yield Tiding(person, NoticeKind.MENTION, f"{entry.actor.name} {did}", once, item.id, page)


def _remarks(session: Session, news: News) -> Iterator[Tiding]:
    """A comment that leaves a question open reaches the people on both sides of it."""
    for entry in news.entries:
        for n, change in enumerate(entry.changes):
            found = session.view.matching(change.item_id or "") if change.verb is Verb.COMMENTED else []
            for item in (item for item in found if item.type is ItemType.QUESTION and item.is_open):
                told = {entry.actor.name, *news.mentioned.get((entry.commit, change), ())}
                for handle in {item.assignee, item.created_by} - told if entry.actor.name != SYSTEM.handle else ():
                    if (person := session.view.members.get(handle or "")) and not person.is_agent:
                        text = f"{entry.actor.name} commented: {shorten(change.new or '', _REMARK_CHARS)}"
                        yield Tiding(person, NoticeKind.MENTION, text, f"{entry.commit} {item.id} {n}", item.id)


def _reviews(session: Session, history: History, news: News) -> Iterator[Tiding]:
    for entry in news.entries:
        mentioned = {handle for change in entry.changes for handle in news.mentioned.get((entry.commit, change), ())}
        for told in review_notices.of_entry(session, history, entry, mentioned):
            once = f"{entry.commit} {told.item.id} review by {entry.actor.name}"
            yield Tiding(told.person, NoticeKind.MENTION, told.text, once, told.item.id, told.page)


def _send(session: Session, tidings: Iterable[Tiding]) -> None:
    groups: dict[tuple[Member, NoticeKind], list[Tiding]] = {}
    for tiding in tidings:
        groups.setdefault((tiding.person, tiding.kind), []).append(tiding)
    for (person, kind), group in groups.items():
        text, page = _IN_BULK[kind]
        summary = Tiding(person, kind, text.format(len(group)), f"{session.view.head} {kind}", page=page)
        for each in [summary] if len(group) > _MOST_AT_ONCE else group:
            alerts.alert(session, [person], each.text, once=each.once, item_id=each.item_id, page=each.page, kind=kind)
