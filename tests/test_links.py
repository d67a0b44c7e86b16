import re
from itertools import pairwise
from pathlib import Path
from urllib.parse import unquote, urlsplit

from markdown_it import MarkdownIt

ROOT = Path(__file__).resolve().parent.parent


def read(page):
    """A page's anchors, as GitHub makes them, and the addresses of its links and images."""
    anchors, addresses = set(), []
    tokens = MarkdownIt("commonmark").enable("table").parse(page.read_text(encoding="utf-8"))
    for before, token in pairwise(tokens):
        parts = token.children or ()
        if before.type == "heading_open":
            words = "".join(part.content for part in parts).lower()
            anchors.add(re.sub(r"[^\w -]", "", words).replace(" ", "-"))
        addresses += [part.attrs[key] for part in parts for key in ("href", "src") if key in part.attrs]
    return anchors, addresses


def test_every_link_in_the_manual_resolves_and_every_page_is_linked():
    pages = {page: read(page) for page in (ROOT / "README.md", *(ROOT / "docs").rglob("*.md"))}
    broken, linked = [], set()
    for page, (_, addresses) in pages.items():
        for address in addresses:
            link = urlsplit(address)
            if link.scheme:
                continue
            target = (page.parent / unquote(link.path)).resolve() if link.path else page
            if not target.exists() or (link.fragment and link.fragment not in pages[target][0]):
                broken.append(f"{page.relative_to(ROOT)}: {address}")
            if page.name == "README.md":
                linked.add(target)
    assert broken == []
    assert set(pages) - linked == {ROOT / "README.md"}
