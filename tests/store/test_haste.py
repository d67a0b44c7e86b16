"""What a read on the event loop does, and what it leaves to a thread."""

import asyncio
import sqlite3
import threading

import pytest

from mustered.actions.registry import ACTIONS
from mustered.model.errors import MusteredError, NotFound
from mustered.server.performing import Lane
from mustered.store import git, haste
from mustered.store.disk import folder_locked, locked
from mustered.store.objects import Objects
from mustered.store.session import DAEMON, Caller, Session

pytestmark = pytest.mark.usefixtures("kept_connections")


def read(ws, name, **arguments):
    """The answer, and whether it came without a thread."""
    workspace = ws.workspace

    def work():
        answer = ACTIONS[name].perform(workspace, Caller("ana"), arguments)
        return answer, threading.current_thread() is loops

    loops = threading.current_thread()
    return asyncio.run(Lane(1).read(work))


def test_every_quick_action_is_answered_without_a_thread_until_the_index_is_behind(ws, monkeypatch):
    monkeypatch.setattr(haste, "SECONDS", 600)
    ref = ws.new(assignee="ana")
    ws.say(ref)
    asked = {"list_items": {}, "get_inbox": {}, "search": {"query": "item"}}
    asked |= {name: {"ref": ref} for name in ("get_item", "list_comments")}
    assert set(asked) == {name for name, action in ACTIONS.items() if action.quick}
    for name, arguments in asked.items():
        ws.hand_edit(ref, title=f"An item for {name}")
        first, second = read(ws, name, **arguments), read(ws, name, **arguments)
        assert (first, second) == ((ws.do(name, **arguments), False), (first[0], True))
    with pytest.raises(NotFound):
        read(ws, "get_item", ref="WEB-9")


@pytest.mark.parametrize(("seconds", "description"), [(0, ""), (600, "long " * 5000)], ids=["late", "long"])
def test_a_search_that_runs_out_of_time_or_meets_a_long_text_goes_to_a_thread(ws, monkeypatch, seconds, description):
    ws.new(description=description)
    expected = ws.do("search", query="item")
    monkeypatch.setattr(haste, "SECONDS", seconds)
    assert read(ws, "search", query="item") == (expected, False)


def test_in_haste_nothing_waits_writes_or_goes_on_for_long(ws):
    workspace = ws.workspace
    endless = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT count(*) FROM n"

    def execute(sql):
        return Session.run(workspace, DAEMON, lambda session: session.state.execute(sql).fetchall())

    execute("SELECT 1")
    with folder_locked(workspace.private), haste.within(600), pytest.raises(haste.NoTime):
        execute("SELECT 1")
    with haste.within(600):
        for slow in (lambda: git.run(ws.path, "status"), lambda: Objects(ws.path), locked(ws.path / "lock").__enter__):
            with pytest.raises(haste.NoTime):
                slow()
        with pytest.raises(MusteredError, match="readonly"):
            execute("DELETE FROM credentials")
    with haste.within(0), pytest.raises(sqlite3.OperationalError, match="interrupted"):
        execute(endless)
    execute("DELETE FROM credentials")
