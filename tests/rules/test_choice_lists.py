import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mustered.model.errors import Invalid
from mustered.rules import choice_lists
from mustered.rules.choice_lists import Choice


@settings(max_examples=60)
@given(st.lists(st.text("ab1.-* \n(é", max_size=6), max_size=5), st.sampled_from(["Which?", "Choices:\n- x\n\nWhich?"]))
def test_the_choices_that_are_written_are_those_that_are_read(texts, question):
    choices = choice_lists.offered(["Yes", "No", *texts], "2")
    assert choice_lists.split(f"{question}\n\n{choice_lists.written(choices)}\n") == (question, choices)
    assert [choice_lists.meant(choices, each.text) for each in choices] == choices


def test_a_list_that_a_person_typed_counts_and_any_other_list_does_not():
    typed = "Which?\r\n\r\n**Choices:**\r\n* Postgres (Recommended)\r\n\r\n* SQLite  \r\n"
    assert choice_lists.split(typed) == ("Which?", [Choice("Postgres", True), Choice("SQLite")])
    assert choice_lists.split("I tried:\n1. This\n2. That")[1] == []


@pytest.mark.parametrize(
    ("texts", "recommended"),
    [(["a", "a"], None), (["a", "b"], "c"), ([], "a"), (["a", "b" * 201], None), (list("abcdefghijk"), None)],
)
def test_choices_that_make_no_sense_are_refused(texts, recommended):
    with pytest.raises(Invalid):
        choice_lists.offered(texts, recommended)
