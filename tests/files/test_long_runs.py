"""A pattern that started anew at each character of such a run would take minutes, and hold up a whole server."""

import pytest

from mustered.files import yaml_values
from mustered.files.errors import Unreadable
from mustered.files.items import titled
from mustered.files.skills import read_skill
from tests.support.documents import parse, patched

SPACES = " " * 400_000


def test_carriage_returns_in_a_text_and_spaces_in_a_key():
    returns, spaces = "\r" * 1_000_000, " " * 40_000
    text = f"---\ntitle: A\nmy{spaces}key \t: b\n---\nx{returns}y\r\r\nz"
    doc = parse(text)
    assert (doc.body, doc.text(f"my{'_' * 40_000}key")) == (f"x{returns}y\nz", "b")


def test_comments_in_a_list():
    comments = "#\n" * 30_000
    text = f"labels:\n  - a\n{comments}\n# About b\n  - b\n"
    assert patched(text, labels=["b"]) == "labels:\n# About b\n  - b\n"
    assert patched(text, labels=["a"]) == f"labels:\n  - a\n{comments}"


@pytest.mark.parametrize(
    ("text", "title"),
    [
        pytest.param(f"# a{SPACES}b{SPACES}", "a b", id="within"),
        pytest.param(f"#{SPACES}a ## \n", "a", id="before"),
        pytest.param("<!---->" * 100_000 + "\n\ntext\n", None, id="comments"),
    ],
)
def test_spaces_in_a_heading_and_comments_above_it(text, title):
    assert titled(parse(text)).text("title") == title


def test_spaces_in_a_comment_after_a_schedule():
    with pytest.raises(Unreadable, match="broken YAML"):
        yaml_values.parse(f" * * #{SPACES}\n  x\n", 1)


def test_spaces_in_the_description_of_a_broken_skill():
    assert read_skill(f"---\ndescription: 'a{SPACES}b' \n")[0] == "a b"
