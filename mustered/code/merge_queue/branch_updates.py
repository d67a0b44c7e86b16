"""A forge's rule that a branch be up to date before it merges. The queue sees to that, so that it costs no run."""

from dataclasses import replace

from mustered.code.merge_queue import approvals, order
from mustered.code.merge_queue.order import Lane
from mustered.code.mirrors.mirror import Mirror
from mustered.code.pulls import repository_refresh
from mustered.model.code import Pull
from mustered.model.errors import Conflict, Refused
from mustered.model.members import SYSTEM
from mustered.model.merge_queue import Part
from mustered.runs.reviews import standings
from mustered.store.disk.sqlite import atomic
from mustered.store.state.merge_queue import APPROVALS


def bring_up_to_date(mirror: Mirror, part: Part, pull: Pull) -> None:
    """The approval passes to a merge commit with the tested tree, and is held while the forge's checks run on that.

    One goes at a time, since each landing puts the others behind again. It expects the mirror to be held."""
    session, approval, tip = mirror.session, part.approval, mirror.require(pull.base)
    updated = (each for each in order.queued(session) if each.reviewed and Lane.of(each) == Lane.of(approval))
    moving = (each for each in updated if not standings.wait_of(session, each))
    if ahead := next((each for each in moving if mirror.objects.is_ancestor(tip, each.head)), None):
        approvals.hold(session, approval, Refused(f"its branch is brought up to date once #{ahead.number} has landed"))
        return
    merge = mirror.commit(part.tree, [approval.head, tip], f"Merge {pull.base} into {pull.head}\n", SYSTEM)
    if not mirror.push(merge, pull.head):
        raise Conflict(f"{pull.head} has moved since it was reviewed", hint="review it again")
    with atomic(session.state):
        approval = replace(approval, head=merge, reviewed=approval.reviewed or approval.head, is_awaited=False)
        APPROVALS.put(session.state, approval.key, approval)
        text = f"its branch was brought up to date, as {mirror.forge.name} requires, and waits for the checks there"
        approvals.hold(session, approval, Refused(text))
        repository_refresh.take_in(mirror)
