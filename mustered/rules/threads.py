"""How remarks make threads and reviews, and whose word counts in them."""

from collections import Counter
from collections.abc import Sequence

from mustered.model.members import is_stranger
from mustered.model.reviews import Remark, Review, Spot, Thread, ThreadComment


def by_thread(remarks: Sequence[Remark]) -> dict[str, list[Remark]]:
    """Each thread's start comes first, whatever the clocks said. A reply to a reply is in the same thread."""
    parents = {remark.id: remark.thread for remark in remarks if remark.thread}
    found: dict[str, list[Remark]] = {}
    for remark in sorted(remarks, key=lambda remark: not remark.spot):
        if thread_id := remark.thread_id:
            found.setdefault(parents.get(thread_id, thread_id), []).append(remark)
    return found


def threads(remarks: Sequence[Remark]) -> list[Thread]:
    """Each where it was written. Replies whose start is gone stay, as an outdated thread with no place."""
    found = (_thread(thread_id, own) for thread_id, own in by_thread(remarks).items())
    return [thread for thread in found if thread.comments]


def may_resolve(remark: Remark, thread: Sequence[Remark]) -> bool:
    """Only a person resolves or reopens a thread in which a person has had a say."""
    return remark.is_persons or not (is_stranger(remark.author) or any(other.is_persons for other in thread))


def _thread(thread_id: str, own: Sequence[Remark]) -> Thread:
    resolved_by, is_unanswered = None, False
    for remark in own:
        if remark.text and (remark.is_persons or remark.is_agent) and not is_stranger(remark.author):
            is_unanswered = remark.is_persons
            resolved_by = None if remark.is_persons else resolved_by
        if remark.resolved is not None and may_resolve(remark, own):
            resolved_by = remark.author if remark.resolved else None
    first, spot = own[0], own[0].spot or Spot("")
    return Thread(
        *(thread_id, first.commit, spot.path, spot.side, spot.start_line, spot.line, spot.code),
        is_outdated=not first.spot,
        pull=first.pull,
        comments=[
            ThreadComment(r.id, r.author, r.created, r.text, r.is_agent, r.review, r.forge_id) for r in own if r.text
        ],
        is_resolved=resolved_by is not None,
        resolved_by=resolved_by,
        is_unanswered=is_unanswered and resolved_by is None,
    )


def reviews(remarks: Sequence[Remark]) -> list[Review]:
    counts = Counter(remark.review for remark in remarks if remark.text)
    return [
        Review(r.id, r.author, r.created, r.commit, r.verdict, r.text, counts[r.id], r.is_agent, r.forge_id)
        for r in remarks
        if r.verdict
    ]
