"""Defining routines, their triggers, and the life of a firing."""

from datetime import UTC, datetime

import pytest

from mustered.machines.sandbox import engines
from mustered.model.errors import Forbidden, Invalid, Refused
from mustered.model.runs import Trigger, Why
from mustered.runs import briefing, queue
from mustered.store.session import DAEMON, Session
from mustered.store.state import routine_firings
from tests.support.routines import JOURNAL, add, answer, fire, firings, follow, receipts
from tests.support.sandboxes import needs_bubblewrap

BY_HAND = """\ufeff---
Agent: @Dev
schedule: weekdays at 08:00
iterations: 3
checks:
  - name: mentions total
    contains: total
  - no placeholders    not_contains "TODO"
  - matches: \\$?[0-9]+
---

Summarize the spend.
""".replace("\n", "\r\n")


def statuses(ws, name="digest"):
    return [firing["status"] for firing in firings(ws, name)]


def at(ws, time):
    """The scheduler's pass at that time of the first week of March 2032, which starts on a Monday."""
    ws.ahead = datetime.fromisoformat(f"2032-03-0{time}Z") - datetime.now(UTC)
    ws.chore("automation.scheduler")


def test_a_routine_written_by_hand_is_live_on_commit_and_an_edit_keeps_its_other_bytes(led):
    file = led.write("routines/Digest.md", BY_HAND)
    led.commit()
    shown = led.json("routine", "show", "digest")
    assert (shown["agent"], shown["iterations"], len(shown["next"]), led.problems()) == ("dev", 3, 3, [])
    checks = ['mentions total  contains "total"', 'no placeholders  not_contains "TODO"', r'matches "\$?[0-9]+"']
    assert shown["checks"] == checks
    led.cli("routine", "pause", "digest")
    assert (led.subject, led.json("routine", "show", "digest")["next"]) == ("digest: pause the routine", [])
    led.cli("routine", "resume", "digest")
    assert file.read_bytes() == BY_HAND.encode()


def test_the_cli_adds_edits_lists_and_deletes(led):
    check = 'has a total contains "total: #1"'
    led.cli("routine", "add", "Spend Digest", "--agent", "dev", "-b", "Sum it.", "--goal", "--check", check)
    file = led.path / "routines/spend-digest.md"
    assert "checks:\n  - name: has a total\n    contains: 'total: #1'\n---\n\nSum it.\n" in file.read_text()
    assert led.cli("routine", "list").stdout == "spend-digest\tdev\tgoal, up to 5 rounds\t\tonly when asked\n"
    led.cli(
        "routine", "edit", "spend-digest", "--rounds", "20", "--schedule", "daily at 8am", "--timezone", "asia/tokyo"
    )
    led.cli("routine", "edit", "spend-digest", "--no-goal", "--check", "", "--schedule", "", "--timezone", "")
    assert file.read_text() == "---\nagent: dev\n\nnotify: [ana]\n---\n\nSum it.\n"
    led.cli("routine", "delete", "spend-digest")
    assert "there is no routine" in led.cli("routine", "run", "spend-digest", code=1).stderr


def test_a_bad_routine_is_refused_when_saved_and_a_problem_when_committed(led):
    add(led)
    for fields, cause in [
        ({"schedule": "0 0 31 2 *"}, "never"),
        ({"schedule": "0 0 0 * * *"}, "five"),
        ({"iterations": 13}, "1 to 12"),
        ({"goal": True, "rounds": 21}, "1 to 20"),
        ({"rounds": 3}, "only a goal"),
        ({"sentry": True, "iterations": 2}, "do not go together"),
        ({"checks": ["matches ("]}, "not a regular expression"),
        ({"checks": ["contains x"] * 21}, "at most 20"),
        ({"agent": "ana"}, "not an agent"),
        ({"skill": "cooking"}, "no playbook"),
        ({"prompt": " "}, "no prompt"),
        ({"name": "../members/x"}, "not a name"),
    ]:
        with pytest.raises(Invalid) as refusal:
            add(led, **{"name": "other", **fields})
        assert cause in f"{refusal.value} {refusal.value.hint}"
    for name, line in {"a": "schedule: 0 0 31 2 *", "b": "sentri: true", "c": "checks: [{matches: [0-9]}]"}.items():
        led.write(f"routines/{name}.md", f"---\nagent: dev\n{line}\n---\nWork.\n")
    led.commit()
    assert [(p["path"], p["line"]) for p in led.problems()] == [(f"routines/{name}.md", 3) for name in "abc"]
    led.write("routines/d.md", "---\nagent: bea\nskill: sums\n---\nWork.\n"), led.commit()
    assert [p["code"] for p in led.problems()[3:]] == ["unknown_assignee", "bad_link"]
    led.add("bea", agent=True), led.do("set_playbook", skill="sums", text="Add up.")
    assert len(led.problems()) == 3
    assert fire(led, "Done")["status"] == "completed"
    led.replace("routines/digest.md", "agent: dev", "agent: dev\npaused: ture"), led.commit()
    with pytest.raises(Refused, match="cannot be read"):
        led.do("run_routine", name="digest")


def test_an_agent_may_propose_a_routine_but_neither_write_nor_run_one(led):
    with pytest.raises(Forbidden):
        add(led, by="dev")
    proposal = add(led, by="dev", schedule="daily at 08:00", propose=True)["proposal"]
    assert led.do("list_routines")["items"] == []
    led.do("accept_proposal", name=proposal)
    with pytest.raises(Forbidden):
        led.do("run_routine", by="dev", name="digest")
    assert led.do("get_routine", name="digest")["when"] == "every day at 08:00 (UTC)"


def test_a_firing_is_queued_runs_completes_and_lands_in_the_feed_with_its_receipt(led):
    add(led, skill="review", checks=['mentions total contains "total"', "not_contains image"])
    assert led.do("run_routine", name="digest")["note"] == "It waits, since dev is not connected."
    with pytest.raises(Refused, match="queued already"):
        led.do("run_routine", name="digest")
    told = led.work("dev")["briefing"]
    for part in ("Summarize the spend.", "## Playbook: review", 'mentions total  contains "total"', "HYPOTHESIS: <"):
        assert part in told
    led.do("update_routine", name="digest", checks=["contains never told"])
    assert statuses(led) == ["running"]
    answer(led, f"The TOTAL is private.\n{JOURNAL}")
    led.do("end_run", by="dev", reply="Too late")
    (firing,) = firings(led)
    (run,) = firing["runs"]
    assert (firing["status"], firing["seconds"] >= 5, run["output"]) == ("completed", True, "The TOTAL is private.")
    assert [grade["passed"] for grade in run["checks"]] == [True, True]
    assert (
        "passed: mentions total (“total” is on line 1)" in led.cli("routine", "history", "digest", firing["id"]).stdout
    )
    assert led.json("run", "show", run["run"])["checks"] == run["checks"]
    (receipt,) = receipts(led)
    assert ("errand: routine digest" in receipt, "private" in receipt) == (True, False)
    assert led.story()[-1] == f"dev: routine digest run completed ({run['seconds']} s, 2 of 2 checks passed)"


def test_slots_fire_once_and_those_that_cannot_are_missed_so_nothing_piles_up(led):
    at(led, "1T07:00")
    add(led, schedule="daily at 08:00")
    for time in ("1T07:30", "1T08:00"):
        at(led, time)
    answer(led, "Done")
    at(led, "1T08:20")
    assert statuses(led) == ["completed"]
    for day in "2345":
        at(led, f"{day}T08:00")
    assert (statuses(led), len(led.queued())) == (["completed", "queued", "missed", "missed", "missed"], 1)
    assert "the previous firing has not ended" in led.alerts()[0]
    answer(led, "Done")
    led.do("update_routine", name="digest", paused=True)
    at(led, "6T08:00")
    assert led.queued() == []


def test_once_and_chosen_weekdays_fire_and_a_sentry_that_stays_stuck_says_so(led):
    at(led, "1T07:00")
    add(led, "launch", schedule="once at 2032-03-02 09:00", agent="qa")
    add(led, schedule="every mon, wed at 08:00", sentry=True)
    for time in ("1T07:30", "1T08:00", "2T09:00", "3T09:00"):
        at(led, time)
    assert (statuses(led, "launch"), statuses(led)) == (["queued"], ["queued", "missed"])
    assert led.alerts() == ["The sentry digest cannot watch. It waits, since dev is not connected."]


def test_a_firing_is_cancelled_by_its_starter_by_ending_its_run_or_by_deleting_the_routine(led):
    add(led, iterations=3), led.add("bo"), led.add("cy")
    led.do("run_routine", by="bo", name="digest"), led.work("dev")
    with pytest.raises(Forbidden):
        led.do("cancel_routine", by="cy", name="digest")
    led.cli("routine", "cancel", "digest", "--as", "bo")
    led.do("run_routine", name="digest"), led.tick()
    led.do("cancel_run", id=led.runs("queued")[0]["id"]), follow(led)
    assert [(f["status"], f["note"]) for f in firings(led)] == [
        ("cancelled", f"Cancelled by {h}.") for h in ("bo", "ana")
    ]
    led.do("run_routine", name="digest"), led.do("delete_routine", name="digest")
    assert led.work("dev")["run"] is None
    follow(led)
    assert (led.queued(), led.alerts(), len(receipts(led))) == ([], [], 1)


def test_a_waiting_firing_follows_its_routine_to_a_new_agent_and_prompt(led):
    add(led), led.do("run_routine", name="digest")
    led.do("update_routine", name="digest", agent="qa", prompt="Count the vendors.")
    assert led.work("dev")["run"] is None
    follow(led)
    assert "Count the vendors." in answer(led, "Three", "qa")
    assert [run["agent"] for run in firings(led)[0]["runs"]] == ["qa"]


def test_pauses_and_caps_hold_a_routine_as_they_do_any_run(led):
    add(led), led.do("run_routine", name="digest"), led.work("dev")
    led.do("pause")
    assert (led.work("dev")["run"], firings(led)[0]["note"]) == (None, "It waits: ana paused all agents.")
    follow(led), led.do("resume")
    assert "Your last run was cut off" in answer(led, "Done")
    assert [run["outcome"] for run in firings(led)[0]["runs"]] == ["interrupted", "completed"]
    led.do("set_limits", limits=["daily_runs=2"]), led.do("run_routine", name="digest")
    assert (led.work("dev")["run"], "its 2 runs" in firings(led)[1]["note"]) == (None, True)


@needs_bubblewrap
def test_a_routine_in_the_sandbox_does_machine_work_and_any_routine_can_read_pages(led):
    add(led), add(led, "machine", sandbox=True), led.do("connect_agent", handle="dev", runtime="mcp")
    led.do("run_routine", name="digest"), led.work("dev")
    assert {"read_page", "run_command"} & set(led.do("list_run_tools", by="dev")["tools"]) == {"read_page"}
    answer(led, "Done"), led.do("run_routine", name="machine"), led.work("dev")
    assert led.do("run_command", by="dev", command="echo $((6 * 7))")["output"].strip() == "42"
    answer(led, "Done"), led.do("update_routine", name="machine", agent="qa"), led.do("run_routine", name="machine")
    assert led.work("qa")["run"] is None
    follow(led)
    assert "no operator has connected its agent" in firings(led, "machine")[-1]["note"]


def test_a_routine_that_cannot_have_its_sandbox_fails_clearly(led, monkeypatch):
    monkeypatch.setattr(engines, "find", lambda _: None)
    add(led), led.do("run_routine", name="digest")
    led.do("update_routine", name="digest", sandbox=True), follow(led)
    assert (statuses(led), "the server has none" in led.alerts()[0]) == (["failed"], True)
    led.do("connect_agent", handle="dev", runtime="command", command=["true"], yes=True)
    with pytest.raises(Refused, match="runs outside it"):
        led.do("run_routine", name="digest")


def test_a_briefing_keeps_to_its_budget_with_the_newest_notes_and_the_whole_contract(led):
    add(led, prompt="First. " + "word " * 50_000 + "Last.", iterations=2, skill="db", checks=["contains total"])
    for path in ("routines/digest/notes.md", "skills/db.md", "guidelines/organization.md"):
        led.write(path, "old\n" * 100_000 + f"The end of {path}\n")
    led.commit(), led.do("run_routine", name="digest")
    told = led.work("dev")["briefing"]
    assert briefing.BUDGET_CHARS * 0.8 < len(told) <= briefing.BUDGET_CHARS
    for part in ("First.", "Last.", "The end of routines/digest/notes.md", 'contains "total"', "PROGRESS: <"):
        assert part in told


def test_a_scheduled_skill_leaves_a_receipt_without_its_text_and_a_chat_leaves_none(led):
    def send(session):
        for errand in ("skill review", "chat k7f3x9"):
            queue.send_on_errand(session, session.view.members["dev"], errand, "Private", Trigger(Why.ERRAND, "Asked"))

    Session.run(led.workspace, DAEMON, send)
    answer(led, JOURNAL), answer(led, JOURNAL)
    (receipt,) = receipts(led)
    assert "errand: skill review" in receipt
    assert not any(word in led.git("log", "-p", "--", "runs") for word in ("Private", "k7f3x9", "staging"))


def test_a_routine_for_every_minute_leaves_a_quarter_of_the_caps_to_items_and_people(led):
    at(led, "1T07:00")
    add(led, schedule="* * * * *"), add(led, "asked"), led.do("set_limits", limits=["agent_daily_runs=4"])
    for minute in "123":
        at(led, f"1T07:0{minute}"), answer(led, "Done")
    at(led, "1T07:04")
    assert (led.work("dev")["run"], "kept for items and people" in firings(led)[-1]["note"]) == (None, True)
    assert "used 75% of its 4 runs" in led.alerts()[0]
    assert fire(led, "Done", "asked")["status"] == "completed"
    led.do("set_limits", limits=["agent_daily_runs=5"]), led.new(assignee="dev")
    assert led.work("dev")["run"]["ref"] == "WEB-1"


def test_the_items_that_one_firing_files_count_towards_the_breaker(led):
    add(led), led.do("set_limits", limits=["items_without_person=2"]), led.do("run_routine", name="digest")
    led.work("dev"), [led.new(by="dev", assignee="qa") for _ in range(3)], answer(led, "Filed")
    for _ in range(2):
        led.move(led.work("qa")["run"]["ref"], "backlog", by="qa")
    assert (led.work("qa")["run"], "2 items with no person" in led.alerts()[0]) == (None, True)
    assert [run["agent"] for run in firings(led)[0]["runs"]] == ["dev"]


def test_a_sentry_that_loses_its_agent_tells_its_own_people(led):
    at(led, "1T07:00"), led.add("bo")
    add(led, schedule="once at 2032-03-01 08:00", sentry=True, notify=["bo"]), at(led, "1T07:30")
    led.replace("routines/digest.md", "agent: dev", "agent: gone"), led.commit(), at(led, "1T08:00")
    assert (statuses(led), "“digest” missed its slot" in led.alerts("bo")[0]) == (["missed"], True)
    assert led.do("update_routine", name="digest", agent="dev", schedule="once at 2032-03-01 08:00")["problem"] is None
    assert led.do("update_routine", name="digest", schedule="none")["when"] == "only when asked"


def test_firings_that_never_get_a_run_do_not_pile_up(led, monkeypatch):
    monkeypatch.setattr(engines, "find", lambda _: None), monkeypatch.setattr(routine_firings, "KEPT", 2)
    at(led, "1T07:00"), add(led, schedule="* * * * *", sandbox=True)
    for minute in "12345":
        at(led, f"1T07:0{minute}")
    assert (statuses(led), len(led.alerts())) == (["failed"] * 3, 1)


def test_tick_queues_a_slots_run_and_says_that_it_waits_for_the_server(led):
    led.do("connect_agent", handle="dev", runtime="command", command=["true"], yes=True)
    led.wait(minutes=-5), led.chore("automation.scheduler"), add(led, schedule="* * * * *")
    led.cli("tick")
    *missed, last = firings(led)
    assert {firing["status"] for firing in missed} == {"missed"}
    assert (last["status"], last["note"]) == ("queued", "It waits, since the server is not running.")


def test_a_new_routine_with_an_old_name_has_no_past_on_any_clone(led, tmp_path):
    add(led, sentry=True), fire(led, "SENTRY: v1"), receipts(led), led.wait(seconds=5)
    led.do("delete_routine", name="digest"), add(led, sentry=True), follow(led)
    for clone in (led, led.clone(tmp_path / "other")):
        shown = clone.do("get_routine", name="digest")
        assert (shown["last"], shown["memory"]["line"]) == (None, None)
        assert clone.do("get_routine_results", name="digest")["runs"] == []
    fire(led, "SENTRY: rain")
    assert (statuses(led), len(led.do("get_routine_results", name="digest")["runs"])) == (["completed"], 1)


def test_a_key_that_only_seems_to_work_is_a_problem(led):
    keys = ("model", "runs", "scorecard", "trigger", "webhook")
    for key in keys:
        led.write(f"routines/{key}.md", f"---\nagent: dev\n{key}: yes\n---\nWork.\n")
    led.commit()
    assert [problem["message"] for problem in led.problems()] == [f"“{key}” is not a key" for key in keys]
