from contextlib import closing

import pytest

from mustered.code.forges.github.repository import GitHubRepository
from mustered.store.state import state


@pytest.fixture
def db(ws):
    with closing(state.connect(ws.workspace)) as db:
        yield db


@pytest.fixture
def shop(shop):
    """It has a commit on main, and another on task/WEB-1."""
    shop.commit("main", {"app.py": "one\n"})
    shop.commit("task/WEB-1", {"app.py": "two\n"})
    return shop


@pytest.fixture
def client(hub, shop, ws, db):
    hub.connect(ws)
    return GitHubRepository.open(db, "acme/shop")
