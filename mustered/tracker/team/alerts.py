"""Telling a person, once."""

from mustered.model.items import Item
from mustered.model.members import Member, Role
from mustered.rules import absence
from mustered.store.session import Session
from mustered.store.state import notices
from mustered.store.state.notices import NoticeKind
from mustered.store.state.records import OPERATORS

_URGENT = (NoticeKind.ALERT, NoticeKind.APPROVAL, NoticeKind.REVIEW)


def owners(session: Session) -> list[Member]:
    return [member for member in session.view.members.values() if member.role is Role.OWNER]


def operators(session: Session) -> list[Member]:
    """Those who can lift a limit or mend a connection; the owners, where there are none."""
    ids = OPERATORS.all(session.state)
    return [m for m in session.view.members.values() if m.id in ids and not m.is_agent] or owners(session)


def answerable_for(session: Session, handle: str, *, agents_too: bool = False) -> list[Member]:
    """That member if a person, else the owners."""
    member = session.view.members.get(handle)
    if member and not member.is_agent:
        return [member]
    return [member, *owners(session)] if member and agents_too else owners(session)


def board_creator(session: Session, item: Item) -> list[Member]:
    board = session.view.boards.get(item.board)
    creator = session.view.members.get(board.created_by or "") if board else None
    return [creator] if creator and not creator.is_agent else owners(session)[:1]


def alert(
    session: Session,
    people: list[Member],
    text: str,
    *,
    once: str,
    item_id: str | None = None,
    page: str | None = None,
    kind: NoticeKind = NoticeKind.ALERT,
    personal: bool = False,
) -> None:
    """It reaches their inbox and their linked Telegram or Slack, with a link to `page` (a path) or else the item.

    One who is away finds it in their inbox alone, and whoever stands in for them is told, unless it is `personal`.
    An alert of something that can be mended needs a rule for its `once` in `daemon/notice_causes.py` to withdraw it.
    """

    def tell(person: Member, words: str, *, relay: bool = True) -> None:
        notices.tell(
            session.state, person, kind, words, session.now, once=once, item_id=item_id or None, page=page, relay=relay
        )

    # Those present come first, so that one who also stands in is told in their own right.
    for person in sorted(people, key=lambda person: person.is_away):
        other = (absence.cover if kind in _URGENT else absence.stand_in)(session.view, person)
        is_diverted = person.is_away and other is not None and not personal
        tell(person, text, relay=not is_diverted)
        if other and is_diverted:
            tell(other, f"For {person.handle}, who is away: {text}")
