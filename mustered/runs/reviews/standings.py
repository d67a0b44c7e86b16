"""Where a pull request stands with people, and so whether an agent's merge of it may land."""

from mustered.model.code import Pull
from mustered.model.forges import PullState
from mustered.model.items import Item
from mustered.model.merge_queue import Approval
from mustered.model.review_gates import ReviewStanding, ReviewWait, SignOff
from mustered.model.words import some_of
from mustered.runs.reviews import required_approvals
from mustered.store.session import Session
from mustered.store.state import repositories, sign_offs
from mustered.store.state.merge_queue import APPROVALS


def of(session: Session, pull: Pull) -> ReviewStanding:
    items = _items(session, pull) if pull.is_open else []
    if not items:
        return ReviewStanding()
    approved = [each.person for each in approvals(session, pull)]
    requested, reason = _requesters(session, pull, items), required_approvals.reason(session, pull)
    needs_approval, ref, wait = bool(reason) and not approved, items[0].ref, None
    if requested:
        text = f"it waits for the approval of {some_of(requested)}, who asked for changes"
        wait = ReviewWait(text, f"mustered pr review {ref} --approve; or any person merges it", tuple(requested))
    elif needs_approval:
        person = required_approvals.asked(session, items[0])
        text = f"it waits for a person's approval, since {reason}"
        wait = ReviewWait(text, f"mustered pr review {ref} --approve", (person.handle,) if person else ())
    return ReviewStanding(approved, requested, 0, needs_approval, reason, wait)


def wait_of(session: Session, approval: Approval) -> ReviewWait | None:
    """What holds a queued merge. A person's own is known by its sign-off, since a commit can change a role."""
    pull = repositories.get_pull(session.state, approval.repository, approval.number)
    if not (pull and approval.is_queued) or pull.is_release:
        return None
    is_a_persons = any(each.member_id == approval.approver_id for each in approvals(session, pull))
    return None if is_a_persons else of(session, pull).wait


def approvals(session: Session, pull: Pull) -> list[SignOff]:
    return [each for each in sign_offs.of_pull(session.state, pull.key) if stands(session, each, pull)]


def stands(session: Session, sign_off: SignOff, pull: Pull) -> bool:
    """An approval is for one commit, its branch, and the item as its approver saw it."""
    if not sign_off.approves or sign_off.has_lapsed or sign_off.branch != pull.base:
        return False
    if sign_off.member_id and not session.view.member_with_id(sign_off.member_id):
        return False
    if sign_off.commit != pull.head_commit:
        queued = APPROVALS.get(session.state, pull.key)  # The queue may have merged the base branch into it.
        if not (queued and (queued.reviewed, queued.head) == (sign_off.commit, pull.head_commit)):
            return False
    return any(item.status == sign_off.status or not item.is_open for item in session.view.matching(sign_off.item_id))


def _items(session: Session, pull: Pull) -> list[Item]:
    return [item for each in repositories.items_of(session.state, pull) for item in session.view.matching(each)]


def _requesters(session: Session, pull: Pull, items: list[Item]) -> list[str]:
    """A request outlasts its pull request, or closing that and opening another would shed it."""
    pulls = repositories.pulls_of(session.state, *(item.id for item in items))
    own = [each for each in pulls if each.state is not PullState.MERGED and each.is_release == pull.is_release]
    found = [sign_off for each in own for sign_off in sign_offs.of_pull(session.state, each.key)]
    latest = {each.person: each for each in sorted(found, key=lambda each: (each.time, each.number))}
    return [person for person, each in latest.items() if not each.approves]
