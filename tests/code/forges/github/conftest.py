from contextlib import closing

import pytest

from mustered.code.forges.github.repository import GitHubRepository
from mustered.store.state import state
from tests.support.github import github_service


@pytest.fixture
def hub(tmp_path):
    with github_service(tmp_path) as hub:
        yield hub


@pytest.fixture
def db(ws):
    with closing(state.connect(ws.workspace)) as db:
        yield db


@pytest.fixture
def shop(hub):
    """A repository with a commit on main, and another on task/WEB-1."""
    made = hub.repository("acme/shop")
    made.commit("main", {"app.py": "one\n"})
    made.commit("task/WEB-1", {"app.py": "two\n"})
    return made


@pytest.fixture
def client(hub, shop, ws, db):
    hub.connect(ws)
    return GitHubRepository.open(db, "acme/shop")
