"""What a removed member loses for good, even when their file comes back."""

from mustered.store.history import History
from mustered.store.session import Session


def revoke_removed(session: Session, _history: History) -> None:
    session.end_removed()
