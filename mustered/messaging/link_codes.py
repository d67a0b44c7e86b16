"""The one-time codes by which a person links their account on a chat service."""

from datetime import timedelta

from mustered.messaging import accounts
from mustered.messaging.accounts import Link
from mustered.model import input_limits
from mustered.model.errors import Refused
from mustered.model.frozen import frozen
from mustered.model.members import Member
from mustered.model.names import new_id, one_line
from mustered.model.times import stamp
from mustered.store.disk.sqlite import atomic
from mustered.store.session import Session
from mustered.store.state import credentials, notices
from mustered.store.state.records import Table

_CODE_CHARS = 16
CODE = rf"[2-9a-hjkmnp-z]{{{_CODE_CHARS}}}"
"""The alphabet of `new_id`, which has no i, l or o. That tells a code from a long word."""
MINUTES = 15
_WRONG_TRIES = 5


@frozen
class Code:
    digest: str
    expires: str


@frozen
class Tries:
    count: int
    expires: str


_CODES = Table("link-code", Code)
"""By service and member id, so a new code replaces the last."""
_TRIES = Table("link-tries", Tries)


def issue(session: Session, service: str, member: Member) -> tuple[str, str]:
    """A new code, and when it expires."""
    code, expires = new_id(_CODE_CHARS), _expiry(session)
    _CODES.put(session.state, f"{service} {member.id}", Code(_digest(code), expires))
    return code, expires


def redeem(session: Session, service: str, code: str, account: str, address: str, name: str = "") -> Member:
    """Link the account that sent a code. Raises Refused, in words for that sender. Call it outside `atomic`."""
    db, now, sender = session.state, stamp(session.now), f"{service} {account}"
    with atomic(db):
        for table in (_CODES, _TRIES):
            for key, value in table.all(db).items():
                if value.expires <= now:
                    table.delete(db, key)
        tries = _TRIES.get(db, sender) or Tries(0, _expiry(session))
        if tries.count >= _WRONG_TRIES:
            raise Refused(f"Too many wrong codes. Try again in {MINUTES} minutes.")
        for key, made in _CODES.all(db).items():
            made_for, _, member_id = key.partition(" ")
            if (made_for, made.digest) == (service, _digest(code)) and (member := accounts.person(session, member_id)):
                _CODES.delete(db, key)
                shown = one_line(name)[: input_limits.WORD_CHARS] or account
                accounts.add(db, Link(service, member.id, account, address, shown, now, notices.last_id(db)))
                return member
        _TRIES.put(db, sender, Tries(tries.count + 1, tries.expires))
    raise Refused("That code is wrong, was used already, or has expired. Get a new one in Settings → Alerts.")


def _expiry(session: Session) -> str:
    return stamp(session.now + timedelta(minutes=MINUTES))


def _digest(code: str) -> str:
    return credentials.digest(code.strip().lower())
