"""Plans whose tasks wait for a person."""

import pytest

from mustered.model.errors import Conflict, Forbidden, Invalid, Refused
from mustered.tracker.sync.leadership import NotLeader

AS_ANA = "Ana <ana@example.com>"


@pytest.fixture
def planned(led):
    """PM has planned WEB-1 as a table (WEB-2), and an API after it (WEB-3)."""
    led.cli("new", "Accounts", "--plan-first")
    assert "A person approves the plan of WEB-1" in led.work("pm")["briefing"]
    led.new("Table", by="pm", parent="WEB-1", skill="db", description="- [ ] Users")
    led.new("API", by="pm", parent="WEB-1", skill="backend", blocked_by=["WEB-2"])
    assert (status(led), waiting(led)) == ("drafting", [])
    led.do("end_run", by="pm")
    return led


def status(ws, ref="WEB-1"):
    return ws.do("get_plan", by="pm", ref=ref)["status"]


def waiting(ws, by=None):
    return [plan["ref"] for plan in ws.do("get_inbox", by=by)["plans"]]


def held(ws):
    ws.tick()
    return [item["ref"] for item in ws.do("list_items")["items"] if item["hold"] == "plan approval"]


def builders(ws):
    return [ref for agent, ref in ws.queued() if agent == "dev"]


def test_tasks_wait_for_the_approval_say_so_and_then_start_at_once(planned):
    ws = planned
    ws.add("bo"), ws.do("update_settings", quiet_period=120)
    assert (ws.queued(), waiting(ws), waiting(ws, "bo"), ws.refs(ready=True)) == ([], ["WEB-1"], [], [])
    assert ws.why("WEB-1") == ws.why("WEB-2") == "it waits for a person to approve the plan of WEB-1"
    assert "waiting on plan approval" in ws.cli("list").stdout
    assert "plan show WEB-1" in ws.cli("inbox").stdout
    assert ws.cli("plan", "list").stdout == "WEB-1\twaiting\tana\t2\tAccounts\n"
    shown = ws.cli("plan", "show", "WEB-1").stdout
    assert "1. WEB-2 Table (dev, starts at once)\n   - [ ] Users\n\n2. WEB-3 API (dev, after WEB-2)" in shown

    # Editing a task in place releases nothing, and does not outdate what its editor has read.
    ws.update("WEB-3", title="REST API", assignee="lead"), ws.move("WEB-2", "backlog"), ws.move("WEB-2", "todo")
    assert held(ws) == ["WEB-2", "WEB-3"]
    assert "Approved 2 tasks of WEB-1: dev starts WEB-2" in ws.cli("plan", "approve", "WEB-1").output
    assert (ws.work("dev")["run"]["ref"], ws.queued(), waiting(ws)) == ("WEB-2", [], [])
    with pytest.raises(Refused, match="none of its tasks needs one"):
        ws.do("approve_plan", ref="WEB-1")


def test_an_approval_from_before_the_daemons_first_pass_starts_at_once_too(ws):
    task = ws.new("Table", by="pm", parent=ws.new("Accounts", plan_first=True), skill="db")
    ws.do("approve_plan", ref=task)
    assert ws.work("dev")["run"]["ref"] == task


def test_an_approval_is_for_the_plan_that_was_shown(planned):
    ws, version = planned, planned.do("get_plan", ref="WEB-1")["version"]
    ws.new("Rewrite everything", by="pm", parent="WEB-1", skill="frontend")
    for arguments in ({"version": version}, {}):
        with pytest.raises(Conflict, match="changed since you read it"):
            ws.do("approve_plan", ref="WEB-1", **arguments)
    version = ws.do("get_plan", ref="WEB-1")["version"]
    ws.update("WEB-4", by="pm", assignee="qa")
    with pytest.raises(Conflict):
        ws.do("approve_plan", ref="WEB-1", version=version)
    version = ws.do("get_plan", ref="WEB-1")["version"]
    ws.update("WEB-4", title="Rewrite a little"), ws.update("WEB-3", assignee="lead")
    ws.do("approve_plan", ref="WEB-1", version=version)
    assert held(ws) == []


def test_only_what_widens_an_approved_plan_asks_again(planned):
    ws = planned
    ws.do("approve_plan", ref="WEB-1"), ws.work("dev")
    ws.update("WEB-2", by="pm", description="- [ ] Users\n- [ ] An index")  # Its builder is told instead.
    ws.update("WEB-3", by="pm", priority="high", assignee="lead")
    ws.update("WEB-3", description="A person's own words")
    ws.new("A person's own task", parent="WEB-1", skill="qa")
    assert held(ws) == []

    ws.update("WEB-3", by="pm", description="And an admin console")
    added = ws.new("Billing", by="pm", parent="WEB-1", skill="frontend")
    assert (held(ws), waiting(ws), builders(ws)) == (["WEB-3", added], ["WEB-1"], ["WEB-2"])
    ws.do("approve_plan", ref="WEB-1")
    assert builders(ws) == ["WEB-2", added]


def test_asking_for_changes_wakes_the_planner_at_once_and_its_next_plan_asks_again(planned):
    ws = planned
    ws.do("update_settings", quiet_period=120)
    with pytest.raises(Invalid):
        ws.do("request_plan_changes", ref="WEB-1", body=" ")
    assert "back to pm" in ws.cli("plan", "changes", "WEB-1", "No API yet").output
    assert (status(ws), waiting(ws)) == ("changes_requested", [])
    briefing = ws.work("pm")["briefing"]
    assert ("No API yet" in briefing, "WEB-2, WEB-3. ana has asked for changes" in briefing) == (True, True)
    ws.move("WEB-3", "done", by="pm"), ws.do("end_run", by="pm")
    assert (held(ws), waiting(ws), builders(ws)) == (["WEB-2"], ["WEB-1"], [])
    assert "API (backend, dev): dropped from the plan" in ws.do("get_briefing", handle="pm", ref="WEB-1")["briefing"]

    ws.move("WEB-1", "backlog")
    assert "WEB-1 waits first, since it is in Backlog" in ws.cli("plan", "changes", "WEB-1", "Smaller").output
    ws.move("WEB-1", "done")
    with pytest.raises(Refused, match="its planner would not wake"):
        ws.do("request_plan_changes", ref="WEB-1", body="Smaller")


def test_an_agent_is_refused_each_way_of_lifting_it(planned):
    ws = planned
    for by, action, arguments in (
        ("pm", "approve_plan", {"ref": "WEB-1"}),
        ("pm", "update_item", {"ref": "WEB-1", "plan_first": False}),
        ("pm", "update_board", {"board": "WEB", "plan_first": False}),
        ("pm", "update_item", {"ref": "WEB-2", "parent": "none"}),
        ("dev", "claim", {"ref": "WEB-2"}),
        *(("dev", "move_item", {"ref": "WEB-2", "status": column}) for column in ("in-progress", "review", "done")),
    ):
        with pytest.raises(Forbidden):
            ws.do(action, by=by, **arguments)
    ws.say("WEB-1"), ws.work("pm")
    beside = ws.new("The same work, as an issue", by="pm", skill="db", status="in-progress")
    unflagged, tucked = ws.new("Another"), ws.new("To be tucked under it", plan_first=True)
    ws.update(tucked, by="pm", parent=unflagged, skill="db", assignee="none")
    assert (sorted(held(ws)), builders(ws)) == (["WEB-2", "WEB-3", beside, tucked], [])


def test_triage_is_not_the_start_of_the_work_and_a_second_flag_frees_nothing(led):
    ticked_late = led.new("A small fix")
    led.work("pm"), led.update(ticked_late, by="pm", skill="db", assignee="none"), led.do("end_run", by="pm")
    led.update(ticked_late, plan_first=True)
    assert (held(led), builders(led)) == ([ticked_late], [])

    led.do("update_board", board="WEB", plan_first=True)
    by_agent, by_commit = led.new("Another"), led.new("A third")
    led.move(by_agent, "in-progress", by="pm")
    led.update(by_agent, by="pm", plan_first=True, skill="db", assignee="none")
    led.hand_edit(by_commit, plan_first="true", status="in-progress", skill="db", assignee="dev")
    assert (sorted(held(led)), builders(led)) == ([ticked_late, by_agent, by_commit], [])


def test_a_plan_is_put_to_nobody_while_its_planner_has_yet_to_finish_a_run_that_was_cut_off(led):
    issue = led.new("Accounts", plan_first=True)
    led.work("pm"), led.new("The first of three", by="pm", parent=issue, skill="db")
    led.do("pause", agent="pm"), led.do("resume", agent="pm")
    assert (led.queued(), status(led), waiting(led)) == ([("pm", issue)], "drafting", [])
    led.work("pm"), led.do("end_run", by="pm")
    assert waiting(led) == [issue]


def test_no_commit_lifts_it_whoever_it_names_as_its_author(planned):
    ws = planned
    ws.type("WEB-1", plan_first="false")
    ws.type("WEB-2", hold="", status="in-progress")
    ws.type("WEB-3", hold="", parent="", type="question", blocked_by="[]")
    ws.write("boards/WEB/more.md", "---\nparent: WEB-1\nassignee: dev\nstatus: in-progress\n---\n# More\n")
    ws.commit(author=AS_ANA)
    assert (sorted(held(ws)), builders(ws), ws.get("WEB-1")["plan_first"]) == (["WEB-2", "WEB-3", "WEB-4"], [], True)
    assert "turned plan first off for WEB-1, so it was put back" in ws.alerts()[0]

    # While a file has uncommitted edits, the daemon cannot put its hold back.
    ws.hand_edit("WEB-2", hold="")
    ws.type("WEB-2", priority="low")
    assert ws.work("dev")["run"] is None

    ws.replace("members/pm.md", "role: agent", "role: owner"), ws.commit(author=AS_ANA)
    for action, arguments in (("approve_plan", {}), ("update_item", {"plan_first": False})):
        with pytest.raises(Forbidden, match="only a person"):
            ws.do(action, by="pm", ref="WEB-1", **arguments)


def test_a_person_turns_it_off_or_takes_a_task_out_or_undoes_an_approval(planned):
    ws = planned
    ws.do("approve_plan", ref="WEB-1"), ws.do("undo", commit=ws.head)
    assert (held(ws), builders(ws)) == (["WEB-2", "WEB-3"], [])
    ws.update("WEB-3", parent="none")
    assert held(ws) == ["WEB-2"]
    ws.cli("edit", "WEB-1", "--no-plan-first")
    assert (held(ws), builders(ws), ws.get("WEB-1")["plan_first"], ws.alerts()) == ([], ["WEB-2"], False, [])
    ws.update("WEB-1", plan_first=True)
    assert (held(ws), builders(ws)) == (["WEB-2"], [])


def test_a_boards_setting_holds_all_that_is_not_started(led):
    issue = led.new("Accounts")
    started = led.new("Table", parent=issue, skill="db", status="in-progress")
    unstarted = led.new("API", parent=issue, skill="backend")
    led.do("update_board", by="dev", board="WEB", plan_first=True, propose=True)
    assert held(led) == []
    led.cli("board", "edit", "WEB", "--plan-first")
    given, small = led.new("What a person gives a builder", assignee="dev"), led.new("A small fix")
    led.update(small, by="pm", skill="backend", assignee="none")
    assert (held(led), builders(led)) == ([unstarted, small], [started, given])
    assert "back to pm" in led.do("request_plan_changes", ref=small, body="Split it")["message"]
    assert (held(led), ("pm", small) in led.queued()) == ([unstarted], True)
    led.update(small, by="pm", skill="backend", assignee="none")
    led.do("approve_plan", ref=small)
    assert small in builders(led)

    led.replace("boards/WEB/board.md", "plan_first: true", "")
    led.commit(author=AS_ANA)
    assert (held(led), led.do("get_board")["plan_first"]) == ([unstarted], True)
    led.cli("board", "edit", "WEB", "--no-plan-first")
    assert (held(led), unstarted in builders(led), led.do("get_board")["plan_first"]) == ([], True, False)


def test_another_clone_shows_the_hold_and_a_new_leader_keeps_it(planned, tmp_path):
    other = planned.clone(tmp_path / "other", user="ana")
    other.new("From here", parent="WEB-1", skill="qa")
    assert other.refs(ready=True) == []
    with pytest.raises(NotLeader):
        other.do("approve_plan", ref="WEB-1")
    with pytest.raises(Refused, match="installation that leads"):
        other.update("WEB-1", plan_first=False)
    other.git("remote", "remove", "origin")
    other.tick(take_over=True)
    assert (sorted(held(other)), builders(other), waiting(other)) == (["WEB-2", "WEB-3", "WEB-4"], [], ["WEB-1"])
