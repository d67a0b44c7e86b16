import pytest

from mustered.model.runs import Failure, RunFailed
from mustered.runs import endings
from mustered.store.session import DAEMON, Session
from mustered.store.state import runs
from tests.support.notices import standing
from tests.support.routines import add, answer, fire, firings, follow, receipts


@pytest.fixture
def sentry(led):
    add(led, prompt="Check the release page. End with SENTRY: <one-line state>.", sentry=True)
    return led


def memory(ws):
    return ws.do("get_routine", name="digest")["memory"]


def test_a_sentry_is_quiet_until_its_line_changes_and_unchanged_runs_are_only_counted(sentry):
    assert fire(sentry, "SENTRY: v1 is out")["note"] == "This is the baseline."
    sentry.do("run_routine", name="digest")
    assert "The last run saw: “v1 is out”" in answer(sentry, "Other words.\n**SENTRY:** v1  is out")
    assert fire(sentry, "SENTRY: v1 is out")["note"] == "No change."
    assert (sentry.alerts(), memory(sentry)["unchanged"], len(receipts(sentry))) == ([], 2, 1)
    fire(sentry, "SENTRY: v2 is out"), follow(sentry)
    assert sentry.alerts() == ["The sentry digest saw a change: v2 is out (before: v1 is out)"]
    assert sum("sentry: v2 is out\nunchanged: 2\n" in receipt for receipt in receipts(sentry)) == 1
    fire(sentry, "SENTRY: v1 is out")
    assert len(sentry.alerts()) == 2


def test_a_malformed_reply_keeps_the_old_memory_and_is_no_change(sentry):
    fire(sentry, "SENTRY: v1")
    assert "no SENTRY line" in fire(sentry, "Version 2 is out!")["note"]
    assert (fire(sentry, "SENTRY: v1")["note"], sentry.alerts()) == ("No change.", [])
    for _ in range(4):
        fire(sentry, "I forgot.")
    assert sentry.alerts() == ["The sentry digest cannot watch: its last 3 replies had no SENTRY line."]
    assert memory(sentry)["line"] == "v1"
    sentry.wait(minutes=1), fire(sentry, "SENTRY: v1")
    assert standing(sentry) == []


def test_a_sentry_that_fails_to_run_notifies_its_people(sentry):
    sentry.add("bo"), sentry.do("update_routine", name="digest", notify=["bo"])
    sentry.do("run_routine", name="digest"), sentry.work("dev")
    sentry.wait(minutes=46), follow(sentry), follow(sentry)
    assert (firings(sentry)[0]["status"], sentry.alerts()) == ("failed", [])
    assert sentry.alerts("bo") == [
        "The routine digest failed. dev's run on routine digest was stopped after 45 minutes"
    ]


def test_a_sentry_whose_subscription_is_spent_says_so_and_goes_on_later(sentry):
    sentry.do("run_routine", name="digest")
    run, spent = sentry.work("dev")["run"]["id"], RunFailed(Failure.SUBSCRIPTION, "Limit reached")
    Session.run(sentry.workspace, DAEMON, lambda session: endings.fail(session, runs.get(session.state, run), spent))
    follow(sentry)
    assert standing(sentry)[0] == "The sentry digest cannot watch just now: Limit reached"
    sentry.wait(minutes=61), answer(sentry, "SENTRY: v1")
    assert ([firing["status"] for firing in firings(sentry)], standing(sentry)) == (["completed"], [])


def test_a_new_leader_remembers_and_a_new_routine_of_that_name_does_not(sentry, tmp_path):
    fire(sentry, "SENTRY: v1"), receipts(sentry)
    other = sentry.clone(tmp_path / "other")
    other.git("remote", "remove", "origin"), other.tick(take_over=True)
    other.ahead = sentry.ahead
    assert fire(other, "SENTRY: v2")["note"] == "Changed from: v1"
    other.do("delete_routine", name="digest"), add(other, sentry=True)
    other.do("run_routine", name="digest")
    assert "v2" not in answer(other, "SENTRY: rain")
    assert firings(other)[-1]["note"] == "This is the baseline."
