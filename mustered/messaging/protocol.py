"""What a chat service provides, and the errors that it raises."""

import sqlite3
from collections.abc import Iterable, Sequence
from typing import Protocol

from mustered.model.errors import Refused, Unreachable
from mustered.model.findings import Finding
from mustered.registry.feature import Chore
from mustered.store.session import Session
from mustered.store.state.outbox_messages import Button
from mustered.store.workspace import Workspace

ASIDE = "comment:"
"""How a reply to a question begins that does not answer it."""


class TryAgain(Unreachable):
    """`seconds` is a wait that the service named, and holds all its messages. Without one, the outbox backs off."""

    def __init__(self, cause: str, seconds: float | None = None) -> None:
        super().__init__(cause)
        self.seconds = seconds


class Undeliverable(Refused):
    """The service refused for good. The message is the cause, as people will read it."""


class Sending(Protocol):
    """A service's `outgoing` module. Every post imports it, so it imports its client only in `send`."""

    NAME: str
    """As in `Service`: one word in lower case."""
    LIMIT: int
    """The largest `size` of one message."""
    PACE: float
    """The seconds between two messages to one address."""
    HOW_TO_REPLY: str
    """The start of a sentence, which goes on with “to answer”."""

    def size(self, text: str) -> int:
        """What plain text counts toward the limit once `send` has escaped it."""

    def send(
        self, db: sqlite3.Connection, address: str, text: str, thread: str | None, buttons: Sequence[Button] = ()
    ) -> str:
        """Escapes plain text, sends it and returns the message's id. Raises TryAgain or Undeliverable."""


class ChatService(Protocol):
    """A service's `service` module subclasses this. Each method imports what it needs."""

    sending: Sending
    to_connect: tuple[str, str | None]
    """What an operator first connects, in words, and the page for that unless it is the page of alerts."""

    def is_connected(self, db: sqlite3.Connection) -> bool: ...

    def how_to_link(self, db: sqlite3.Connection, code: str) -> str:
        """A sentence that tells a person where to send their code."""

    def listener(self) -> Chore:
        """Reads messages while a server runs, and gives each to `incoming.take`."""

    def read_waiting(self, workspace: Workspace) -> None:
        """For `tick`, where the service keeps messages until they are asked for."""
        return

    def deaf_since(self, db: sqlite3.Connection) -> str | None:
        """When its messages stopped being readable. A notice with the key `NAME SINCE` lasts as long as that does."""
        return None

    def reply_address(self, db: sqlite3.Connection, asked_at: str, member_id: str) -> tuple[str, str | None] | None:
        """The address and the thread for the chat agent's reply to a message, which came with `asked_at`."""

    def results_address(self, session: Session) -> str | None:
        """Where scheduled skills and the chosen routines post their results."""
        return None

    def findings(self, session: Session) -> Iterable[Finding]:
        """For the doctor."""
