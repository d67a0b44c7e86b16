"""What waits on people and the clock: unanswered questions remind and then escalate, and absences end."""

from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta
from functools import partial

from mustered.model.boards import Stage
from mustered.model.dates import end_of
from mustered.model.errors import Refused, UncommittedEdit
from mustered.model.frozen import frozen
from mustered.model.items import Item, ItemType
from mustered.model.members import Member, Role
from mustered.model.times import instant
from mustered.rules.absence import cover
from mustered.store.disk.sqlite import atomic
from mustered.store.session import DAEMON, Session
from mustered.store.state import notices
from mustered.store.state.notices import NoticeKind
from mustered.store.state.records import Table
from mustered.store.transaction import Transaction
from mustered.store.workspace import Workspace
from mustered.tracker.team import absence, alerts

REMIND_HOURS = 4
ESCALATE_HOURS = 24
_IDLE_SECONDS = 3600.0


@frozen
class Wait:
    holder: str | None
    since: str
    steps_taken: int = 0


_WAITS = Table("question", Wait)
"""By item id."""


def follow(session: Session, item_id: str, by: str | None = None) -> None:
    """Note a change to an item. A question's clock starts when it reaches a person, who is told."""
    db, question, wait = session.state, _waiting(session, item_id), _WAITS.get(session.state, item_id)
    if wait and not (question and question.assignee == wait.holder):
        _WAITS.delete(db, item_id)
        notices.withdraw(db, item_id, NoticeKind.QUESTION, NoticeKind.REMINDER)
        wait = None
    if question and not wait:
        _WAITS.put(db, item_id, Wait(question.assignee, instant(session.now)))
        if (holder := session.view.members.get(question.assignee or "")) and holder.handle != by:
            text, once = f"{question.created_by or 'Someone'} asks: {question.title}", f"{session.view.head} {item_id}"
            notices.tell(db, holder, NoticeKind.QUESTION, text, session.now, once=once, item_id=item_id)


def waits_since(session: Session, item_id: str) -> str | None:
    """When the question reached the person who has it."""
    return wait.since if (wait := _WAITS.get(session.state, item_id)) else None


def chore(workspace: Workspace) -> float:
    with Session.open(workspace, DAEMON) as session:
        due = [moment for item_id in _WAITS.all(session.state) if (moment := _press(session, item_id))]
        ends = _absences(session)
        for handle in (handle for handle, end in ends.items() if end > session.now):
            _confirm_absence(session, session.view.members[handle])
    for handle in (handle for handle, end in ends.items() if end <= session.now):
        # A file that is unreadable, or being edited, is tried again after the next change.
        with suppress(Refused, UncommittedEdit):
            Transaction.run(workspace, DAEMON, partial(_bring_back, handle))
    ahead = [(moment - session.now).total_seconds() for moment in (*due, *ends.values()) if moment > session.now]
    return min([*ahead, _IDLE_SECONDS])


def _waiting(session: Session, item_id: str) -> Item | None:
    """The item, if it is a question that waits for a person."""
    for item in session.view.matching(item_id):
        holder = session.view.members.get(item.assignee or "")
        is_asked = item.type is ItemType.QUESTION and item.stage in (Stage.QUEUED, Stage.WORKING) and not item.hold
        if is_asked and not (holder and holder.is_agent):
            return item
    return None


def _press(session: Session, item_id: str) -> datetime | None:
    """Take the steps that are due, and return the time of the next."""
    wait = _WAITS.get(session.state, item_id)
    if wait is None:
        return None
    steps = ((REMIND_HOURS, _remind), (ESCALATE_HOURS, _escalate))
    for n, (hours, step) in list(enumerate(steps))[wait.steps_taken :]:
        due = datetime.fromisoformat(wait.since) + timedelta(hours=hours)
        if due > session.now:
            return due
        with atomic(session.state):
            question, latest = _waiting(session, item_id), _WAITS.get(session.state, item_id)
            if question and latest and (latest.since, question.assignee) == (wait.since, wait.holder):
                step(session, question, f"unanswered {item_id} {wait.since} {n}")
                _WAITS.put(session.state, item_id, replace(wait, steps_taken=n + 1))
    return None


def _remind(session: Session, question: Item, once: str) -> None:
    if holder := session.view.members.get(question.assignee or ""):
        text = f"{question.created_by or 'Someone'} has waited {REMIND_HOURS} hours for your answer: {question.title}"
        notices.tell(session.state, holder, NoticeKind.REMINDER, text, session.now, once=once, item_id=question.id)


def _escalate(session: Session, question: Item, once: str) -> None:
    silence = f"{question.assignee} has not answered" if question.assignee else "Nobody has answered"
    text = f"{silence} in {ESCALATE_HOURS} hours: {question.title}"
    people = next_in_charge(session, question, asked=question.assignee, asker=question.created_by)
    alerts.alert(session, people, text, once=once, item_id=question.id)


def next_in_charge(session: Session, item: Item, *, asked: str | None, asker: str | None = None) -> list[Member]:
    """The board's creator, else the owners, else the admins, else the person who was asked, once more."""
    members = session.view.members
    admins = [member for member in members.values() if member.role is Role.ADMIN]
    for people in (alerts.board_creator(session, item), alerts.owners(session), admins):
        if others := [person for person in people if person.handle not in (asked, asker)]:
            return others
    return [members[asked]] if asked and asked in members else alerts.owners(session)


def _absences(session: Session) -> dict[str, datetime]:
    """When each ends, by handle."""
    zone, away = session.view.settings.timezone, (m for m in session.view.members.values() if m.is_away)
    return {member.handle: end for member in away if (end := end_of(member.away_until or "", zone))}


def _confirm_absence(session: Session, person: Member) -> None:
    """Even where it looks like their own doing: a commit can name any author, and it would silence their phone."""
    if other := cover(session.view, person):
        text = f"You are marked as away until {person.away_until}, so your questions and alerts go to {other.handle}."
        once = f"away {person.away_until} {other.id}"
        alerts.alert(session, [person], text, once=once, page="/settings/alerts", personal=True)


def _bring_back(handle: str, tx: Transaction) -> None:
    if (end := _absences(tx).get(handle)) and end <= tx.now:
        absence.set_back(tx, handle)
