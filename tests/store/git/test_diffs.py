import re

from hypothesis import given
from hypothesis import strategies as st

from mustered.store.git import diffs

texts = st.lists(st.sampled_from(["a", "b", "", "é\r", "+c", "\0", "x\ry"]), max_size=12).map("\n".join)


@given(texts, texts)
def test_a_diff_with_all_its_context_holds_both_texts(old, new):
    lines = diffs.unified(old, new, context=99)
    sides = ["\n".join(line[1:] for line in lines if line[0] in signs) for signs in (" -", " +")]
    assert sides == ([old, new] if old != new else ["", ""])


@given(texts, texts)
def test_keeping_one_side_of_each_conflict_gives_that_sides_text(ours, theirs):
    sides = [f"{text}\n".encode() for text in (ours, theirs)]
    conflict = re.compile(rb"<{7} ours\n(.*?)={7}\n(.*?)>{7} theirs\n", re.DOTALL)
    assert [conflict.sub(side, diffs.marked(*sides, b"\n")) for side in (rb"\1", rb"\2")] == sides


def test_a_long_text_with_many_changes_shows_just_those():
    old, new = ("\n".join(f"{n}\n{word}" for n in range(40_000)) for word in ("old", "new"))
    assert diffs.unified(old, new, context=0) == ["@@", "-old", "+new"] * 40_000


def test_each_marker_has_its_own_line_where_a_text_has_no_last_line_end():
    expected = b"a\r\n<<<<<<< ours\r\nb\r\n=======\r\nc\r\n>>>>>>> theirs\r\n"
    assert diffs.marked(b"a\r\nb", b"a\r\nc", b"\r\n") == expected
