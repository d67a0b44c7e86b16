"""Routines whose runs the test itself takes, as an agent that pulls its work."""

JOURNAL = """
WHY: restore the staging deploy
HYPOTHESIS: the new image was failing its health check
FINDINGS: rollback restored green
DECISIONS:
- rolled back to the last green image
- pinned the provider: its "fallback"
"""


def add(ws, name="digest", prompt="Summarize the spend.", agent="dev", **fields):
    return ws.do("create_routine", name=name, prompt=prompt, agent=agent, **fields)


def follow(ws):
    return ws.chore("automation.routines.run_verdicts")


def answer(ws, reply, agent="dev"):
    """Takes the agent's next run, ends it with this reply and follows it up. Returns the briefing."""
    work = ws.work(agent)
    assert work["run"], "no run is due"
    ws.wait(seconds=5)
    ws.do("end_run", by=agent, reply=reply)
    follow(ws)
    return work["briefing"]


def fire(ws, reply, name="digest", agent="dev"):
    ws.do("run_routine", name=name)
    answer(ws, reply, agent)
    return firings(ws, name)[-1]


def firings(ws, name="digest"):
    """Oldest first."""
    return ws.do("list_firings", name=name, limit=0)["items"][::-1]


def receipts(ws):
    ws.tick(flush=True)
    return [file.read_text() for file in ws.path.glob("runs/*/*/*/*.md")]


def showcase(ws):
    """A routine that has drifted, on qa, which must have nothing else to do. Returns the pages that show it."""
    checks = ['mentions total contains "total"', 'no placeholders not_contains "TODO"']
    add(ws, "spend-digest", "Summarize yesterday's spend by vendor, with a total.", "qa", checks=checks)
    fire(ws, f"**Total:** $412, all within budget.\n{JOURNAL}", "spend-digest", "qa")
    ws.do("update_routine", name="spend-digest", prompt="Summarize yesterday's spend.", schedule="weekdays at 08:00")
    fire(ws, "Hosting $300, mail $112.\n\nWHY: be brief\nHYPOTHESIS: the old CSV layout", "spend-digest", "qa")
    ws.tick(flush=True)
    return ["/routines", "/routines/spend-digest", "/journals", "/search?q=rollback"]
