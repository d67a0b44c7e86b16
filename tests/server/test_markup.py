import pytest

from mustered.files import markdown as parsing
from mustered.messaging.plain_text import from_markdown
from mustered.server.markup import Context, markdown

NOWHERE = Context("", (), ())


@pytest.fixture(autouse=True)
def patient(monkeypatch):
    monkeypatch.setattr(parsing, "_CPU_SECONDS", 600)


@pytest.mark.parametrize(
    "text",
    [
        pytest.param(("|a" * 250 + "\n" + "|-" * 250 + "\n" + "a\n" * 250 + "\n") * 10, id="short rows"),
        pytest.param(f"[a]: /{'x' * 26_000}\n\n" + "[a] " * 4000, id="one long link, often"),
        pytest.param(f"[a]: /x '{'x' * 26_000}'\n\n" + "![a] " * 4000, id="one long title, often"),
    ],
)
def test_a_text_that_would_be_huge_as_markdown_is_shown_as_it_was_written(text):
    assert markdown(f"<b>\n\n{text}", NOWHERE) == "<pre>&lt;b&gt;\n\n" + text.replace("'", "&#39;") + "</pre>"
    assert from_markdown(text) == text


@pytest.mark.parametrize("text", ["![" * 100_000, "> # a\nb\n" * 4000], ids=["open brackets", "broken quotes"])
def test_so_is_one_that_takes_too_long(text, monkeypatch):
    monkeypatch.setattr(parsing, "_CPU_SECONDS", 0.05)
    assert markdown(text, NOWHERE) == f"<pre>{text.replace('>', '&gt;')}</pre>"


def test_a_link_shows_all_that_was_typed():
    address = "http://" + "a." * 300 + "example/a%20b"
    assert f">{address}</a>" in markdown(f"See <{address}>", NOWHERE)


def test_a_long_table_and_a_long_log_are_still_markdown():
    table, log = "|a|b|c|\n|-|-|-|\n" + "|1|**2**|3|\n" * 5000, "```\n" + "[x] | *y* | z\n" * 60_000 + "```\n"
    html = markdown(f"{table}\n{log}", NOWHERE)
    assert (html.count("<td><strong>2</strong></td>"), html.count("<pre><code>")) == (5000, 1)
