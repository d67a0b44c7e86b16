"""Asking for work costs one agent no more where hundreds are connected."""

from mustered.model.connections import Connection
from mustered.model.runtimes import Runtime
from mustered.store.state import records, state


def test_no_other_agents_connection_is_read(led, monkeypatch):
    with state.opened(led.workspace) as db:
        for n in range(200):
            records.CONNECTIONS.put(db, f"other{n}", Connection(Runtime.MCP))
    ref = led.new(skill="backend")
    led.tick()
    read, typed = [], records.typed
    monkeypatch.setattr(records, "typed", lambda shape, value: read.append(shape) or typed(shape, value))
    assert led.do("wait_for_work", by="qa")["run"] is None
    assert led.do("wait_for_work", by="dev")["run"]["ref"] == ref
    assert 0 < read.count(Connection) < 50
