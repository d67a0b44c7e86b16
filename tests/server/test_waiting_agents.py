import asyncio

from mustered.server.waiting_agents import WaitingAgents
from mustered.store.session import Caller


def test_a_waiting_agent_is_woken_only_by_what_could_change_its_answer(led):
    agents = WaitingAgents(led.workspace)
    pm, dev = (Caller(handle, led.do("get_member", handle=handle)["id"]) for handle in ("pm", "dev"))

    def woken():
        for event in waiting.values():
            event.clear()
        asyncio.run(agents.look())
        return [handle for handle, event in waiting.items() if event.is_set()]

    with agents.watching_for(pm) as for_pm, agents.watching_for(dev) as for_dev:
        waiting = {"pm": for_pm, "dev": for_dev}
        assert woken() == ["pm", "dev"]
        led.new(assignee="ana"), led.tick()
        assert woken() == []
        led.new(assignee="pm"), led.tick()
        assert woken() == ["pm"]
        led.do("connect_agent", handle="dev", runtime="mcp")
        assert (woken(), woken()) == (["pm", "dev"], ["pm"])
        led.do("remove_member", handle="dev")
        assert woken() == ["pm", "dev"]
