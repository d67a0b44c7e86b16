"""Which approved pull requests wait for a branch, and in what order."""

from dataclasses import replace

from mustered.code.merge_queue import approvals
from mustered.model.frozen import frozen
from mustered.model.items import Priority
from mustered.model.merge_queue import Approval, Step
from mustered.model.times import instant
from mustered.rules.board_queries import effective_priority
from mustered.runs import merge_waits
from mustered.store.session import Session
from mustered.store.state import repositories
from mustered.store.state.merge_queue import APPROVALS
from mustered.store.state.repositories import REPOSITORIES


@frozen
class Lane:
    """Each has a queue of its own."""

    board: str
    branch: str

    @classmethod
    def of(cls, approval: Approval) -> "Lane":
        return cls(approval.board, approval.branch)


def queued(session: Session) -> list[Approval]:
    """Urgent ones first, and otherwise as they were approved."""

    def place(approval: Approval) -> tuple[bool, str]:
        items = session.view.matching(approval.item_id)
        return not any(effective_priority(session.view, item) == Priority.URGENT for item in items), approval.approved

    attached = {board: repository.id for board, repository in REPOSITORIES.all(session.state).items()}
    found = (each for each in APPROVALS.all(session.state).values() if attached.get(each.board) == each.repository)
    return sorted((each for each in found if each.is_queued and each.board in session.view.boards), key=place)


def lapsed(session: Session) -> list[Approval]:
    """Those whose pull request or item is no longer as it was approved."""
    own = (each for each in queued(session) if each.step is not Step.HANDED_OVER)
    pulls = ((each, repositories.get_pull(session.state, each.repository, each.number)) for each in own)
    return [each for each, pull in pulls if pull and pull.is_open and approvals.change_since(session, each, pull)]


def due(session: Session, lane: Lane | None = None) -> list[Approval]:
    """Those that nothing holds, or whose next try has come."""
    now = instant(session.now)
    tried_again = (
        replace(each, step=Step.WAITING) if each.held_until and each.held_until <= now else each
        for each in queued(session)
        if each.step is not Step.HANDED_OVER
    )
    return [each for each in tried_again if lane in (None, Lane.of(each)) and not merge_waits.obstacle(session, each)]
