"""What a page says while something is on its way, and which day it gives."""

import re
from datetime import UTC, datetime, timedelta

from mustered.automation.routines import journals
from mustered.model.runtimes import Runtime
from mustered.store.session import DAEMON, Session
from mustered.store.state import runs
from tests.support import routines
from tests.support.browsers import signed_in_as
from tests.support.clone import eventually


def test_a_run_and_its_journal_never_show_as_absent_on_their_way(served):
    ws, ana = served.ws, signed_in_as(served, "ana")
    assert "No journals yet" in ana.get("/journals").text
    ws.do("connect_agent", handle="dev", runtime="mcp"), routines.add(ws), ws.do("run_routine", name="digest")
    assert "dev is about to run on routine digest" in (page := ana.get("/journals").text)
    assert "No journals yet" not in page

    run = ws.work("dev")["run"]["id"]
    assert "dev is running on routine digest" in ana.get("/journals").text
    ws.do("end_run", by="dev", reply=routines.JOURNAL)
    eventually(lambda: "restore the staging deploy" in ana.get("/journals").text)
    assert not list(ws.path.glob("runs/*"))

    def as_if_builtin_and_just_started(session):
        session.state.execute("DELETE FROM transcripts")
        runs.update(session.state, run, runtime=Runtime.BUILTIN, ended=None)

    Session.run(ws.workspace, DAEMON, as_if_builtin_and_just_started)
    assert "Starting" in (page := ana.get(f"/runs/{run}").text) and "No transcript" not in page


def test_committed_and_fresh_journals_are_paged_as_one_list(led):
    led.do("connect_agent", handle="dev", runtime="mcp"), routines.add(led)
    fired = [routines.fire(led, routines.JOURNAL)["runs"][0]["run"]]
    led.tick(flush=True)
    fired += [routines.fire(led, routines.JOURNAL)["runs"][0]["run"] for _ in range(2)]
    pages = [led.do("list_journals", limit=1, cursor=str(n)) for n in range(3)]
    assert [(page["items"][0]["run"], page["total"]) for page in pages] == [(run, 3) for run in reversed(fired)]
    assert led.do("list_journals", at=led.head)["total"] == 1


def test_insights_give_a_finished_item_the_day_of_its_bar(served):
    """In one of these zones, it is always another day than in UTC."""
    ws, now = served.ws, datetime.now(UTC)
    zone, hours = ("Etc/GMT-14", 14) if now.hour >= 11 else ("Etc/GMT+12", -12)
    ws.do("update_settings", timezone=zone), ws.move(ws.new(), "done")
    finished = datetime.fromisoformat(eventually(lambda: ws.do("get_insights")["finished"])[0]["finished"])
    ana = signed_in_as(served, "ana")
    table = eventually(lambda: ana.get("/boards/WEB/insights").text.partition('id="finished-items"')[2])
    day = f"{finished + timedelta(hours=hours):%Y-%m-%d}"
    assert re.findall(r'<time datetime="([^"]*)"[^>]*>([^<]*)', table) == [(day, day)]


def test_an_agents_page_offers_to_lift_the_pause_that_holds_it(served):
    browser = signed_in_as(served, "ana")
    served.ws.do("pause", agent="dev")
    assert "Resume all" not in browser.get("/agents/dev").text
    served.ws.do("pause")
    assert "Resume all" in browser.get("/agents/dev").text


def test_a_journal_is_awaited_between_the_end_of_its_run_and_its_verdict(led):
    led.do("connect_agent", handle="dev", runtime="mcp"), routines.add(led), led.do("run_routine", name="digest")
    run = led.work("dev")["run"]["id"]
    led.do("end_run", by="dev", reply=routines.JOURNAL)
    assert [each.id for each in Session.run(led.workspace, DAEMON, journals.awaited)] == [run]
    routines.follow(led)
    assert (Session.run(led.workspace, DAEMON, journals.awaited), led.do("list_journals")["total"]) == ([], 1)
