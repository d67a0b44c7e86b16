"""Which sections of guidelines a run is told."""

import random

import pytest

from mustered.rules.guideline_sections import WORDS, Fact, Occasion, for_occasion, unknown_words
from mustered.rules.run_roles import Moment
from mustered.tracker.boards import starter_files

BUILDING = Occasion(Moment.BUILD, {Fact.REPOSITORY})


@pytest.mark.parametrize(
    ("condition", "is_told"),
    [
        ("(when: build)", True),
        ("(When:  Review, BUILD ) ##", True),
        ("(when: review)", False),
        ("(when: wrap up)", False),
        ("(when: not review)", True),
        ("(when: build, repository, no staging)", True),
        ("(when: build, releases)", False),
        ("(when: no repository)", False),
        ("(when: reveiw)", True),
        ("(review)", True),
    ],
)
def test_one_moment_and_every_fact_must_hold_and_a_typo_hides_nothing(condition, is_told):
    text = for_occasion(f"Start\r\n## Part {condition}\r\nOwn\r\n### Inner\r\nMore\r\n## Next\r\nEnd", BUILDING)
    assert [word in text for word in ("Start", "Own", "More", "End")] == [True, is_told, is_told, True]


def test_a_line_in_a_code_block_is_no_heading():
    text = "## A (when: review)\n````\n```\n# run it\n````\nOnly theirs\n## Ours\n~~~\n# x (when: test)\nKept\n~~~"
    assert for_occasion(text, BUILDING) == text[text.index("## Ours") :]


def test_a_section_is_told_exactly_when_its_opposite_is_not():
    chance = random.Random(1)
    for _ in range(200):
        occasion = Occasion(chance.choice([*Moment, None]), set(chance.sample(list(Fact), chance.randrange(4))))
        word = chance.choice(WORDS)
        assert for_occasion(f"# A (when: {word})\n# A (when: not {word})", occasion) == "# A"


def test_the_starter_texts_use_known_words_and_what_is_added_at_their_end_reaches_every_run():
    files = {"pipeline.md": starter_files.template(), **starter_files.shared_files("WEB")}
    for text in (data.decode() for data in files.values()):
        assert unknown_words(text) == []
        assert all(for_occasion(f"{text}\nOurs", Occasion(moment)).endswith("Ours") for moment in Moment)
