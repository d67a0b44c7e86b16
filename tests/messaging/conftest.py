from datetime import UTC, datetime
from types import SimpleNamespace

import pytest

from tests.support.telegram import Phone, telegram_service


@pytest.fixture(autouse=True)
def _still_clock(monkeypatch):
    """Only `wait` moves it, so a slow machine cannot outrun a pace or a back-off."""
    now = datetime.now(UTC).replace(microsecond=0)
    monkeypatch.setattr("tests.support.clone.datetime", SimpleNamespace(now=lambda _: now))


@pytest.fixture
def telegram():
    with telegram_service() as service:
        yield service


@pytest.fixture
def phone(led, telegram):
    """Ana, the owner, has linked chat 1, and Bo, a member, chat 2."""
    led.add("bo")
    phone = Phone(led, telegram)
    phone.link("ana", 1), phone.link("bo", 2)
    telegram.sent.clear()
    return phone
