import subprocess
import sys

import pytest

from mustered.automation import recurring_tasks
from mustered.model.errors import Refused
from mustered.store.state.slots import KEPT
from tests.support.clone import Clone
from tests.support.notices import standing
from tests.support.team import Team
from tests.support.timing import Jobs, Timeless, at_seven

PATH = "boards/WEB/recurring/report.md"
KEY = "recurring:WEB/report"


@pytest.fixture
def ws(ws):
    return at_seven(ws)


@pytest.fixture
def daily(ws):
    ws.do("create_recurring", title="Report {date}", schedule="daily at 08:00")
    ws.at("07:00")
    return ws


@pytest.fixture
def jobs(ws, monkeypatch):
    Jobs.fired(ws, "")
    return Jobs().install(monkeypatch)


def filed(clone):
    return [item["title"][-5:] for item in clone.do("list_items", all=True, limit=0)["items"]]


def outcomes(clone, key=KEY):
    return [f"{slot.time[5:16]} {slot.outcome}" for slot in clone.slots(key)]


def test_a_slot_fires_on_time_and_not_again_after_a_restart(daily):
    assert daily.at("07:59:40") == 20
    assert filed(daily) == []
    daily.at("08:00")
    daily.at("08:20")
    assert filed(daily) == ["01-07"]
    assert [(slot.outcome, slot.made) for slot in daily.slots(KEY)] == [("fired", "WEB-1")]


def test_after_a_sleep_only_the_latest_slot_fires_and_the_others_are_missed(daily):
    daily.at("09:00", "2030-01-09")
    assert filed(daily) == ["01-09"]
    assert outcomes(daily) == ["01-07T08:00 missed", "01-08T08:00 missed", "01-09T08:00 fired"]


def test_a_month_of_missed_minutes_takes_a_few_records(ws, jobs):
    jobs.add("often", "* * * * *")
    ws.at("07:00")
    ws.at("07:00:30", "2030-02-07")
    oldest, *rest = ws.slots("often")
    assert jobs.fired(ws, "often") == ["2030-02-07T07:00:00Z"]
    assert (oldest.since, oldest.time, len(rest)) == ("2030-01-07T07:01:00Z", "2030-02-07T06:50:00Z", 10)
    for hour in range(8, 18):
        ws.at(f"{hour:02}:00")
    assert len(ws.slots("often")) == KEPT


def test_a_new_edited_or_resumed_schedule_does_not_fire_for_the_past(ws):
    """The scheduler is not running while any of these changes is made."""
    ws.wait(hours=2)
    ws.do("create_recurring", title="Report {date}", schedule="daily at 08:00")
    ws.at("09:30")
    ws.do("update_recurring", name="report", paused=True)
    ws.wait(days=1)
    ws.do("update_recurring", name="report", paused=False)
    ws.at("10:00")
    ws.wait(hours=2)
    ws.do("update_recurring", name="report", schedule="daily at 11:00")
    ws.at("12:30")
    ws.wait(hours=5)
    ws.do("update_settings", timezone="America/New_York")
    ws.at("18:00")
    assert filed(ws) == []
    ws.at("16:00", "2030-01-09")
    assert filed(ws) == ["01-09"]


def test_a_schedule_committed_while_the_server_was_down_counts_from_its_commit(ws):
    ws.write(PATH, "---\ntitle: Report {date}\nschedule: once at 2030-01-07 08:00\n---\n")
    ws.commit()
    ws.at("09:00")
    ws.at("09:00", "2030-01-08")
    assert filed(ws) == ["01-07"]


@pytest.mark.parametrize("how", ["--ff-only", "--no-ff"])
def test_a_schedule_from_an_old_branch_counts_from_its_merge(ws, how):
    ws.git("switch", "-qc", "idea")
    ws.write(PATH, "---\ntitle: Report {date}\nschedule: daily at 08:00\n---\n")
    ws.commit()
    ws.git("switch", "-q", "main")
    if how == "--ff-only":
        ws.at("09:00")
    ws.git("merge", "-q", how, "idea", "-m", "Merge", env={"GIT_COMMITTER_DATE": "2030-01-07T09:00:00Z"})
    ws.at("09:01")
    assert filed(ws) == []


def test_editing_only_the_text_keeps_a_slot_that_is_due(daily):
    daily.wait(hours=2)
    daily.do("update_recurring", name="report", description="With charts.")
    daily.at("09:00")
    assert daily.get("WEB-1")["description"] == "With charts."


def test_neither_a_clock_that_jumps_back_nor_a_rename_repeats_a_slot(daily):
    daily.at("08:00")
    daily.at("07:30")
    daily.git("mv", PATH, PATH.replace("report", "digest"))
    daily.commit()
    for time in ("07:31", "08:00", "08:01"):
        daily.at(time)
    assert filed(daily) == ["01-07"]
    daily.at("08:00", "2030-01-08")
    assert filed(daily) == ["01-07", "01-08"]


def test_a_clock_that_is_set_right_after_a_leap_ahead_does_not_silence_a_schedule(ws, jobs):
    jobs.add("job", "daily at 08:00")
    ws.at("07:00")
    ws.at("08:00", "2030-01-12")
    for day in range(7, 14):
        ws.at("07:30", f"2030-01-{day:02}")
        ws.at("08:00")
    assert [slot[8:10] for slot in jobs.fired(ws, "job")] == ["12", "07", "08", "09", "10", "11", "13"]


def test_a_clock_that_is_far_behind_fires_nothing_and_tells_a_person(daily):
    daily.at("08:00", "2029-01-07")
    daily.at("08:00", "2029-01-08")
    assert filed(daily) == []
    assert ["clock went back" in alert for alert in standing(daily)] == [True]
    daily.at("08:00", "2039-01-08")
    assert standing(daily) == []


@pytest.mark.parametrize("committed", [False, True])
def test_a_crash_between_the_record_and_its_outcome_neither_loses_nor_doubles_the_item(daily, monkeypatch, committed):
    def die(*arguments, fire=recurring_tasks._fire):
        if committed:
            fire(*arguments)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(recurring_tasks, "_fire", die)
        daily.at("08:00")
    assert outcomes(daily) == ["01-07T08:00 firing"]
    daily.at("08:05")
    assert (filed(daily), outcomes(daily)) == (["01-07"], ["01-07T08:00 fired"])


def test_a_slot_waits_for_a_persons_merge_to_end(daily):
    merging = daily.write(".git/MERGE_HEAD", daily.head + "\n")
    assert daily.at("08:00") == 15
    merging.unlink()
    daily.at("08:01")
    assert (filed(daily), daily.alerts()) == (["01-07"], [])


def test_a_job_that_fails_is_rolled_back_told_once_and_stops_no_other(ws, jobs):
    def refuse():
        raise Refused("dev is not an agent")

    jobs.add("bad", "hourly", then=refuse)
    jobs.add("broken", "hourly", then=lambda: 1 / 0)
    jobs.add("good", "hourly")
    for time in ("07:00", "08:00", "09:00"):
        ws.at(time)
    assert [len(jobs.fired(ws, key)) for key in ("bad", "broken", "good")] == [0, 0, 2]
    assert outcomes(ws, "bad") == ["01-07T08:00 missed", "01-07T09:00 missed"]
    assert ws.alerts()[1:] == ["“bad” missed its slot: dev is not an agent."]


@pytest.mark.parametrize(
    ("old", "new"),
    [("paused: false", "paused: ture"), ("daily at 08:00", "0 0 31 2 *"), ("paused: false", "pause: on")],
)
def test_a_file_that_became_unreadable_is_a_problem_that_stops_itself_and_no_other(daily, old, new):
    daily.do("create_recurring", title="Other", schedule="daily at 08:00")
    daily.replace(PATH, old, new)
    daily.commit()
    daily.at("08:00")
    assert filed(daily) == ["Other"]
    assert [problem["path"] for problem in daily.problems()] == [PATH]
    assert "cannot be read" in daily.do("get_recurring", name="report")["problem"]
    daily.wait(days=1, hours=1)
    daily.replace(PATH, new, old)
    daily.commit()
    daily.at("09:00")
    assert outcomes(daily) == ["01-07T08:00 missed", "01-08T08:00 missed"]


@pytest.fixture
def pair(ws, jobs):
    jobs.add("job", "hourly")
    ws.at("07:00")
    team = Team.around(ws)
    bo = Timeless(team.bo.path)
    jobs.fired(bo, "")
    return ws, bo


def test_each_slot_has_one_leader(pair, jobs):
    ana, bo = pair
    ana.at("08:00")
    bo.at("08:00")
    bo.tick(take_over=True)
    bo.at("08:10")
    for clone in pair:
        clone.at("09:00")
    bo.at("10:00")
    ana.wait(hours=1, minutes=10)
    ana.tick(take_over=True)
    ana.at("10:10")
    for clone in pair:
        clone.at("11:00")
    assert [[slot[11:13] for slot in jobs.fired(clone, "job")] for clone in pair] == [["08", "11"], ["09", "10"]]


def test_a_leader_that_was_away_while_another_led_does_not_catch_up(pair, jobs):
    ana, bo = pair
    bo.tick(take_over=True)
    ana.wait(hours=2)
    ana.tick(take_over=True)
    ana.at("09:10")
    assert jobs.fired(ana, "job") == []


def test_a_leader_that_cannot_reach_its_remote_waits_and_says_so(pair, jobs):
    ana, _ = pair
    remote = ana.path.with_name("remote.git")
    away = remote.rename(remote.with_name("away"))
    ana.at("08:00")
    assert ana.alerts() == []
    ana.at("09:00")
    assert any(alert.startswith("Schedules wait until the remote") for alert in standing(ana))
    away.rename(remote)
    ana.at("09:01")
    assert outcomes(ana, "job") == ["01-07T08:00 missed", "01-07T09:00 fired"]
    assert not any(alert.startswith("Schedules wait") for alert in standing(ana))


def test_a_pause_that_a_teammate_pushed_counts_before_a_slot_fires(daily):
    bo = Team.around(daily).bo
    bo.do("update_recurring", name="report", paused=True)
    bo.do("sync")
    daily.at("08:00")
    assert filed(daily) == []


def test_nothing_is_scheduled_by_default_and_a_wait_needs_no_croniter(tmp_path):
    ws = Clone.init(tmp_path / "ws")
    assert ws.do("list_schedules")["items"] == []
    ws.do("create_recurring", title="Far off", schedule="0 0 29 2 *")
    ws.chore("automation.scheduler")
    script = (
        "import sys, pathlib; from mustered.automation import scheduler;"
        "from mustered.store import workspace_discovery;"
        "scheduler.chore(workspace_discovery.find(pathlib.Path())); sys.exit('croniter' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script], cwd=ws.path).returncode == 0
