"""Recording a person's verdict on a pull request."""

from mustered.model.code import Pull
from mustered.model.review_gates import SignOff
from mustered.model.times import instant
from mustered.store.session import Session
from mustered.store.state import repositories
from mustered.store.state.sign_offs import SIGN_OFFS


def record_approval(session: Session, pull: Pull, who: str, commit: str) -> None:
    """Only for what a signed-in person or a forge has said, and never for a file. `who` may be `login@github`."""
    _record(session, pull, who, commit, approves=True)


def record_request(session: Session, pull: Pull, who: str, commit: str) -> None:
    """The same for a request for changes, which then stands whatever becomes of its file."""
    _record(session, pull, who, commit, approves=False)


def withdraw_approval(session: Session, pull: Pull, who: str) -> None:
    """Or their request for changes, as when a forge has dismissed their review."""
    SIGN_OFFS.delete(session.state, f"{pull.key} {who}")


def has_approved(session: Session, pull: Pull, who: str, commit: str) -> bool:
    """Whether the state holds that, also if it has lapsed since."""
    found = SIGN_OFFS.get(session.state, f"{pull.key} {who}")
    return bool(found and found.approves and found.commit == commit)


def _record(session: Session, pull: Pull, who: str, commit: str, *, approves: bool) -> None:
    member = session.view.members.get(who)
    items = [item for each in repositories.items_of(session.state, pull) for item in session.view.matching(each)]
    for item in () if member and member.is_agent else items[:1]:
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
        )
        SIGN_OFFS.put(session.state, sign_off.key, sign_off)
