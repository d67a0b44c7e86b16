"""Telling a routine's people."""

from mustered.model.routines import page_of
from mustered.runs import queue
from mustered.store.session import Session
from mustered.tracker.team import alerts


def tell(session: Session, name: str, text: str, *, once: str) -> None:
    alerts.alert(session, queue.watchers(session, name), text, once=f"routine {name} {once}", page=page_of(name))
