"""Chat with an agent that pulls its work, so that a test plays the agent."""


def connect(ws, agent="pm"):
    ws.do("connect_agent", handle=agent, runtime="mcp")


def answer(ws, reply="Done.", agent="pm"):
    """Takes the agent's next run and ends it. Returns its briefing."""
    briefing = ws.work(agent)["briefing"]
    ws.do("end_run", by=agent, reply=reply)
    ws.chore("chat.replies")
    return briefing


def turns(ws, thread, by=None):
    return ws.do("get_thread", thread=thread, by=by)["turns"]
