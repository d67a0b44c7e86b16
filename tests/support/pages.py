"""Reading pages over plain HTTP, as a signed-in person."""

import re
from contextlib import contextmanager
from html import unescape

from mustered.files import paths
from mustered.model.names import ItemName


@contextmanager
def signed_in(served, by=None):
    with served.http() as browser:
        browser.get(served.ws.do("create_signin_link", by=by)["url"])
        yield browser


def words(html):
    """What the page says beside the sidebar."""
    content = html.partition('<div id="content">')[2].partition('<div id="choices"')[0]
    return " ".join(unescape(re.sub(r"<[^>]+>", " ", content)).split())


def cards(html, column):
    lane = html.partition(f'id="column-{column}"')[2].partition("</section>")[0]
    return re.findall(r'id="card-([A-Z]+-\d+)', lane)


def links(html):
    return [unescape(href) for href in re.findall(r'<a [^>]*href="([^"]*)"', html)]


def file_many(ws, count, **fields):
    """As one commit of finished files, which is far quicker than filing them."""
    ref = ws.new("Idea", **fields)
    text, first = ws.file(ref).read_text(), int(ref.partition("-")[2])
    for n in range(first + 1, first + count):
        ws.write(paths.item(ItemName("WEB", n, "idea", f"i{n:05}")), text)
    ws.commit()
