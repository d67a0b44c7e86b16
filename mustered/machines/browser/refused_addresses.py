"""The addresses that a browser was refused, kept until an operator allows them or turns them down."""

import sqlite3
from collections.abc import Iterable

from mustered.machines.network import address_rules, allowed_addresses
from mustered.machines.network.address_rules import Place, Refusal
from mustered.machines.sandbox import engines
from mustered.model.frozen import frozen
from mustered.model.runs import Run
from mustered.model.times import stamp
from mustered.store.disk.sqlite import atomic
from mustered.store.session import Session
from mustered.store.state import chat_threads
from mustered.store.state.records import Table
from mustered.tracker.team import alerts

_MOST_KEPT = 50


@frozen
class RefusedAddress:
    address: str
    public: bool
    """It would be allowed only as a public site. Otherwise it is a private address."""
    agent: str
    subject: str
    """What the agent was working on."""
    time: str


_REFUSED = Table("refused address", RefusedAddress)
_DECLINED = Table("declined address", bool)


def waiting(db: sqlite3.Connection) -> list[RefusedAddress]:
    """Newest first."""
    return sorted(_REFUSED.all(db).values(), key=lambda each: each.time, reverse=True)


def offer(session: Session, run: Run, refusals: Iterable[Refusal]) -> None:
    """The operators are told once for each run. A chat is private, and a host's name can hold a secret."""
    db = session.state
    wanted = {name: each for each in refusals if session.mask(name := str(each.place)) == name}
    if not wanted or chat_threads.is_private(run):
        return
    with atomic(db):
        new = sorted(wanted.keys() - _REFUSED.keys(db) - _DECLINED.keys(db))
        for name in new:
            _REFUSED.put(
                db, name, RefusedAddress(name, wanted[name].public, run.agent, run.subject, stamp(session.now))
            )
        for old in waiting(db)[_MOST_KEPT:]:
            _REFUSED.delete(db, old.address)
        if new:
            more = f" and {len(new) - 1} more" if new[1:] else ""
            text = f"{run.agent} could not reach {new[0]}{more} for {run.subject}. Allow what you trust."
            once = f"refused address {run.id}"
            alerts.alert(session, alerts.operators(session), text, once=once, page="/settings/sandbox")


def decline(db: sqlite3.Connection, place: Place) -> bool:
    """Whether it was waiting."""
    if was_waiting := _REFUSED.get(db, str(place)) is not None:
        _DECLINED.put(db, str(place), value=True)
        _REFUSED.delete(db, str(place))
    return was_waiting


def drop_allowed(db: sqlite3.Connection) -> None:
    rules = allowed_addresses.rules(db, internet=bool(engines.choices(db).network), listed=True)
    for each in waiting(db):
        if rules.lifts(Refusal(address_rules.place(each.address), each.public)):
            _REFUSED.delete(db, each.address)
