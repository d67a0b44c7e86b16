import pytest

from mustered.machines.browser.page_text import from_html

URL = "https://shop.test/help/"


@pytest.mark.parametrize(
    ("html", "text"),
    [
        ("", ""),
        ("<title>Help</title><h1>A &amp; <b>B</b>c</h1><pre>one\ntwo</pre>", "Help\nA & Bc\none\ntwo"),
        ("<script>a</script><style>b</style><p><template>c</template><svg><text>d</text></svg>Seen", "Seen"),
        ('<a href="../buy">Buy</a> <a href="#top">Top</a>', "Buy <https://shop.test/buy> Top"),
        ('<a href="javascript:go()">Go</a> <a href="http://[">Broken</a> <a href>Here</a>', "Go Broken Here"),
        ("<table><tr><td><table><tr><th>a<td>b<tr><td>c<td>d</table></table>", "|\n| a | b\n| c | d"),
        ("<news-card>One</news-card><news-card>Two</news-card>", "One\nTwo"),
        ("<html><body><p>In</p></body></html>After", "In\nAfter"),
        ("<title>The <i> tag</title><textarea>if a<b and c</textarea>", "The <i> tag\nif a<b and c"),
        ('<head><title/><script src="/a.js"/></head><p>XHTML</p>', "XHTML"),
    ],
)
def test_a_page_becomes_lines_of_text_with_its_links(html, text):
    assert from_html(html, URL) == text


@pytest.mark.parametrize("unclosed", ["<div>", "<font>", "<ul><li>", "<table><tr><td>", "<a href=/x><div>"])
def test_no_depth_of_nesting_hides_the_text(unclosed):
    assert "The end" in from_html(unclosed * 3000 + "The end", URL)


def test_a_link_that_is_left_open_does_not_multiply_the_text_without_end():
    assert len(from_html(f"<p><a href={'x' * 100_000}>" + "<p>Word" * 1000, URL)) < 4_000_000
