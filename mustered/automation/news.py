"""Telling a routine's people."""

from mustered.agents import alerts, queue
from mustered.model.routines import page_of
from mustered.store.session import Session


def tell(session: Session, name: str, text: str, *, once: str) -> None:
    alerts.alert(session, queue.watchers(session, name), text, once=f"routine {name} {once}", page=page_of(name))
