"""Overnight chains and goals."""

import pytest

from mustered.automation.routines import firing_steps
from mustered.files.routines import with_note
from mustered.model.errors import Refused
from mustered.store.state.records import Table
from tests.support.routines import add, answer, firings, follow
from tests.support.team import Team

NOTES = "routines/digest/notes.md"


def test_twelve_iterations_each_read_the_notes_and_add_their_line(led):
    add(led, iterations=12)
    led.write(NOTES, "# The plan\r\n\r\nStart with A.\r\n"), led.commit()
    led.do("run_routine", name="digest")
    for n in range(1, 13):
        told = answer(led, f"Worked.\n\n**PROGRESS:** step {n} is done" if n < 12 else "Worked.")
        assert f"iteration {n} of 12" in told
        assert (f"step {n - 1} is done" if n > 1 else "Start with A.") in told
    lines = (led.path / NOTES).read_bytes().decode().split("\r\n")
    assert [line.partition("): ")[2] for line in lines[4:-1]] == [
        *(f"step {n} is done" for n in range(1, 12)),
        "(No progress line.)",
    ]
    assert (firings(led)[0]["status"], led.queued(), led.alerts()) == ("completed", [], [])
    assert (led.git("log", "-1", "--format=%ae", "--", NOTES)[:4], led.git("status", "--porcelain")) == ("dev@", "")


@pytest.mark.parametrize(
    "step", [(Table, "put"), (firing_steps, "_close"), (firing_steps.runs, "update")], ids=lambda s: s[1]
)
def test_a_crash_while_following_up_repeats_neither_a_note_nor_an_iteration(led, monkeypatch, step):
    add(led, iterations=2), led.do("run_routine", name="digest")
    crashes = 0
    for n in (1, 2):
        led.work("dev"), led.do("end_run", by="dev", reply=f"PROGRESS: step {n}")
        with monkeypatch.context() as patch:
            patch.setattr(*step, lambda *_, **__: 1 / 0)
            try:
                follow(led)
            except ZeroDivisionError:
                crashes += 1
        follow(led), follow(led)
    assert (crashes > 0, [run["round"] for run in firings(led)[0]["runs"]]) == (True, [1, 2])
    assert ((led.path / NOTES).read_text().count("step"), firings(led)[0]["status"]) == (2, "completed")


def test_notes_that_cannot_be_saved_hold_their_chain_and_say_so(led):
    add(led, iterations=2), led.write(NOTES, b"\xff"), led.commit()
    led.do("run_routine", name="digest"), answer(led, "PROGRESS: one")
    assert (led.queued(), "notes cannot be saved" in led.alerts()[0]) == ([], True)
    led.write(NOTES, "Mended\n"), led.commit(), follow(led)
    assert "): one" in led.work("dev")["briefing"]


def test_full_notes_lose_their_oldest_lines_and_nothing_that_a_person_wrote():
    notes = "- Ana's own line\n"
    for n in range(140):
        notes = with_note(notes, "2032-03-01T08:00:00Z", "dev", f"r{n:07}", "x" * 4000 + "\nmore")
    assert (notes.startswith("- Ana's own line\n- 2032"), len(notes) <= 2**19) == (True, True)
    assert ("r0000000" in notes, "r0000139" in notes) == (False, True)


def test_a_goal_goes_on_until_it_is_reported_done_and_its_checks_pass(led):
    add(led, goal=True, checks=["is green contains green"]), led.do("run_routine", name="digest")
    assert "round 1 of at most 5" in answer(led, "It is green.\nGOAL: not done")
    assert "- reported done (the reply" in answer(led, "It is red.\nGOAL: done")
    assert "is green (“green” is not in the output)" in answer(led, "It is green.\nGOAL: done")
    (firing,) = firings(led)
    assert (firing["status"], firing["note"], led.queued(), led.alerts()) == (
        "completed",
        "Reached in round 3.",
        [],
        [],
    )
    results = led.do("get_routine_results", name="digest")
    assert ([run["round"] for run in results["runs"]], results["drift"]) == ([3], None)


def test_a_goal_gives_up_after_five_rounds_and_says_so(led):
    add(led, goal=True), led.do("run_routine", name="digest")
    for _ in range(5):
        answer(led, "Still at it.")
    assert (firings(led)[0]["status"], led.queued()) == ("failed", [])
    assert "not reached by round 5. Still failing: reported done" in led.alerts()[0]
    assert [run["passed"] for run in led.do("get_routine_results", name="digest")["runs"]] == [False]


@pytest.mark.parametrize("is_awake", [True, False])
def test_a_chain_ends_when_the_lead_moves_and_does_not_go_on_when_it_comes_back(led, is_awake):
    add(led, iterations=3), led.do("run_routine", name="digest"), answer(led, "PROGRESS: one")
    other = Team.around(led).bo
    other.tick(take_over=True)
    if is_awake:
        led.git("pull", "-q", "--ff-only")
        with pytest.raises(Refused, match="leads"):
            led.tick()
        assert firings(led)[0]["status"] == "cancelled"
    other.do("run_routine", name="digest")
    assert "): one" in other.work("dev")["briefing"]
    led.tick(take_over=True), follow(led)
    assert (firings(led)[0]["status"], led.queued()) == ("cancelled", [])
    assert ["Run it again there" in alert for alert in led.alerts()] == [True]
