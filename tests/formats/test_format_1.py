"""What the first release stored opens whole. The files in `1/` are never changed or made again.

`answers.json` holds what that release answered about them. A later one may add fields, and must keep these."""

import json
import shutil
from dataclasses import replace
from datetime import datetime
from pathlib import Path

import pytest

from mustered.daemon import commit_pass
from mustered.store.session import Caller
from mustered.store.state import credentials, state, vault
from mustered.store.state.credentials import Kind
from mustered.store.state.records import OPERATORS
from tests.support.clone import Clone, git
from tests.support.features import ACTIONS

STORED = Path(__file__).with_name("1")
THEN = json.loads((STORED / "answers.json").read_text())


@pytest.fixture
def old(tmp_path, monkeypatch):
    monkeypatch.setenv("MUSTERED_SECRET_KEY", THEN["encryption key"])
    git(tmp_path, "init", "-q", "--bare", "-b", "main", "old.git")
    git(tmp_path / "old.git", "fetch", "-q", str(STORED / "workspace.bundle"), "refs/*:refs/*")
    workspace = Clone(tmp_path / "old.git").workspace
    shutil.copyfile(STORED / "state.db", state.file(workspace))
    return replace(workspace, clock=lambda: datetime.fromisoformat(THEN["now"]))


def as_much_as(then, now):
    if isinstance(then, dict) and isinstance(now, dict):
        return {key: as_much_as(then[key], now[key]) for key in then.keys() & now.keys()}
    if isinstance(then, list) and then and all(isinstance(each, dict) and "about" in each for each in then):
        now = [limit for limit in now if limit["name"] in {each["name"] for each in then}]  # There are more limits now.
    if isinstance(then, list) and isinstance(now, list) and len(then) == len(now):
        return list(map(as_much_as, then, now))
    return now


def ask(workspace, action, **arguments):
    return ACTIONS[action].perform(workspace, Caller("ana"), arguments)


def test_every_answer_is_the_same(old):
    for action, arguments, then in THEN["answers"]:
        assert as_much_as(then, ask(old, action, **arguments)) == then, (action, arguments)


def test_its_keys_and_secrets_still_work(old):
    with state.opened(old) as db:
        assert credentials.authenticate(db, Kind.KEY, THEN["key of dev"], old.clock()).handle == "dev"
        sealed = db.execute("SELECT secret FROM records WHERE secret NOT NULL")
        assert sorted(vault.unseal(row[0]) for row in sealed) == THEN["secrets"]


def test_what_was_revoked_since_an_upgrade_stays_so_when_the_earlier_state_is_upgraded_again(old):
    with state.opened(old) as db:
        OPERATORS.delete(db, *OPERATORS.keys(db)), credentials.revoke(db, credentials.keys(db)[0].id)
    commit_pass.tick(old)
    since = ask(old, "list_operators"), ask(old, "list_keys")
    shutil.copyfile(STORED / "state.db", state.file(old))
    assert ask(old, "list_operators")["items"] == ["ana"]
    commit_pass.tick(old)
    assert (ask(old, "list_operators"), ask(old, "list_keys")) == since


def test_the_daemon_finds_nothing_to_redo_and_work_goes_on(old):
    head, runs = old.head(), ask(old, "list_runs", all=True, limit=0)
    assert (commit_pass.tick(old).did, old.head(), ask(old, "list_runs", all=True, limit=0)) == ([], head, runs)
    assert ask(old, "create_item", board="WEB", title="New")["ref"] == THEN["next reference"]
