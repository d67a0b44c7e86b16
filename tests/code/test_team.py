"""The benchmark's team, with no time to think. Only what it ends with is judged."""

from benchmarks.speed.team import backlogs, trials
from benchmarks.speed.team.backlogs import Seconds, Task, Trouble

AT_ONCE = Seconds().times(0)


def test_a_team_lands_each_task_once_and_no_tip_fails_the_checks(short_path, hosted, tmp_path):
    tasks = backlogs.seeded(6, seed=1, reworks=len(Trouble))
    assert {task.trouble for task in tasks} >= {*Trouble} and any(task.blockers for task in tasks)
    outcome = trials.play(hosted.ws, tmp_path, tasks, slots=4, seconds=AT_ONCE)
    assert outcome.tips and not outcome.failing_tips
    assert outcome.builds >= len(tasks) + len(Trouble)


def test_without_checks_the_audit_finds_two_changes_that_pass_alone_and_fail_together(short_path, hosted, tmp_path):
    tasks = [Task(number, (), Trouble.CLASHES, (0, 1)) for number in (0, 1)]
    outcome = trials.play(hosted.ws, tmp_path, tasks, slots=2, seconds=AT_ONCE, checked=False)
    assert (outcome.tips, outcome.failing_tips) == (2, 1)


def test_the_bound_is_the_longest_chain_or_the_work_for_each_slot():
    seconds = Seconds(build=10, review=3, check=1, rework=5)
    pair = [Task(number, (0,), Trouble.CONFLICTS, (1, 2)) for number in (1, 2)]
    tasks = [Task(0, trouble=Trouble.FAILS), *pair]
    assert backlogs.least_seconds(tasks, 8, seconds) == (10 + 1 + 5 + 1 + 3) + (10 + 5 + 1 + 3)
    assert backlogs.least_seconds(tasks, 1, seconds) == 3 * (10 + 3) + 2 * 5
