"""The chat services that messages go to, and what each provides in its `outgoing` module."""

import sqlite3
from enum import StrEnum
from importlib import import_module
from typing import Protocol, cast

from mustered.model.errors import Refused, Unreachable


class Service(StrEnum):
    TELEGRAM = "telegram"
    SLACK = "slack"


class TryAgain(Unreachable):
    """`seconds` is a wait that the service named, and holds all its messages. Without one, the outbox backs off."""

    def __init__(self, cause: str, seconds: float | None = None) -> None:
        super().__init__(cause)
        self.seconds = seconds


class Undeliverable(Refused):
    """The service refused for good. The message is the cause, as people will read it."""


class Sending(Protocol):
    """The module is imported for every post and on the alerts page, so it imports its client only in `send`."""

    LIMIT: int
    """The largest `size` of one message."""
    PACE: float
    """The seconds between two messages to one address."""
    HOW_TO_ANSWER: str
    """A sentence to end a question with."""

    def size(self, text: str) -> int:
        """What plain text counts toward the limit once `send` has escaped it."""

    def send(self, db: sqlite3.Connection, address: str, text: str, thread: str | None) -> str:
        """Escapes plain text, sends it and returns the message's id. Raises TryAgain or Undeliverable."""

    def is_connected(self, db: sqlite3.Connection) -> bool: ...

    def how_to_link(self, db: sqlite3.Connection, code: str) -> str:
        """A sentence that tells a person where to send their code."""


def sending(service: str) -> Sending:
    return cast(Sending, import_module(f"mustered.messaging.{Service(service)}.outgoing"))
