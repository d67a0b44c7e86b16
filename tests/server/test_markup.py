import pytest

from mustered.integrations.plain import from_markdown
from mustered.server.markup import Context, markdown

NOWHERE = Context("", (), ())


@pytest.mark.parametrize(
    "text",
    [
        pytest.param(("|a" * 250 + "\n" + "|-" * 250 + "\n" + "a\n" * 250 + "\n") * 10, id="short rows"),
        pytest.param(f"[a]: /{'x' * 26_000}\n\n" + "[a] " * 4000, id="one long link, often"),
        pytest.param(f"[a]: /x '{'x' * 26_000}'\n\n" + "![a] " * 4000, id="one long title, often"),
        pytest.param("![" * 500_000, id="open brackets"),
    ],
)
def test_a_text_that_would_be_huge_or_slow_as_markdown_is_shown_as_it_was_written(text):
    assert markdown(f"<b>\n\n{text}", NOWHERE) == "<pre>&lt;b&gt;\n\n" + text.replace("'", "&#39;") + "</pre>"
    assert from_markdown(text) == text


def test_a_long_table_and_a_long_log_are_still_markdown():
    table, log = "|a|b|c|\n|-|-|-|\n" + "|1|**2**|3|\n" * 5000, "```\n" + "[x] | *y* | z\n" * 60_000 + "```\n"
    html = markdown(f"{table}\n{log}", NOWHERE)
    assert (html.count("<td><strong>2</strong></td>"), html.count("<pre><code>")) == (5000, 1)
