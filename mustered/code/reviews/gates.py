"""The pull requests that wait for a person's verdict."""

from collections.abc import Iterator
from enum import StrEnum

from mustered.code.pulls import pull_items, pull_requests
from mustered.code.pulls.pull_requests import PullShape
from mustered.model.code import Pull
from mustered.model.frozen import frozen
from mustered.model.items import Item
from mustered.model.members import Member
from mustered.rules import absence
from mustered.runs import limits
from mustered.runs.reviews import required_approvals, standings, verdicts
from mustered.store.session import Session
from mustered.store.state import merge_queue, repositories
from mustered.store.state.repositories import REPOSITORIES
from mustered.tracker.team import alerts


@frozen
class Awaited:
    pull: PullShape
    ref: str
    title: str
    """The item's."""
    why: str
    """A sentence for the person, without its full stop."""
    holds_a_merge: bool
    """An agent has approved it, and its merge waits for people."""


class Need(StrEnum):
    SECOND_LOOK = "second-look"
    APPROVAL = "approval"
    DRAFT = "draft"
    REVIEW = "review"


@frozen
class Ask:
    person: Member
    item: Item
    pull: Pull
    need: Need
    why: str


def awaiting(session: Session, member: Member) -> list[Awaited]:
    """The open pull requests that wait for a person, or for someone whom they stand in for. Releases are left out."""
    found: dict[str, Awaited] = {}
    for ask in sorted(asks(session), key=lambda ask: ask.person != member):
        is_theirs = ask.person == member
        stands_in = ask.need is not Need.DRAFT and absence.cover(session.view, ask.person) == member
        if ask.pull.key not in found and (is_theirs or stands_in):
            why = ask.why if is_theirs else f"For {ask.person.handle}, who is away: {ask.why}"
            is_held = bool(merge_queue.queued(session.state, ask.pull))
            shape = pull_requests.shape(session, ask.pull)
            found[ask.pull.key] = Awaited(shape, ask.item.ref, ask.item.marked_title, why, is_held)
    return sorted(found.values(), key=lambda each: (not each.holds_a_merge, each.pull.opened, each.pull.number))


def asks(session: Session) -> Iterator[Ask]:
    attached = {each.id for board, each in REPOSITORIES.all(session.state).items() if board in session.view.boards}
    for pull in (pull for each in sorted(attached) for pull in repositories.open_pulls(session.state, each)):
        item = next((item for item in pull_items.of(session, pull) if item.is_open), None)
        if item and not (pull.is_release or pull.reverts):
            yield from _asks_about(session, item, pull)


def _asks_about(session: Session, item: Item, pull: Pull) -> Iterator[Ask]:
    queued, members = merge_queue.queued(session.state, pull), session.view.members
    if not (standings.wait_of(session, queued) if queued else item.handed_off_by):
        return
    holder = members.get(item.assignee or "")
    if holder and holder.is_agent and not (queued or verdicts.requests(session, pull)):
        return  # Most are with an agent, and every page counts those that are not.
    standing = standings.of(session, pull)
    for name in standing.changes_requested_by:
        # The board's creator answers for someone who has left the team, or whom only a forge knows.
        for person in [members[name]] if name in members else alerts.board_creator(session, item):
            whose = "The requested changes" if name in members else f"The changes that {name} requested"
            why = f"{whose} are ready for another look"
            yield Ask(person, item, pull, Need.SECOND_LOOK, why)
    is_asked = queued and standing.needs_approval and not standing.changes_requested_by
    if is_asked and (approver := required_approvals.asked(session, item)):
        why = f"It needs a person's approval, since {standing.approval_reason}"
        yield Ask(approver, item, pull, Need.APPROVAL, why)
    if queued and (wait := standings.for_drafts(session, item, pull)):
        why = f"Your unsent review holds its merge until {limits.clock_time(session, wait.until or '')}"
        yield from (Ask(members[name], item, pull, Need.DRAFT, why) for name in wait.people if name in members)
    if not queued and not (holder and holder.is_agent):
        why = "It is approved, and waits to be merged" if standing.approved_by else "It waits for a review"
        for person in [holder] if holder else alerts.board_creator(session, item):
            yield Ask(person, item, pull, Need.REVIEW, why)
