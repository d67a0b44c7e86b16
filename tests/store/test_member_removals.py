"""Removing a member ends all that they had, at once and for good. No daemon runs here unless a test says so."""

import pytest

from mustered.messaging import accounts
from mustered.messaging.accounts import Link
from mustered.messaging.services import Service
from mustered.model.connections import Connector
from mustered.model.errors import Forbidden, Unauthenticated
from mustered.server.access import Gate
from mustered.store.disk.sqlite import set_meta
from mustered.store.session import DAEMON, Session
from mustered.store.state import state
from mustered.store.state.credentials import Kind
from mustered.store.state.records import CONNECTORS


def by_command(ws, handle):
    ws.do("remove_member", handle=handle), ws.do("undo")


def by_command_and_reset(ws, handle):
    ws.do("remove_member", handle=handle), ws.git("reset", "-q", "--hard", "HEAD~1")


def by_hand(ws, handle):
    ws.git("rm", "-q", f"members/{handle}.md"), ws.commit(), ws.git("revert", "--no-edit", "HEAD")


def by_proposal(ws, handle):
    ws.do("accept_proposal", name=ws.do("remove_member", handle=handle, propose=True)["proposal"])
    ws.git("reset", "-q", "--hard", "HEAD~1")


ways = pytest.mark.parametrize("remove_and_restore", [by_command, by_command_and_reset, by_hand, by_proposal])


def link(ws, member_id):
    with state.opened(ws.workspace) as db:
        accounts.add(db, Link(Service.TELEGRAM, member_id, "42", "42", "Bo", "2027-01-01T00:00:00Z", 0))


def linked(ws):
    return Session.run(ws.workspace, DAEMON, lambda session: accounts.member_of(session, Service.TELEGRAM, "42"))


def kinds_that_name(ws, member_id):
    with state.opened(ws.workspace) as db:
        return {row[0] for row in db.execute("SELECT kind FROM records WHERE instr(key || data, ?)", (member_id,))}


def signed_in(ws, key):
    return Gate(ws.workspace, "", "").authenticate(Kind.KEY, key).handle


@ways
def test_a_person_who_is_restored_gets_nothing_back(ws, remove_and_restore):
    bo = ws.add("bo")["id"]
    old, anas = (ws.do("create_key", handle=handle)["key"] for handle in ("bo", "ana"))
    with state.opened(ws.workspace) as db:
        set_meta(db, "server_url", "http://127.0.0.1:4870")
    ws.do("add_operator", handle="bo"), ws.do("invite_member", handle="bo"), link(ws, bo)
    remove_and_restore(ws, "bo")
    with pytest.raises(Unauthenticated):
        signed_in(ws, old)
    assert linked(ws) is None
    with pytest.raises(Forbidden, match="only operators"):
        ws.do("set_limits", by="bo", limits=["daily_runs=1"])
    assert kinds_that_name(ws, bo) == {"joined"}  # Or an admin could invite them, and read their chats.
    new = ws.do("create_key", handle="bo")["key"]
    ws.tick()
    assert (signed_in(ws, new), signed_in(ws, anas)) == ("bo", "ana")


@ways
def test_nor_does_an_agent(ws, remove_and_restore):
    dev, qa = (ws.do("get_member", handle=handle)["id"] for handle in ("dev", "qa"))
    ws.do("connect_agent", handle="dev", runtime="mcp")
    with state.opened(ws.workspace) as db:
        CONNECTORS.put(db, "mail", Connector("mail", "https://example.com", enabled_for=(dev, qa)))
    remove_and_restore(ws, "dev")
    assert [agent["handle"] for agent in ws.do("list_agents")["items"] if agent["connection"]] == []
    assert (ws.do("get_connector", name="mail")["enabled_for"], kinds_that_name(ws, dev)) == (["qa"], set())


def test_the_first_operator_is_no_exception_and_nobody_takes_their_place_unasked(ws):
    by_hand(ws, "ana")
    with pytest.raises(Forbidden, match="only operators"):
        ws.do("set_limits", limits=["daily_runs=1"])


def test_a_removal_that_no_earlier_release_has_acted_on_counts(ws):
    ws.add("bo"), ws.do("add_operator", handle="bo")
    ws.git("rm", "-q", "members/bo.md"), ws.commit()
    with state.opened(ws.workspace) as db:
        db.execute("DELETE FROM meta WHERE key = 'removals checked'")
    ws.do("list_operators"), ws.git("revert", "--no-edit", "HEAD")
    assert ws.do("list_operators")["items"] == ["ana"]


def test_a_removal_on_another_branch_or_in_a_proposal_ends_nothing(ws):
    ws.add("bo"), ws.do("add_operator", handle="bo"), ws.do("remove_member", handle="bo", propose=True)
    key = ws.do("create_key", handle="bo")["key"]
    ws.git("switch", "-qc", "side"), ws.do("remove_member", handle="bo"), ws.do("list_operators")
    ws.git("switch", "-q", "-")
    assert (ws.do("list_operators")["items"], signed_in(ws, key)) == (["ana", "bo"], "bo")
