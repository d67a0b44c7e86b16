"""What a sentry counts as the same line, and that the manual's checks tell success from failure."""

import shlex
from pathlib import Path

import pytest

from mustered.automation.routines import sentries
from mustered.automation.routines.scorecards import grade
from mustered.model.scorecards import parse_check
from tests.support import routines


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("site is up", "Site is up."),
        ("site is up", "“SITE  is up!”"),
        ("api up, db up", "API up; DB up"),
        ("café isn't open", "Cafe\u0301 isn’t open"),
        ("3 errors - db slow", "3 Errors — db slow."),
        ("HTTP 200 OK, 3 up", "http 200 ok, 3 Up"),
        ("status: `ok`", "Status: ok"),
    ],
)
def test_the_way_a_line_is_written_is_no_change(old, new):
    assert sentries.is_same(old, new)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("site is up", "site is down"),
        ("site is up", "site is up?"),
        ("balance 5", "balance -5"),
        ("trend +5%", "trend -5%"),
        ("price 1.50", "price 150"),
        ("price 1,500", "price 1.500"),
        ("load .5", "load 5"),
        ("ids 1, 500", "ids 1,500"),
        ("$5", "€5"),
        ("p99 < 2 s", "p99 > 2 s"),
        ("build ✅", "build ❌"),
        ("10 MB", "10 Mb"),
        ("5 MW", "5 mW"),
        ("video aB3x", "video Ab3X"),
        ("2² nodes", "22 nodes"),
        ("rating ***", "rating ****"),
    ],
)
def test_a_word_a_sign_a_number_or_a_unit_is_a_change(old, new):
    assert not sentries.is_same(old, new)


def test_a_sentry_keeps_its_line_as_written_and_tells_only_of_a_real_change(led):
    routines.add(led, sentry=True, checks=["contains never"])
    for line in ("site is up", "Site is up.", "SITE IS UP", "Site is down."):
        routines.fire(led, f"SENTRY: {line}"), led.tick(flush=True)
    told = [alert for alert in led.alerts() if "saw a change" in alert]
    assert told == ["The sentry digest saw a change: Site is down. (before: site is up)"]


def test_the_manuals_goal_is_reached_only_when_no_test_fails():
    manual = (Path(__file__).parents[3] / "docs/automation.md").read_text().replace("\\\n", "")
    words = shlex.split(next(line for line in manual.splitlines() if "routine add green-build" in line))
    check = parse_check(words[words.index("--check") + 1])
    replies = ("I mended it.\nFailed: 0", "10 failed", "Failed: 10", "Failed: 0 of unit, 3 of e2e")
    assert [grade(check, reply).passed for reply in replies] == [True, False, False, False]
