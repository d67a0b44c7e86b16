import asyncio
from zoneinfo import ZoneInfo

import pytest
from markdown_it import MarkdownIt

from mustered.insights.periods import between
from mustered.model.errors import Invalid
from tests.support.insights import HOUR, by_name


def test_every_figure_matches_a_week_worked_out_by_hand(dated):
    ws = dated
    ws.add("bo")
    ws.do("create_milestone", title="Beta", due="2030-03-15")
    ws.at(4, 9).new("A", assignee="dev", milestone="Beta")  # WEB-1
    ws.new("B", assignee="dev", milestone="Beta")  # WEB-2
    ws.new("C", assignee="bo")  # WEB-3
    ws.new("D", status="backlog")  # WEB-4
    ws.at(4, 12).move("WEB-1", "in-progress")
    ws.at(5, 9).move("WEB-1", "review", by="dev")  # With the agent lead, so no person keeps it waiting.
    ws.at(5, 10).move("WEB-1", "in-progress", by="lead")
    ws.at(5, 12).move("WEB-2", "in-progress")
    ws.at(5, 14).do("ask", by="dev", ref="WEB-2", question="Which?", to="bo")  # WEB-5
    ws.at(6, 9).move("WEB-1", "review", by="dev")
    ws.at(6, 10).say("WEB-5", "This one", by="bo")
    ws.at(6, 12).move("WEB-1", "done", by="lead")
    ws.at(7, 8).update("WEB-3", status="in-progress", milestone="Beta")
    ws.at(7, 9).update("WEB-2", status="review", assignee="ana")
    ws.at(7, 15).hand_edit("WEB-2", status="Done")
    ws.at(8, 9).new("E", assignee="bo")  # WEB-6
    ws.at(8, 10).move("WEB-6", "done")
    ws.at(8, 11).do("ask", by="bo", ref="WEB-3", question="When?", to="ana")  # WEB-7
    runs = [("WEB-1", "1.25"), ("WEB-1", "0.25"), ("WEB-2", "2.00"), ("WEB-5", "unknown"), ("WEB-3", "9.00")]
    for n, (ref, cost) in enumerate(runs):
        ws.receipt(f"run{n}", ref, cost)
    ws.commit()

    found = ws.at(8, 18).insights()

    # At the end of   Mon          Tue          Wed          Thu          Fri
    #   A             In progress  In progress  Done         Done         Done
    #   B             Todo         In progress  In progress  Done         Done
    #   C             Todo         Todo         Todo         In progress  In progress
    #   D             Backlog throughout, and E is filed and done on Friday. Questions are not work.
    assert found["buckets"] == [f"2030-03-0{day}" for day in range(4, 9)]
    assert by_name(found["flow"]) == {
        "Backlog": [1, 1, 1, 1, 1],
        "Todo": [2, 1, 1, 0, 0],
        "In progress": [1, 2, 1, 1, 1],
        "Review": [0, 0, 0, 0, 0],
        "Done": [0, 0, 1, 2, 3],
    }
    assert by_name(found["throughput"]) == {"Issues": [0, 0, 1, 1, 1], "Tasks": [0] * 5}
    assert found["filed"] == 5
    # Cycle: A Mon 12 to Wed 12 is 48 h, B Tue 12 to Thu 15 is 51 h, and E never started. The median is 49.5 h.
    assert found["cycle_time"] == {"count": 2, "median": 49.5 * HOUR, "p85": 51 * HOUR}
    # Lead: A Mon 9 to Wed 12 is 51 h, B Mon 9 to Thu 15 is 78 h, and E is 1 h. 85% of 3 is the third.
    assert found["lead_time"] == {"count": 3, "median": 51 * HOUR, "p85": 78 * HOUR}
    # Ageing: C from Thu 8 to Fri 18 is 34 h.
    assert [(each["ref"], each["age"], each["exact"]) for each in found["ageing"]] == [("WEB-3", 34 * HOUR, True)]
    # bo had a question from Tue 14 to Wed 10: 20 h. ana had B's review from Thu 9 to 15, and a question since Fri 11.
    assert found["waiting"] == {
        "seconds": (20 + 6 + 7) * HOUR,
        "people": [
            {"handle": "bo", "questions": 20 * HOUR, "reviews": 0},
            {"handle": "ana", "questions": 7 * HOUR, "reviews": 6 * HOUR},
        ],
        "open": [{"ref": "WEB-7", "title": "When?", "on": "ana", "kind": "question", "seconds": 7 * HOUR}],
    }
    # A was sent back and then passed, and B passed.
    assert found["reviews"] == {"total": 3, "rejected": 1, "items": [{"ref": "WEB-1", "title": "A", "times": 1}]}
    # A cost 1.25 + 0.25. B cost 2.00 and an unknown sum for its question. No agent ran on E, and C is not finished.
    assert found["cost"] == {"items": 2, "unknown": 1, "per_item": 1.5, "known_total": 3.5}
    # Beta holds A and B from Monday, and C from Thursday.
    burn_up = ws.do("get_burn_up", name="beta")
    assert (burn_up["scope"], burn_up["done"]) == ([2, 2, 2, 3, 3], [0, 0, 1, 2, 2])

    # Tuesday alone: the question lay from 14 to midnight, A was 36 h old and B 12 h.
    tuesday = ws.insights("2030-03-05", until="2030-03-05")
    assert tuesday["waiting"]["seconds"] == 10 * HOUR
    assert [each["age"] for each in tuesday["ageing"]] == [36 * HOUR, 12 * HOUR]
    assert (tuesday["finished"], tuesday["reviews"]["total"]) == ([], 1)

    assert ws.do("get_report", since="yesterday")["markdown"].partition("\n\n")[2] == (
        "From 2030-03-07 to 2030-03-08 18:00 (UTC).\n\n"
        "- 2 finished, 1 filed, 1 under way\n"
        "- Cycle time: median 2.1 days, 85% within 2.1 days\n"
        "- Lead time: median 40 h, 85% within 3.2 days\n"
        "- Waiting on people: 13 h in all\n"
        "- Sent back: 0 of 1 review\n"
        "- Agent cost: unknown for 1 of 1 item; at least $2.00 in all\n\n"
        "## Finished\n\n- WEB-6 E (bo)\n- WEB-2 B (ana)\n\n"
        "## Under way\n\n- WEB-3 C (In progress, bo, 34 h)\n\n"
        "## Waiting on people\n\n- WEB-7 When? (question for ana, 7 h)\n\n"
        "## Milestones\n\n- **Beta**: 2 of 3 done, due in 7 days\n"
    )


def test_an_issue_starts_with_its_first_task_and_no_run_counts_twice(dated):
    ws = dated
    ws.do("create_milestone", title="Beta")
    issue = ws.at(4, 9).new()
    task = ws.new(parent=issue)
    ws.at(5, 9).move(task, "in-progress")
    ws.update(issue, milestone="beta")
    ws.at(6, 9).move(task, "done")
    ws.at(7, 9).move(issue, "done")
    ws.receipt("plan", issue, "1")
    ws.receipt("build", task, "3")
    ws.commit()

    def figures(kind):
        return {e["ref"]: (e["cycle_time"] / HOUR, e["cost"]) for e in ws.at(20).insights(type=kind)["finished"]}

    assert figures("all") == {issue: (48, 1), task: (24, 3)}
    assert figures("issue") == {issue: (48, 4)}
    assert figures("task") == {task: (24, 3)}
    burn_up = ws.do("get_burn_up", name="Beta")
    assert (burn_up["buckets"][0], burn_up["scope"], burn_up["done"]) == ("2030-03-05", [2, 2, 2], [0, 1, 2])


def test_days_are_those_of_the_workspace(dated):
    dated.do("update_settings", timezone="America/New_York")
    dated.at(4, 12).new()
    dated.imported(9, "done", closed="2030-03-05")
    dated.at(11, 3, 59).move("WEB-1", "done")  # 23:59 on the 10th, the day that the clocks went forward.
    dated.commit()
    found = dated.at(11, 4).insights()
    assert (found["since"], by_name(found["throughput"])["Issues"]) == (
        "2030-03-04T05:00:00Z",
        [0, 1, 0, 0, 0, 0, 1, 0],
    )


def test_periods_as_people_type_them(dated):
    now = dated.at(13, 10).now.astimezone(ZoneInfo("UTC"))
    typed = {"today": 13, "Yesterday": 12, "monday": 11, "7d": 7, "1w": 7, "7 days ago": 6, "24h": 12, "2030-03-02": 2}
    assert {text: between(text, None, now).days[0].day for text in typed} == typed
    assert between("2030-03-12 09:30", None, now).start == dated.at(12, 9, 30).now.timestamp()
    assert [str(day) for day in between("2030-01-02", None, now).buckets[:2]] == ["2030-01-02", "2030-01-07"]
    for since, until, cause in [
        ("03/04/2030", None, "not a date"),
        ("0001-01-01", None, "too long ago"),
        ("2031-01-01", None, "in the future"),
        ("today", "monday", "ends before"),
    ]:
        with pytest.raises(Invalid, match=cause):
            between(since, until, now)


def test_the_report_keeps_titles_as_text_and_the_commands_print_it(ws):
    title = r"**a** [b](https://example.com) <i>c</i> `d` \ &amp; ![e](f) www.example.com"
    assert "0 finished" in ws.cli("report").stdout
    ws.new(title, status="done")
    html = MarkdownIt("gfm-like").render(ws.cli("report", "--since", "24h").stdout)
    assert f"<li>WEB-1 {title.replace('&', '&amp;').replace('<', '&lt;').replace('>', '&gt;')}" in html
    assert "Finished:          1, with 1 filed" in ws.cli("insights", "--since", "all").stdout
    assert ws.json("insights")["cost"]["per_item"] is None
    assert "is not a date" in ws.cli("report", "--since", "soon", code=1).stderr


def test_the_report_is_a_tool_in_an_errand_alone_and_rest_has_the_figures(ws, served):
    async def report(agent):
        async with served.mcp(agent) as tools:
            await tools.wait_for_work(timeout=20)
            offered = [tool.name for tool in (await tools.client.list_tools()).tools]
            return (await tools.get_report(since="24h"))["markdown"] if "get_report" in offered else None

    ws.do("create_routine", name="stand-up", prompt="Post the report.", agent="qa")
    ws.do("create_milestone", title="Beta")
    ws.work("qa")
    ws.work("dev")
    ws.new("Shipped", status="done", milestone="beta")
    ws.new(assignee="dev")
    ws.do("run_routine", name="stand-up")
    assert "- WEB-1 Shipped" in asyncio.run(report("qa"))
    assert asyncio.run(report("dev")) is None
    with served.http("ana") as http:
        assert http.get("/api/boards/WEB/insights?since=7d").json()["finished"][0]["ref"] == "WEB-1"
        assert http.get("/api/boards/WEB/milestones/beta/burn-up").json()["done"][-1] == 1
