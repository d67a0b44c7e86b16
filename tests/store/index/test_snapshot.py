"""What a server's readers share while the board stands at one commit."""

import pytest

from mustered.store.index import lists
from mustered.store.session import DAEMON, Session
from mustered.store.transaction import Transaction

pytestmark = pytest.mark.usefixtures("kept_connections")


def seen(session):
    return session.view.count(lists.OPEN), "kim" in session.view.members


def test_counts_and_the_team_are_looked_up_once_for_each_commit(ws):
    def read(session):
        session.view.db.set_trace_callback(queries.append)
        return seen(session)

    workspace, queries, start = ws.workspace, [], ws.head
    assert Session.run(workspace, DAEMON, read) == (0, False)
    assert any("count(*)" in query for query in queries)
    queries.clear()
    assert Session.run(workspace, DAEMON, read) == (0, False)
    assert not any("count(*)" in query or "FROM files" in query for query in queries)
    ws.new(), ws.do("add_member", handle="kim")
    assert Session.run(workspace, DAEMON, seen) == (1, True)
    assert Session.run(workspace.at(start), DAEMON, seen) == (0, False)
    ws.git("reset", "--hard", start)
    assert Session.run(workspace, DAEMON, seen) == (0, False)


def test_a_write_counts_its_own_edits_and_no_reader_sees_them_if_it_is_given_up(ws):
    ref, workspace = ws.new(), ws.workspace
    with Transaction.open(workspace, DAEMON) as tx:
        assert seen(tx) == (1, False)
        tx.edit(tx.view.item(ref).path, {"status": "done"})
        tx.write({"members/kim.md": b"---\nid: k7f3x9\n\nrole: member\n---\n"})
        assert seen(tx) == (0, True)
    assert Session.run(workspace, DAEMON, seen) == (1, False)
