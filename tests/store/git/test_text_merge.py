"""Two edits of a text: whichever side wins a clash, no other change is lost."""

import random

import pytest

from mustered.store.git import text_merge


def merged(base, theirs, mine):
    parts = text_merge.parts(*(text.replace("|", "\n") for text in (base, theirs, mine)))
    return tuple(text_merge.joined(parts, mine=side).replace("\n", "|") for side in (False, True))


@pytest.mark.parametrize(
    ("base", "theirs", "mine", "theirs_wins", "mine_wins"),
    [
        ("a|b", "A|b", "a|B", "A|B", "A|B"),
        ("a 1|b 1", "a 2|b 2", "a 3|b 1", "a 2|b 2", "a 3|b 2"),
        ("a", "a|t", "a|m", "a|t", "a|m"),
        ("a", "A|new", "a|new", "A|new", "a|new"),
        ("a|b|c", "a|c", "a|B|c", "a|c", "a|B|c"),
        ("", "t", "m", "t", "m"),
        ("a|b", "A|b|c", "A|b|c", "A|b|c", "A|b|c"),
    ],
)
def test_only_the_same_lines_clash(base, theirs, mine, theirs_wins, mine_wins):
    assert merged(base, theirs, mine) == (theirs_wins, mine_wins)


def test_every_new_line_is_kept_once_or_is_part_of_a_clash():
    dice = random.Random(7)

    def edit(lines, who):
        return [
            each
            for n, line in enumerate(lines)
            for each in dice.choice([[line]] * 6 + [[], [f"{line} {who}{n}"], [f"{who}{n}"], [line, f"{who}{n}"]])
        ]

    for _ in range(500):
        base = [dice.choice([f"line{n}"] * 4 + [""]) for n in range(8)] + ["end"]
        theirs, mine = edit(base, "t"), edit(base, "m")
        was, their_text, my_text = map("\n".join, (base, theirs, mine))
        assert text_merge.merge_lines(was, their_text, was) == (their_text, True)
        assert text_merge.merge_lines(was, my_text, my_text) == (my_text, True)
        parts = text_merge.parts(was, their_text, my_text)
        for side, is_mine in ((theirs, False), (mine, True)):
            kept = text_merge.joined(parts, mine=is_mine).split("\n")
            assert all(kept.count(line) == 1 for line in set(side) - set(base) - {""})
            assert not set(kept) & (set(base) - set(side) - {""})
            assert set(kept) >= set(theirs) & set(mine) - {""}


def test_the_words_that_differ_are_marked():
    part = text_merge.Part(["Ship it on Monday at noon."], ["Ship it next Friday at noon!"])
    assert text_merge.marked(part) == (
        ["Ship it ", "on Monday", " at noon", ".", ""],
        ["Ship it ", "next Friday", " at noon", "!", ""],
    )
