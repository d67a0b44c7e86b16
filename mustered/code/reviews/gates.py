"""The pull requests that wait for a person's verdict."""

from collections.abc import Iterator

from mustered.code.pulls import pull_items, pull_requests
from mustered.code.pulls.pull_requests import PullShape
from mustered.model.code import Pull
from mustered.model.frozen import frozen
from mustered.model.items import Item
from mustered.model.members import Member
from mustered.rules import absence
from mustered.runs.reviews import standings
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
    """An agent has approved it, so it lands once they do."""


@frozen
class Ask:
    person: Member
    item: Item
    pull: Pull
    why: str


def awaiting(session: Session, member: Member) -> list[Awaited]:
    """The open pull requests that wait for a person, or for someone whom they stand in for. Releases are left out."""
    found: dict[str, Awaited] = {}
    for ask in sorted(asks(session), key=lambda ask: ask.person != member):
        is_theirs = ask.person == member
        if ask.pull.key not in found and (is_theirs or absence.cover(session.view, ask.person) == member):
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
    queued, standing = merge_queue.queued(session.state, pull), standings.of(session, pull)
    if queued and not standings.wait_of(session, queued):
        return
    if queued or item.handed_off_by:
        for name in standing.changes_requested_by:
            yield from _of(session, item, pull, name, "The changes that {you} asked for are ready to review")
    if queued and standing.needs_approval and standing.wait and not standing.changes_requested_by:
        why = f"It needs a person's approval, since {standing.approval_reason}"
        yield from (Ask(session.view.members[handle], item, pull, why) for handle in standing.wait.people)
    holder = session.view.members.get(item.assignee or "")
    if item.handed_off_by and not queued and not (holder and holder.is_agent):
        for person in [holder] if holder else alerts.board_creator(session, item):
            why = "It is approved, and waits to be merged" if standing.approved_by else "It waits for your review"
            yield Ask(person, item, pull, why)


def _of(session: Session, item: Item, pull: Pull, name: str, why: str) -> list[Ask]:
    """The board's creator answers for someone who has left the team, or is only known to a forge."""
    if person := session.view.members.get(name):
        return [Ask(person, item, pull, why.format(you="you"))]
    return [Ask(each, item, pull, why.format(you=name)) for each in alerts.board_creator(session, item)]
