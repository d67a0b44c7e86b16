"""A notice leaves the inbox when its cause has gone, and not before."""

from contextlib import suppress

import pytest

from mustered.model.errors import MusteredError
from mustered.model.runs import Failure, RunFailed
from mustered.runs import endings, wakeups
from mustered.store.disk.sqlite import atomic
from mustered.store.session import DAEMON, Session
from mustered.store.state import runs
from mustered.tracker.sync.leadership import NotLeader
from tests.support import routines


def needs(ws, by=None):
    ws.tick()
    return [notice["text"] for notice in ws.do("get_overview", by=by)["notices"]]


def fail(ws, failure, agent="dev"):
    run = ws.work(agent)["run"]
    with Session.open(ws.workspace, DAEMON) as session, atomic(session.state):
        endings.fail(session, runs.get(session.state, run["id"]), RunFailed(failure, "it broke"))


def test_a_problem_is_listed_once_until_it_is_mended_and_again_if_it_returns(led):
    ref, other = led.new(), led.new()
    led.hand_edit(ref, status="tood"), led.hand_edit(other, priority="soon"), led.tick()
    led.hand_edit(ref, title="Still wrong")
    assert len(needs(led)) == 2
    led.hand_edit(ref, status="todo")
    assert ["is not a priority" in text for text in needs(led)] == [True]
    led.hand_edit(ref, status="tood")
    assert len(needs(led)) == 2
    led.do("delete_item", ref=ref), led.do("delete_item", ref=other)
    assert needs(led) == []


def test_a_notice_of_many_things_goes_with_the_last_of_them(led):
    led.add("bo")
    refs = [led.new(assignee="bo") for _ in range(11)]
    for ref in refs:
        led.type(ref, priority="soon")
    led.commit()
    assert (len(needs(led)), len(needs(led, "bo"))) == (1, 1)
    led.do("update_items", refs=refs[1:], priority="low", assignee="ana")
    assert (len(needs(led)), len(needs(led, "bo"))) == (1, 1)
    led.update(refs[0], priority="low", status="done")
    assert (needs(led), needs(led, "bo")) == ([], [])


def test_a_mention_goes_with_its_item(led):
    ref = led.new()
    led.say(ref, "@ana", by="pm"), led.move(ref, "done")
    assert len(needs(led)) == 1
    led.do("delete_item", ref=ref)
    assert needs(led) == []


def test_a_pause_is_listed_until_it_is_resumed(led):
    led.new(assignee="dev"), fail(led, Failure.AUTHENTICATION)
    assert ["is paused" in text for text in needs(led)] == [True]
    led.do("resume", agent="dev"), led.chore("daemon.notice_causes")
    assert needs(led) == []


def test_a_pause_that_returns_the_same_day_is_listed_again_and_the_phone_rings_once(led, phone):
    led.new(assignee="dev")
    for messages in (1, 0):
        fail(led, Failure.RATE_LIMIT)
        assert (len(needs(led)), len(phone.news(1))) == (1, messages)
        led.wait(minutes=20)
        assert needs(led) == []


def test_a_spent_limit_is_listed_until_it_is_raised(led):
    led.cli("limits", "--set", "daily_runs=1")
    led.new(assignee="dev"), led.new(assignee="dev")
    led.work("dev"), led.do("end_run", by="dev"), led.work("dev")
    assert ["has used its 1 run " in text for text in needs(led)] == [True]
    led.cli("limits", "--set", "daily_runs=5")
    assert needs(led) == []


def test_a_run_that_was_stopped_for_time_is_listed_until_it_may_go_on(led):
    led.new(assignee="dev"), led.work("dev"), led.wait(minutes=46)
    assert ["was stopped after" in text for text in needs(led)] == [True]
    led.cli("run", "start", "--held")
    assert needs(led) == []


def test_stalled_work_is_listed_until_it_moves(led):
    led.do("connect_agent", handle="dev", runtime="mcp")
    ref = led.new(assignee="dev")
    led.tick(), led.wait(minutes=95)
    assert ["has not asked for its work" in text for text in needs(led)] == [True]
    led.wait(seconds=5), led.update(ref, assignee="ana")
    assert needs(led) == []


def test_an_unanswered_question_and_an_absence_are_listed_until_they_end(led):
    led.add("bo")
    question = led.do("ask", ref=led.new(), question="Which?", to="bo", by="pm")["ref"]
    led.tick(), led.wait(hours=25), led.chore("messaging.reminders")
    assert ["has not answered" in text for text in needs(led)] == [True]
    led.say(question, "This", by="bo"), led.cli("member", "away", "bo", "--until", "2099-01-01")
    led.chore("messaging.reminders")
    assert (needs(led), ["marked as away" in text for text in needs(led, "bo")]) == ([], [True])
    led.cli("member", "back", "bo")
    assert needs(led, "bo") == []


def test_a_missed_slot_is_listed_until_the_schedule_fires_again(led):
    path = "boards/WEB/recurring/report.md"
    led.write(path, "---\ntitle: Report\nschedule: hourly\nassignee: nobody-here\n---\n"), led.commit()
    led.chore("automation.scheduler"), led.wait(hours=1), led.chore("automation.scheduler")
    assert any("missed its slot" in text for text in needs(led))
    (
        led.replace(path, "nobody-here", "dev"),
        led.commit(),
        led.wait(hours=1),
        led.chore("automation.scheduler"),
    )
    assert needs(led) == []


def test_a_failed_routine_is_listed_until_it_works(led):
    routines.add(led), led.do("run_routine", name="digest"), fail(led, Failure.ERROR), routines.follow(led)
    assert ["digest failed" in text for text in needs(led)] == [True]
    routines.fire(led, "Done")
    assert needs(led) == []


@pytest.mark.parametrize("who", ["ana", "bo"])
def test_a_sync_that_works_again_is_not_listed_on_the_leader_or_elsewhere(team, who):
    ws, remote = getattr(team, who), team.remote.path

    remote.rename(remote.with_suffix(".gone"))
    for _ in range(3):
        with pytest.raises(MusteredError):
            ws.do("sync")
        with suppress(NotLeader):
            ws.tick()
        ws.wait(minutes=3)
    assert len(ws.alerts("ana")) == 1
    remote.with_suffix(".gone").rename(remote), ws.do("sync")
    with suppress(NotLeader):
        ws.tick()
    assert ws.alerts("ana") == []


def test_a_spent_subscription_is_listed_until_it_resets(led):
    led.new(assignee="dev"), fail(led, Failure.SUBSCRIPTION)
    assert ["subscription is spent" in text for text in needs(led)] == [True]
    led.wait(minutes=61)
    assert needs(led) == []


@pytest.mark.parametrize(
    ("limit", "lift"),
    [
        ("item_runs_per_hour", ("limits", "--set", "item_runs_per_hour=5")),
        ("rounds_without_person", ("run", "start", "--held")),
    ],
)
def test_a_brake_on_one_item_is_listed_until_it_is_lifted(led, limit, lift):
    led.cli("limits", "--set", f"{limit}=1")
    ref = led.new(assignee="dev")
    led.work("dev"), led.do("pause"), led.do("resume"), led.work("dev")
    assert [ref in text for text in needs(led)] == [True]
    led.cli(*lift)
    assert needs(led) == []


def test_runs_that_one_commit_held_are_listed_until_they_are_started(led, monkeypatch):
    monkeypatch.setattr(wakeups, "MOST_ITEMS_A_COMMIT", 1)
    refs = [led.new(assignee="ana") for _ in range(2)]
    led.tick(), led.do("update_items", refs=refs, assignee="dev")
    assert ["would wake agents" in text for text in needs(led)] == [True]
    led.cli("run", "start", "--held")
    assert needs(led) == []


def test_notes_that_cannot_be_saved_are_listed_until_they_are(led):
    routines.add(led, iterations=2), led.write("routines/digest/notes.md", b"\xff"), led.commit()
    led.do("run_routine", name="digest"), routines.answer(led, "PROGRESS: one")
    assert any("notes cannot be saved" in text for text in needs(led))
    led.write("routines/digest/notes.md", "Mended\n"), led.commit(), routines.follow(led)
    assert needs(led) == []


def test_checks_that_fail_are_listed_until_they_pass(led):
    routines.add(led, checks=["contains total"])
    for reply, count in (("Total", 0), ("Acme", 1), ("Acme", 1), ("Total", 0)):
        routines.fire(led, reply)
        assert len(needs(led)) == count
