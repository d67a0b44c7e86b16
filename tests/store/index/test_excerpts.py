import pytest
from hypothesis import given
from hypothesis import strategies as st

from mustered.model.names import one_line
from mustered.store.index.excerpts import Excerpts

FILLER = "some other words " * 20


@pytest.mark.parametrize(
    ("phrases", "text", "expected"),
    [
        (['"login"'], "Logins and relogin, but no match", ""),
        (['"log"*'], "The LOGIN\n\tand a blog", "The **LOGIN** and a blog"),
        (['title: "creme brulee"'], "Cre\u0300me, (brûlée)", "Cre\u0300me, (**brûlée**)"),
        (['"strasse"', '"lodz"'], "Straße in Łódź", "**Straße** in **Łódź**"),
        (['" 登  录 "'], "用户无法登录系统", "用户无法**登录**系统"),
        (
            ['"cat"', '"dog"'],
            f"cat {FILLER}cat and dog {FILLER}",
            f"other words {FILLER[:34]}**cat** and **dog** {FILLER[:44]}",
        ),
    ],
)
def test_an_excerpt_marks_whole_matches_and_prefers_the_passage_with_most(phrases, text, expected):
    assert Excerpts(phrases).best_of(text) == expected


@given(st.text(st.characters(exclude_characters="*"), max_size=200), st.text(max_size=5).map(lambda text: text * 30))
def test_an_excerpt_is_a_short_passage_of_the_text_with_the_match_in_it(before, after):
    text = f"{before} Needle {after.replace('*', '')}"
    excerpt = Excerpts(['"needle"']).best_of(text)
    assert "**Needle**" in excerpt
    assert excerpt.replace("**", "") in one_line(" ".join(text.split()))
    assert len(excerpt) < 250
