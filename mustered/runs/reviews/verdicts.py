"""People's verdicts on a pull request: recording one, and which approvals and requests for changes stand."""

from collections.abc import Iterable
from itertools import takewhile

from mustered.model.code import Pull
from mustered.model.forges import PullState
from mustered.model.members import Member
from mustered.model.review_gates import SignOff
from mustered.model.reviews import Verdict
from mustered.model.times import instant
from mustered.store.index import reviews as review_index
from mustered.store.session import Session
from mustered.store.state import repositories, runs, sign_offs
from mustered.store.state.merge_queue import APPROVALS
from mustered.store.state.records import CONNECTIONS
from mustered.store.state.sign_offs import SIGN_OFFS
from mustered.tracker.reviews import remarks


def record_approval(session: Session, pull: Pull, who: str, commit: str, given: str | None = None) -> None:
    """Only for what a signed-in person or a forge has said, and never for a file. `who` is the review's author.

    One that is learned of later has the time that it was `given`, and settles nothing that they wrote after that."""
    _record(session, pull, who, commit, approves=True, given=given)


def record_request(session: Session, pull: Pull, who: str, commit: str) -> None:
    """The same for a request for changes, which then stands whatever becomes of its file."""
    _record(session, pull, who, commit, approves=False)


def withdraw(session: Session, pull: Pull, who: str, commit: str, *, approves: bool) -> None:
    """That verdict, as when a forge has dismissed their review. Any other of theirs stays."""
    if is_recorded(session, pull, who, commit, approves=approves):
        SIGN_OFFS.delete(session.state, f"{pull.key} {who}")


def is_recorded(session: Session, pull: Pull, who: str, commit: str, *, approves: bool) -> bool:
    """Whether the state holds that, also if it has lapsed since."""
    found = SIGN_OFFS.get(session.state, f"{pull.key} {who}")
    return bool(found and (found.approves, found.commit) == (approves, commit))


def _record(session: Session, pull: Pull, who: str, commit: str, *, approves: bool, given: str | None = None) -> None:
    member, ids = session.view.members.get(who), remarks.item_ids(session, pull)
    item = next((item for item_id in ids for item in session.view.matching(item_id)), None)
    if item is None or (member and _is_an_agent(session, member)):
        return
    own = [remark for remark in review_index.of_items(session.view, ids) if remark.author == who]
    approving = (each.id for each in reversed(own) if (each.verdict, each.commit) == (Verdict.APPROVED, commit))
    sign_off = SignOff(
        who,
        member.id if member else None,
        approves,
        pull.repository,
        pull.number,
        commit,
        pull.base,
        item.id,
        item.status,
        instant(session.now),
        tuple(remark.id for remark in own if not given or remark.created[:19] <= given[:19]),
        next(approving, None) if approves else None,
    )
    SIGN_OFFS.put(session.state, sign_off.key, sign_off)


def _is_an_agent(session: Session, member: Member) -> bool:
    """A commit can give an agent a person's role, but it cannot change what the state knows of it."""
    db = session.state
    return member.is_agent or bool(CONNECTIONS.get(db, member.id) or runs.find(db, agent_id=member.id, limit=1))


def approvals(session: Session, pull: Pull) -> list[SignOff]:
    """Those that stand."""
    return [each for each in sign_offs.of_pull(session.state, pull.key) if _stands(session, each, pull)]


def requests(session: Session, pull: Pull) -> dict[str, str]:
    """By each person whose request for changes stands, the commit that they read.

    A file can make a request, and end one that only a file made. One in the state ends only by an approval there."""
    kept = _latest(session, pull)
    found = {who: each.commit for who, each in kept.items() if not each.approves}
    decisive = (each for each in remarks.lasting_reviews(session, pull) if each.verdict is not Verdict.COMMENTED)
    for who, review in {each.author: each for each in decisive if each.is_persons}.items():
        if review.verdict is Verdict.CHANGES_REQUESTED and not (who in kept and review.id in kept[who].written):
            found[who] = review.commit
    return found


def waived(session: Session, pull: Pull) -> set[str]:
    """The ids of what people wrote before their approval. An agent that approved earlier need not read that first."""
    return {remark_id for each in _latest(session, pull).values() if each.approves for remark_id in each.written}


def follow_moves(session: Session, item_ids: Iterable[str]) -> None:
    """An approval that has lapsed stays so when its item comes back."""
    for pull in repositories.pulls_of(session.state, *item_ids):
        for sign_off in sign_offs.of_pull(session.state, pull.key) if pull.is_open else ():
            if not _is_in_place(session, sign_off):
                sign_offs.lapse(session.state, sign_off)


def forget_ended(session: Session) -> None:
    """One whose merge is still being recorded stays until it has been."""
    for key, sign_off in SIGN_OFFS.all(session.state).items():
        pull = repositories.get_pull(session.state, sign_off.repository, sign_off.number)
        is_open = any(item.is_open for item in session.view.matching(sign_off.item_id))
        is_of_use = pull and (pull.is_open or (is_open and pull.state is PullState.CLOSED))
        if not (is_of_use or (pull and APPROVALS.get(session.state, pull.key))):
            SIGN_OFFS.delete(session.state, key)


def _stands(session: Session, sign_off: SignOff, pull: Pull) -> bool:
    """An approval is for one commit, its branch, and the item as its approver saw it."""
    if not sign_off.approves or sign_off.has_lapsed or sign_off.branch != pull.base:
        return False
    if sign_off.member_id and not session.view.member_with_id(sign_off.member_id):
        return False
    if sign_off.commit != pull.head_commit:
        queued = APPROVALS.get(session.state, pull.key)  # The queue may have merged the base branch into it.
        if not (queued and (queued.reviewed, queued.head) == (sign_off.commit, pull.head_commit)):
            return False
    if sign_off.review and all(each.id != sign_off.review for each in remarks.lasting_reviews(session, pull)):
        return False  # It was undone.
    return _is_in_place(session, sign_off)


def _is_in_place(session: Session, sign_off: SignOff) -> bool:
    return any(item.status == sign_off.status or not item.is_open for item in session.view.matching(sign_off.item_id))


def _latest(session: Session, pull: Pull) -> dict[str, SignOff]:
    """By person. A verdict outlasts its pull request, or closing that and opening another would shed it."""
    pulls = repositories.pulls_of(session.state, *repositories.items_of(session.state, pull))
    own = (each for each in pulls if each.is_release == pull.is_release and each.key != pull.key)
    unmerged = (pull, *takewhile(lambda each: each.state is not PullState.MERGED, own))
    return {each.person: each for one in reversed(unmerged) for each in sign_offs.of_pull(session.state, one.key)}
