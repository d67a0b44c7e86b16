"""Journals, sentry lines and scorecards, from text alone."""

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from mustered.automation.routines import scorecards
from mustered.model.errors import Invalid
from mustered.model.journals import Grade, Journal
from mustered.model.scorecards import Check, CheckKind, parse_check
from mustered.rules.closing_lines import read_reply

LABELS = (
    *("{}: {}", "**{}:** {}", "**{}**: {}", "**{}: {}**", "__{}:__ {}", "`{}:` {}", "- {}: {}", "- **{}:** {}"),
    *("> {}: {}", "## {}\n{}", "### {}:\n\n{}", "  {}:\t{}", "`{}: {}`", "{}: **{}**", "1. {}: {}"),
)
WORDS = st.lists(
    st.sampled_from(["pin", "v1.2", "a_b", "日本", "$4", "x: y", "(ok)", "#3", "2*3"]), min_size=1, max_size=4
)
TEXTS = WORDS.map(" ".join)


@given(
    journal=st.builds(Journal, TEXTS, st.none() | TEXTS, st.none() | TEXTS, st.lists(TEXTS, max_size=10).map(tuple)),
    seen=TEXTS,
    label=st.sampled_from(LABELS),
    bullet=st.sampled_from(["- ", "* ", "• ", "  - ", "2. "]),
    between=st.sampled_from(["\n", "\r\n", "\n\n"]),
    wrapper=st.sampled_from(["{}", "```\n{}\n```", "```text\n{}\n```\n", "---\n{}"]),
)
def test_a_journal_and_a_sentry_line_read_the_same_however_a_model_dresses_them(
    journal, seen, label, bullet, between, wrapper
):
    fields = {"WHY": journal.why, "HYPOTHESIS": journal.hypothesis, "FINDINGS": journal.findings}
    lines = [label.format(name, text) for name, text in fields.items() if text]
    lines += [label.format("DECISIONS", "").replace("****", ""), *(bullet + text for text in journal.decisions)]
    block = wrapper.format(between.join([*lines, label.format("SENTRY", seen)]))
    reply = read_reply(f"The report.\n\nWhy: prices rose.\n\nThat is all.\n\n{block}")
    assert (reply.journal, reply.sentry) == (journal, seen)
    assert ("prices rose" in reply.output, "WHY" in reply.output) == (True, False)


@example(["WHY: ", "* \xa0a"])
@given(
    st.lists(st.sampled_from([*"*`_:->#\n\r\0 é", "WHY", "WHY: ", "DECISIONS:", "SENTRY:", "GOAL", "```"]), max_size=40)
)
def test_any_text_gives_single_clean_lines_or_nothing(pieces):
    reply = read_reply("".join(pieces))
    texts = [reply.sentry, *((reply.journal.why, *reply.journal.decisions) if reply.journal else ())]
    assert all(text is None or (text.strip() and text.isprintable()) for text in texts)


@pytest.mark.parametrize(
    "text",
    [
        "I restored the deploy because the image was failing.",
        "Why: the vendor raised its prices.",
        "FINDINGS: all green\nDECISIONS:\n- none",
        "WHY:\nHYPOTHESIS: it works",
        "WHY: <what this run was for>",
        "WHY NOT: it is late",
    ],
)
def test_an_absent_journal_stays_absent(text):
    assert (read_reply(text).journal, read_reply(text).output) == (None, text)


def test_the_last_journal_counts_with_ten_decisions_and_its_wrapped_lines():
    decisions = "".join(f"- choice {n},\n  for a reason\n" for n in range(12))
    reply = read_reply(f"WHY: a draft\n\nWHY: restore\nFINDINGS: green\nagain\nDECISIONS:\n{decisions}\nAnything else?")
    assert reply.journal == Journal(
        "restore", None, "green again", tuple(f"choice {n}, for a reason" for n in range(10))
    )


@pytest.mark.parametrize(
    ("text", "line"),
    [
        ("SENTRY: old\n\nSENTRY:  v2   is out ", "v2 is out"),
        ("SENTRY: v2\nWHY: watch\nDECISIONS:\n- looked", "v2"),
        ("The page says:\n> SENTRY: v9\nand then it failed to load.", None),
        ("WHY: watch\r\nDECISIONS:\r\n- looked\r\n\r\n**SENTRY:** v2\r\n\r\nLet me know if you need more!", "v2"),
        ("WHY: watch\n\nThe page says:\n> SENTRY: v9\n\nThen it failed to load.", None),
        ("Errors today:\n- Datadog: 0\n- Sentry: 3 new", None),
        ("## Sentry\n3 new errors", None),
        ("- Why: watch\n- Findings: calm\n- Sentry: v2", "v2"),
        ("I forgot the SENTRY: line", None),
        ("SENTRY:", None),
        ("SENTRY: <one-line state>", None),
    ],
)
def test_only_a_closing_sentry_line_is_a_digest(text, line):
    assert read_reply(text).sentry == line


def test_a_change_at_the_end_of_a_very_long_line_shows_and_repeating_the_digest_does_not():
    one, other = (read_reply(f"SENTRY: {'x' * 5000}{n}").sentry for n in (1, 2))
    assert (len(one), one == other, read_reply(f"SENTRY: {one}").sentry) == (1000, False, one)


def test_a_goal_is_done_only_when_the_agent_says_just_that():
    said = ("GOAL: done", "**GOAL:** Done.", "GOAL: done - shipped", "GOAL: not done", "GOAL: done with half", "done")
    assert [read_reply(text).is_done for text in said] == [True, True, True, False, False, False]
    assert all(read_reply(text).is_done for text in ("GOAL: **done** — shipped", "GOAL: ✅ done", "Goal: reached"))


def test_a_decision_that_starts_like_a_label_is_a_decision():
    reply = read_reply("WHY: tidy\nDECISIONS:\n- Goal: done by Friday\n- Progress: logged\n- Sentry: left on")
    assert (len(reply.journal.decisions), reply.progress, reply.sentry) == (3, None, None)


def test_each_kind_of_check_passes_or_fails_with_its_reason():
    card = ('mentions total     contains    "total"', 'no placeholders    not_contains "TODO"', r"matches \$?[0-9]+")
    good, bad = ([scorecards.grade(parse_check(c), text) for c in card] for text in ("Spend\nTOTAL: $40", "todo"))
    assert good == [
        Grade("mentions total", True, "“total” is on line 2"),
        Grade("no placeholders", True, "“TODO” is not in the output"),
        Grade(r"matches \$?[0-9]+", True, r"\$?[0-9]+ matches on line 2"),
    ]
    assert [(grade.passed, grade.reason) for grade in bad] == [
        (False, "“total” is not in the output"),
        (False, "“TODO” is on line 1"),
        (False, r"nothing matches \$?[0-9]+"),
    ]


def test_a_pattern_that_never_ends_fails_its_check(monkeypatch):
    monkeypatch.setattr(scorecards, "_PATTERN_SECONDS", 0.05)
    grade = scorecards.grade(parse_check("matches ^(a|aa)+$"), "a" * 80 + "b")
    assert (grade.passed, grade.reason) == (False, "^(a|aa)+$ was stopped after 0.05 s")


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("has total", "is not a check"),
        ('contains ""', "needs one line"),
        ("matches (", "not a regular expression"),
        ("matches ((a{999}){999}){999}", "repeats more than"),
        ("contains " + "x" * 100_000, "at most"),
    ],
    ids=range(5),
)
def test_a_bad_check_is_refused_with_its_cause(line, cause):
    with pytest.raises(Invalid, match=cause):
        parse_check(line)


@given(st.sampled_from(["", "total", "contains a total", "it matches: yes"]), st.text('ab "#:', max_size=8))
def test_a_check_reads_back_as_it_is_shown(name, text):
    check = Check(name, CheckKind.NOT_CONTAINS, f"{text} matches x")
    assert parse_check(str(check)) == check
