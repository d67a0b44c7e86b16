"""A file's lines, side by side, with their colours and changed words."""

from random import Random

import pytest

from mustered.code.diffs import rows, snippets, syntax, texts, words
from mustered.code.diffs.rows import Comparison, Gap, Row
from mustered.store.state.secret_mask import Mask
from tests.support import odd_change


def compared(old, new, path="", mask=str):
    return Comparison(
        path, *(texts.read(side if isinstance(side, bytes) else side.encode(), mask) for side in (old, new))
    )


def first_drawn(comparison):
    everything = range(len(comparison.pairs))
    return comparison.rows(comparison.changes(everything), everything)


def side_of(drawn, side):
    return [(row[side].number, row[side].text) for row in drawn if row[side]]


def test_opening_every_gap_in_any_way_gives_both_files_whole(monkeypatch):
    monkeypatch.setattr(rows, "_MOST_ROWS", 9)
    for random in map(Random, range(150)):
        old = [" ".join(random.choices("abcde", k=random.randrange(3))) for _ in range(random.randrange(60))]
        new = list(old)
        for _ in range(random.randrange(5)):
            at = random.randrange(len(new) + 1)
            new[at : at + random.randrange(8)] = random.choices([*old, "x y"], k=random.randrange(8))
        ending = random.choice(["\n", "\r\n"])
        comparison = compared(*("".join(line + ending for line in side) for side in (old, new)))
        drawn = first_drawn(comparison)
        while gaps := [n for n, row in enumerate(drawn) if isinstance(row, Gap)]:
            gap = drawn[n := random.choice(gaps)]
            within, side = range(gap.start, gap.stop), random.randrange(2)
            ways = [within[:4], within[-4:], within, comparison.changes(within)]
            if numbers := (gap.old, gap.new)[side]:
                ways.append(near := comparison.around(side, number := random.choice(numbers), within))
                assert number - 1 in [comparison.pairs[at][side] for at in near if at in within]
            drawn[n : n + 1] = comparison.rows(random.choice(ways), within)
        for layout in (drawn, list(rows.unified(drawn))):
            assert [side_of(layout, 0), side_of(layout, 1)] == [list(enumerate(old, 1)), list(enumerate(new, 1))]


def test_colours_are_right_inside_a_string_that_begins_above_and_a_line_meets_its_old_self():
    drawn = first_drawn(compared(odd_change.BEFORE["src/app.py"], odd_change.AFTER["src/app.py"], "src/app.py"))
    changed = [row for row in drawn if isinstance(row, Row) and row.is_changed]
    assert [(row.old and row.old.number, row.new.number) for row in changed] == [
        (12, 12),
        (None, 101),
        (None, 102),
        (101, 103),
    ]
    assert [set(line.colours) for line in changed[0][:2]] == [{"s"}, {"s"}]
    assert changed[-1].new.colours == "    kkkkkk sssssssssss         cccccccccc"
    assert [(gap.new, gap.has_changes) for gap in drawn if isinstance(gap, Gap)] == [
        (range(1, 9), False),
        (range(16, 98), False),
        (range(107, 154), False),
    ]


def test_a_gap_names_what_the_code_below_it_is_in():
    old = "class A:\n    def one(self):\n        pass\n    def two(self):\n" + "        pass\n" * 9 + "B = 1\n" * 20
    drawn = first_drawn(compared(old, old.replace("pass\nB", "return\nB") + "C = 2\n"))
    assert [gap.heading for gap in drawn if isinstance(gap, Gap)] == ["def two(self):", ""]


@pytest.mark.parametrize(
    ("old", "new", "marked"),
    [
        ("total = price * 2", "total = cost * 2", [["price"], ["cost"]]),
        ("call(one, two)", "call(one, two, three)", [[], [", three"]]),
        ("we keep the old way here", "we keep the new road here", [["old way"], ["new road"]]),
        ("  x = 1", "    x = 1", [["  "], ["    "]]),
        ("import os", "return the result of it", [[], []]),
    ],
)
def test_changed_words(old, new, marked):
    found = zip((old, new), words.changed(old, new), strict=True)
    assert [[line[start:end] for start, end in spans] for line, spans in found] == marked


def test_a_file_that_would_keep_pygments_busy_stays_plain_and_the_next_has_colours():
    crafted, script = ["a" + " " * 400_000 + "!"], ["#!/usr/bin/env python3", "\ufeffpass\r", "pass"]
    assert syntax.colours([syntax.Source("a.c", crafted, 1)]) == [[""]]
    assert syntax.colours([syntax.Source("bin/tool", script, 3)])[0][1:] == [" kkkk ", "kkkk"]


def test_one_answer_holds_a_bounded_amount_of_text():
    *shown, rest = first_drawn(compared(("+-" * 20_000 + "\n") * 9, ("-+" * 20_000 + "\n") * 9))
    assert (len(shown), rest.has_changes, rest.new) == (4, True, range(5, 10))


def test_a_secret_is_masked_in_any_encoding_and_moves_no_line():
    secret = "first-line-0123\nzweite-Zeile-ü-4567"
    text, mask = f"a\n{secret}\nb\n", Mask(None, [secret])
    for data in (text.encode(), text.encode("utf-16"), text.encode().replace(b"4567", b"4567\xe9")):
        lines = texts.read(data, mask).lines
        assert [line.removesuffix("é") for line in lines] == ["a", "[secret]", "[secret]", "b"]


def told(row):
    return (
        row
        if isinstance(row, str)
        else (row.old and row.old.number, row.new and row.new.number, (row.new or row.old).text)
    )


@pytest.mark.parametrize(
    ("patch", "expected"),
    [
        (
            "diff --git a/q.sql b/q.sql\nindex 1..2 100644\n--- a/q.sql\n+++ b/q.sql\n"
            "@@ -4,2 +4,2 @@ top\n\n--- a\n+++ b\n"
            "@@ -9 +9 @@\n-x\n\\ No newline at end of file\n+y\n--- /dev/null\n+++ b/new\n@@ -0,0 +1 @@\n+z\n",
            [
                *("q.sql", "@@ -4,2 +4,2 @@ top", (4, 4, ""), (5, None, "-- a"), (None, 5, "++ b")),
                *("@@ -9 +9 @@", (9, None, "x"), (None, 9, "y"), "new", "@@ -0,0 +1 @@", (None, 1, "z")),
            ],
        ),
        ("@@\n--- a\n+++ b\n@@\n c\n…", [(None, None, "-- a"), (None, None, "++ b"), "", (None, None, "c"), "…"]),
        ("", []),
    ],
)
def test_a_patch_that_is_only_text(patch, expected):
    assert list(map(told, snippets.of_patch(patch))) == expected
