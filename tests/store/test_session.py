import threading
from concurrent.futures import ThreadPoolExecutor

from mustered.store import member_removals
from mustered.store.session import DAEMON, Caller, Session


def test_a_session_that_waits_for_the_state_holds_up_no_other(ws, monkeypatch):
    """The other may be the one that it waits for."""
    is_waiting, may_go = threading.Event(), threading.Event()
    monkeypatch.setattr(member_removals, "catch_up", lambda *_: (is_waiting.set(), may_go.wait()))
    with ThreadPoolExecutor() as pool:
        try:
            pool.submit(Session.run, ws.workspace, DAEMON, lambda session: session.mask)
            assert is_waiting.wait(60)
            other = pool.submit(Session.run, ws.workspace, Caller("ana"), lambda session: session.mask("Hello"))
            assert other.result(60) == "Hello"
        finally:
            may_go.set()
