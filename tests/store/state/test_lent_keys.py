"""A removed member keeps no way in through a key that they made for an agent or for workers."""

import pytest

from mustered.machines.worker_roster import WORKERS, Worker
from mustered.model.errors import Unauthenticated
from mustered.store import authentication
from mustered.store.state import state
from mustered.store.state.credentials import Kind
from mustered.workers import worker_keys


def test_the_keys_that_a_member_made_end_with_them_and_others_stay(led):
    led.add("bo", role="admin"), led.do("add_operator", handle="bo")
    agents = {by: led.do("create_key", by=by, handle="dev")["key"] for by in ("ana", "bo")}
    workers = {by: led.do("create_worker_key", by=by) for by in ("ana", "bo")}
    with state.opened(led.workspace) as db:
        for by, key in workers.items():
            WORKERS.put(db, by, Worker(by, key["id"], 1, None, False, True, ""))
    led.do("remove_member", handle="bo")
    for _ in ("before the daemon's pass", "after it"):
        with pytest.raises(Unauthenticated, match="has left the team"):
            authentication.authenticate(led.workspace, Kind.KEY, agents["bo"])
        assert authentication.authenticate(led.workspace, Kind.KEY, agents["ana"]).handle == "dev"
        led.tick()
    with state.opened(led.workspace) as db:
        assert (worker_keys.authenticate(db, workers["ana"]["key"]).created_by, WORKERS.keys(db)) == ("ana", {"ana"})
        with pytest.raises(Unauthenticated):
            worker_keys.authenticate(db, workers["bo"]["key"])
