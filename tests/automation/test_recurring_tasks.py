import pytest

from mustered.model.errors import Conflict, Forbidden, MusteredError, Refused
from mustered.tracker.sync import git_hooks
from tests.support.clone import Clone
from tests.support.team import Team
from tests.support.timing import at_seven

PATH = "boards/WEB/recurring/report.md"


@pytest.fixture
def ws(ws):
    return at_seven(ws)


def add(ws, **fields):
    return ws.do("create_recurring", **{"title": "Report {date}", "schedule": "daily at 08:00", **fields})


def by_hand(ws, front, path=PATH):
    ws.write(path, f"---\ntitle: Report\n{front}\n---\n")
    ws.commit()


def test_an_item_gets_the_tasks_fields_and_the_slots_day_and_wakes_its_agent(ws):
    issue = ws.new("Operations", assignee="ana")
    add(
        ws,
        title="{weekday}: {date} {other}",
        description="- [ ] Sum up {Date}",
        schedule="weekdays at 21:00",
        timezone="America/Los_Angeles",
        skill="backend",
        priority="high",
        labels=["ops"],
        parent=issue,
    )
    ws.at("07:00")
    ws.at("09:00", "2030-01-08")
    item = ws.get("WEB-2")
    assert (item["title"], item["description"]) == ("Monday: 2030-01-07 {other}", "- [ ] Sum up 2030-01-07")
    assert (item["type"], item["parent"], item["priority"], item["labels"]) == ("task", issue, "high", ["ops"])
    assert ws.queued() == [("dev", "WEB-2")]
    assert ws.git("status", "--porcelain") == ""


def test_a_file_as_a_person_types_it_files_into_its_column(ws):
    front = (
        "Title: {date}: pay #1\nSchedule: */30 * * * * # often\nStatus: Backlog\nassignee: @Ana\nSkip while open: Yes"
    )
    ws.write("boards/WEB/recurring/Pay day.md", f"\ufeff---\n{front}\n---\nNow.\n".replace("\n", "\r\n"))
    ws.commit()
    ws.at("07:30")
    ws.at("08:00")
    item = ws.get("WEB-1")
    assert (item["title"], item["status"], item["assignee"]) == ("2030-01-07: pay #1", "backlog", "ana")
    assert ws.refs() == ["WEB-1"]
    ws.cli("recurring", "pause", "pay day")
    assert ws.last_diff() == ["+paused: true\r"]


def test_it_skips_while_the_previous_item_is_open_and_tells_people_once_that_keeps_happening(ws):
    ws.add("bo")
    add(ws, schedule="hourly", assignee="bo", skip_while_open=True)
    for hour in range(7, 11):
        ws.at(f"{hour:02}:00")
    assert (ws.refs(), ws.alerts()) == (["WEB-1"], [])
    ws.at("11:00")
    ws.at("12:00")
    assert ws.alerts() == ws.alerts("bo") == ["“Report {date}” was skipped 3 times in a row: WEB-1 is still open."]
    ws.move("WEB-1", "done")
    ws.at("13:00")
    assert [slot.outcome for slot in ws.slots("recurring:WEB/report")] == ["fired", *["skipped"] * 4, "fired"]


def test_a_renamed_task_still_waits_for_its_open_item_and_a_namesake_does_not(ws):
    add(ws, title="Report for {weekday} {date}", skip_while_open=True), ws.at("08:00")
    add(ws, title="Report for {weekday} {date}", skip_while_open=True, name="second"), ws.at("08:00", "2030-01-08")
    ws.move("WEB-2", "done"), ws.do("delete_recurring", name="second")
    ws.git("mv", PATH, PATH.replace("report", "daily")), ws.commit(), ws.at("08:00", "2030-01-09")
    assert [(slot.outcome, slot.note) for slot in ws.slots("recurring:WEB/daily")] == [
        ("skipped", "WEB-1 is still open")
    ]


def test_run_now_works_while_paused_and_takes_no_slots_place(ws):
    ws.add("bo")
    add(ws, paused=True)
    ws.at("08:00")
    assert ws.do("run_recurring", by="bo", name="report")["created_by"] == "bo"
    ws.do("update_recurring", name="report", paused=False)
    ws.wait(days=1)
    ws.do("run_recurring", name="report")
    ws.at("08:00")
    assert ws.refs() == ["WEB-1", "WEB-2", "WEB-3"]


def test_what_cannot_fire_is_refused_when_saved(ws):
    task = ws.new(parent=ws.new())
    add(ws)
    head = ws.head
    for fields, cause in [
        ({"schedule": "0 0 31 2 *"}, "never comes"),
        ({"schedule": "0 0 8 * * *"}, "6 fields"),
        ({"schedule": "once at 2030-01-07 06:59"}, "in the past"),
        ({"schedule": ""}, "empty"),
        ({"timezone": "Lisbon"}, "not a time zone"),
        ({"title": " "}, "empty"),
        ({"status": "Someday"}, "Someday"),
        ({"assignee": "nemo"}, "no member"),
        ({"parent": task}, "not an issue"),
    ]:
        with pytest.raises(MusteredError, match=cause):
            add(ws, **fields)
        with pytest.raises(MusteredError, match=cause):
            ws.do("update_recurring", name="report", **fields)
    with pytest.raises(Refused, match="taken"):
        add(ws, name="report")
    assert ws.head == head
    assert add(ws)["name"] == "report-2"


def test_an_unknown_column_assignee_or_parent_is_a_problem_until_it_exists(ws):
    by_hand(ws, "schedule: daily at 08:00\nstatus: Someday\nassignee: bo\nparent: web-1")
    assert [(p["line"], p["code"]) for p in ws.problems()] == [
        (4, "unknown_status"),
        (5, "unknown_assignee"),
        (6, "bad_link"),
    ]
    ws.at("08:00")
    assert ws.refs() == []
    assert "missed its slot" in ws.alerts()[0]
    with pytest.raises(Refused, match="not a column"):
        ws.do("run_recurring", name="report")
    ws.do("add_column", name="Someday")
    ws.add("bo")
    ws.new()
    assert ws.problems() == []
    ws.at("08:00", "2030-01-08")
    assert ws.get("WEB-2")["parent"] == "WEB-1"
    ws.do("remove_member", handle="bo")
    assert [problem["code"] for problem in ws.problems()] == ["unknown_assignee"]


def test_two_files_with_one_name_are_a_problem_and_file_one_item(ws):
    by_hand(ws, "schedule: daily at 08:00")
    by_hand(ws, "schedule: daily at 08:00", PATH.replace(".md", ".markdown"))
    ws.at("08:00")
    assert (ws.refs(), len(ws.problems())) == (["WEB-1"], 1)


def test_removing_a_column_or_a_board_strands_no_recurring_task(ws):
    add(ws, status="Backlog")
    with pytest.raises(Refused, match="files into Backlog"):
        ws.do("remove_column", column="Backlog")
    with pytest.raises(Refused, match="recurring tasks"):
        ws.do("remove_board", board="WEB")
    ws.do("remove_column", column="Backlog", move_to="Todo")
    assert ws.do("get_recurring", name="report")["status"] == "todo"


def test_the_timeline_tells_each_change_and_undo_takes_one_back(ws):
    add(ws)
    ws.do("update_recurring", name="report", schedule="weekdays 9am", timezone="Asia/Kolkata", skip_while_open=True)
    rescheduled = ws.head
    ws.do("update_recurring", name="report", paused=True)
    ws.do("undo", commit=rescheduled)
    assert ws.story()[-6:-2] == [
        "ana: WEB/report added the recurring task “Report {date}”, every day at 08:00 (workspace time)",
        "ana: WEB/report schedule: every day at 08:00 (workspace time) → every weekday at 09:00 (Asia/Kolkata)",
        "ana: WEB/report skip while open: no → yes",
        "ana: WEB/report paused the recurring task",
    ]
    task = ws.do("get_recurring", name="report")
    assert (task["words"], task["paused"]) == ("every day at 08:00 (UTC)", True)


def test_the_timeline_tells_a_routines_changes(ws):
    ws.write("routines/digest.md", '---\nagent: dev\nchecks: [contains "total"]\n---\nSum up.\n')
    ws.commit()
    ws.replace("routines/digest.md", '[contains "total"]', '[contains "sum"]\nschedule: */5 * * * *\npaused: yes')
    ws.commit()
    assert [line.removeprefix("ana: digest ") for line in ws.story()[-5:]] == [
        "added the routine for dev",
        "schedule: none → every 5 minutes (workspace time)",
        "paused the routine",
        'removed the check contains "total"',
        'added the check contains "sum"',
    ]


def test_an_undo_that_would_strand_a_task_is_refused(ws):
    ws.do("add_column", name="Chores")
    added = ws.head
    add(ws, status="Chores")
    with pytest.raises(Conflict, match="not a column"):
        ws.do("undo", commit=added)


def test_a_review_says_what_would_fire_next_and_what_would_stop(ws):
    add(ws)
    add(ws, title="Old", timezone="UTC")
    add(ws, title="Unchanged", timezone="UTC")
    ws.git("switch", "-qc", "idea")
    ws.do("update_settings", timezone="Asia/Kolkata")
    ws.do("update_recurring", name="old", paused=True)
    by_hand(ws, "schedule: once at 2020-01-01 09:00", PATH.replace("report", "late"))
    ws.write("routines/digest.md", "---\nagent: dev\nschedule: weekly on friday at 16:00\n---\nSum up the week.\n")
    ws.commit()
    review = ws.do("review", range="main..idea")
    assert [f"{firing['subject']} {firing['text']}" for firing in review["firings"]] == [
        "WEB/old stops firing",
        "WEB/late will not fire, since its time has passed",
        "WEB/report next files “Report 2030-01-08” on Tue 8 Jan 2030 at 08:00 IST",
        "digest next runs dev on Fri 11 Jan 2030 at 16:00 IST",
    ]
    printed = ws.cli("review", "main..idea").stdout
    assert "digest added the routine for dev, every Friday at 16:00" in printed
    assert "+Sum up the week." in printed
    assert "WEB/old stops firing" in printed


def test_a_member_proposes_a_task_and_it_fires_only_once_accepted(ws):
    ws.add("bo")
    with pytest.raises(Forbidden):
        add(ws, by="bo")
    name = add(ws, by="bo", propose=True)["proposal"]
    ws.at("08:00")
    ws.wait(days=1, hours=1)
    ws.do("accept_proposal", name=name)
    ws.at("09:00")
    assert ws.refs() == []
    ws.at("08:00", "2030-01-09")
    assert ws.refs() == ["WEB-1"]


def test_a_pause_and_a_new_schedule_merge_in_plain_git(ws):
    add(ws)
    ws.git("switch", "-qc", "idea")
    ws.do("update_recurring", name="report", schedule="*/30 * * * *", timezone="Asia/Kolkata")
    ws.git("switch", "-q", "main")
    ws.do("update_recurring", name="report", paused=True)
    ws.git("merge", "-q", "idea", "-m", "Merge")
    task = ws.do("get_recurring", name="report")
    assert (task["words"], task["paused"]) == ("every 30 minutes (Asia/Kolkata)", True)


def test_two_clones_that_reschedule_one_task_end_with_one_schedule_and_lose_neither(ws):
    add(ws)
    team = Team.around(ws)
    team.ana.do("update_recurring", name="report", schedule="*/5 * * * *")
    team.bo.do("update_recurring", name="report", schedule="hourly", paused=True)
    team.sync()
    task = ws.do("get_recurring", name="report")
    assert (task["schedule"], task["paused"], ws.problems()) == ("*/5 * * * *", True, [])
    assert "hourly" in ws.get("WEB-1")["description"]


def test_the_pre_commit_check_finds_a_bad_schedule_and_an_unknown_column(ws):
    ws.write(PATH, "---\ntitle: A\nschedule: * * * * * *\n---\n")
    ws.write(PATH.replace("report", "second"), "---\ntitle: B\nschedule: hourly\nstatus: Todoo\n---\n")
    ws.git("add", "-A")
    found = git_hooks.staged_problems(ws.workspace, ws.path)
    assert [(problem.line, problem.code) for problem in found] == [(3, "unreadable"), (4, "unknown_status")]


def test_the_commands_manage_a_task_and_show_missed_slots(tmp_path):
    ws = Clone.init(tmp_path / "ws")
    ws.do("create_board", key="OPS")
    added = ws.cli("recurring", "add", "Report for {date}", "--schedule", "hourly", "--board", "ops", "--label", "a")
    assert added.stdout == "OPS/report\tevery hour (UTC)\n"
    assert ws.subject == "OPS/report: add the recurring task, every hour (UTC)"
    ws.chore("automation.scheduler")
    ws.wait(hours=3)
    ws.chore("automation.scheduler")
    assert ws.cli("schedules").stdout.endswith("\tfired, some missed\n")
    assert ws.cli("schedules", "recurring:OPS/report").stdout.count("  missed  ") >= 2
    assert ws.json("recurring", "edit", "report", "--assignee", "me", "-b", "Text")["assignee"] == "ana"
    assert ws.json("recurring", "edit", "ops/report", "--assignee", "none")["assignee"] is None
    ws.cli("recurring", "pause", "report")
    assert "\tpaused\t" in ws.cli("recurring", "list").stdout
    assert len(ws.json("recurring", "resume", "report")["next"]) == 3
    assert ws.json("recurring", "run", "report")["ref"] == "OPS-2"
    assert "labels: a\n" in ws.cli("recurring", "show", "report").stdout
    ws.cli("recurring", "remove", "report")
    assert ws.json("schedules")["items"] == []
    assert "Mon 1 Mar 2100 at 09:00 UTC" in ws.cli("schedules", "--preview", "2100-03-01 9am").stdout


def test_its_items_go_in_its_milestone_which_it_follows_when_that_is_removed(ws):
    for title in ("Public beta", "Launch"):
        ws.do("create_milestone", title=title)
    by_hand(ws, "schedule: daily at 08:00\nmilestone: Public Beta")
    assert ws.do("run_recurring", name="report")["milestone"] == "public-beta"
    ws.do("remove_milestone", name="public-beta", move_to="launch")
    assert (ws.do("run_recurring", name="report")["milestone"], ws.problems()) == ("launch", [])
    assert add(ws, name="other", milestone="Launch")["milestone"] == "launch"
    by_hand(ws, "schedule: daily at 08:00\nmilestone: Never")
    with pytest.raises(Refused, match="not a milestone"):
        ws.do("run_recurring", name="report")
