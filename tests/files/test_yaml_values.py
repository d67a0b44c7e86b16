"""The short cuts past PyYAML give what PyYAML gives."""

import pytest
import yaml
from hypothesis import example, given, settings
from hypothesis import strategies as st

from mustered.files import layouts, yaml_values
from mustered.files.document import Document
from mustered.files.errors import Unreadable
from mustered.files.items import BLANK

TEXTS = st.lists(st.sampled_from([*"aZ019 _.:#@/()+-',é", "no", "null", "2026-01-02", "12:30"]), min_size=1).map(
    "".join
)


@settings(max_examples=400)
@given(TEXTS)
@example("null")
def test_a_value_is_read_back_by_any_yaml_reader(text):
    for value in (text, [text]):
        written = f" {yaml_values.render(value)}\n"
        assert yaml.safe_load(f"k:{written}") == {"k": value}
        assert yaml_values.parse(written, 1) == yaml_values._compose(written, 1)
    block = f"\n  - {yaml_values.render(text)}\n  - null\n  - b\n\n"
    assert yaml_values.parse(block, 1) == yaml_values._compose(block, 1)


@settings(max_examples=30)
@given(TEXTS, TEXTS)
def test_a_file_written_in_one_pass_is_the_one_that_edits_would_make(title, body):
    fields = {**BLANK, "title": title, "hold": "imported", "due": None, "source": body, "extra": [title]}
    assert (
        Document.fresh(layouts.ITEM, fields, body)
        == Document.new(layouts.ITEM, BLANK).updated(fields).with_body(body).to_bytes()
    )


def test_lines_that_end_in_a_carriage_return_alone_are_named_as_the_cause():
    with pytest.raises(Unreadable, match="carriage return"):
        Document.parse(b"---\rtitle: A\r---\r", layouts.ITEM)
