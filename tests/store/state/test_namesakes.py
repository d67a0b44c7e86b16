"""What the state holds under a name does not pass to a later holder of that name."""

import pytest

from mustered.automation.routines import routine_state
from mustered.model.connections import Pause
from mustered.runs import limits
from mustered.store.index import routines as stored
from mustered.store.session import DAEMON, Session
from mustered.store.state.records import PAUSES
from tests.support import routines


def look(ws, work):
    return Session.run(ws.workspace, DAEMON, work)


def test_a_provider_does_not_inherit_a_pause(ws):
    def add():
        ws.do("add_provider", name="llm", kind="openai-compatible", url="http://127.0.0.1:9/v1")

    add(), look(ws, lambda session: PAUSES.put(session.state, "provider llm", Pause("llm is out of credits")))
    ws.do("remove_provider", name="llm"), add()
    ws.do("connect_agent", handle="dev", runtime="builtin", provider="llm", model="small")
    assert look(ws, lambda session: limits.pause_of(session, session.view.member("dev").id)) is None


@pytest.mark.parametrize("is_replaced", [False, True])
def test_a_routine_does_not_inherit_a_place_in_slacks_channel(led, is_replaced):
    routines.add(led), led.do("set_slack_channel", add_routines=["digest"])
    if is_replaced:
        led.do("delete_routine", name="digest"), routines.add(led)
    led.new(), led.chore("messaging.run_results")
    assert led.do("get_slack")["routines"] == ["digest"] * (not is_replaced)


def test_an_agent_does_not_inherit_a_webhooks_payloads(led):
    def held(session):
        return routine_state.repointed(session, stored.named(session.view, "digest"))

    look(led, lambda session: session.state.execute("REPLACE INTO meta VALUES ('server_url', 'http://127.0.0.1:9')"))
    routines.add(led), led.do("create_routine_webhook", name="digest")
    agent = led.do("get_routine", name="digest")["agent"]
    assert look(led, held) is None
    led.do("remove_member", handle=agent), led.add(agent, agent=True)
    assert f"made for an earlier {agent}" in look(led, held)
