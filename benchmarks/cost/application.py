"""The small web app that the team works on, and each change that it makes there."""

CHECK = "python3 -B -m unittest"

FILES = {
    "README.md": """# Reading list

The books that our team recommends. It needs only Python.

    python3 app.py 8000
    python3 -B -m unittest

| Address | What it gives |
|---|---|
| `/` | The list, as a page |
| `/api/books` | Every book, as JSON |
| `/api/books/ID` | One book |
""",
    "shelf.py": '''"""The books, and the ways to look them up."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Book:
    id: int
    title: str
    author: str
    year: int


BOOKS = (
    Book(1, "Middlemarch", "George Eliot", 1871),
    Book(2, "Persuasion", "Jane Austen", 1817),
    Book(3, "Emma", "Jane Austen", 1815),
    Book(4, "Jane Eyre", "Charlotte Bronte", 1847),
    Book(5, "Bleak House", "Charles Dickens", 1853),
    Book(6, "The Time Machine", "H. G. Wells", 1895),
)


def books():
    """In the order of their titles."""
    return sorted(BOOKS, key=lambda book: book.title.casefold())


def book(number):
    return next(each for each in BOOKS if each.id == number)
''',
    "pages.py": '''"""The HTML that people see."""

from html import escape

LAYOUT = """<!doctype html>
<html lang="en">
<meta name="viewport" content="width=device-width">
<title>Reading list</title>
<style>body {{ font: 16px/1.5 system-ui; max-width: 40em; margin: 2em auto; padding: 0 1em }}</style>
<h1>Reading list</h1>
{body}
</html>
"""


def row(book):
    return f"<li><cite>{escape(book.title)}</cite>, by {escape(book.author)} ({book.year})</li>"


def home(books):
    rows = "".join(map(row, books))
    return LAYOUT.format(body=f"<ul>{rows}</ul>")
''',
    "app.py": '''"""The routes, and the server."""

import json
import re
import sys
from dataclasses import asdict
from wsgiref.simple_server import make_server

import pages
import shelf


def as_json(value, status="200 OK"):
    return status, "application/json", json.dumps(value)


def answer(path, query=""):
    """The status, the content type and the body."""
    if path == "/":
        return "200 OK", "text/html", pages.home(shelf.books())
    if path == "/api/books":
        return as_json([asdict(book) for book in shelf.books()])
    if found := re.fullmatch(r"/api/books/(\\d+)", path):
        return as_json(asdict(shelf.book(int(found[1]))))
    return as_json({"problem": "There is no such address."}, "404 Not Found")


def app(environ, start_response):
    status, kind, body = answer(environ["PATH_INFO"], environ.get("QUERY_STRING", ""))
    start_response(status, [("content-type", f"{kind}; charset=utf-8")])
    return [body.encode()]


if __name__ == "__main__":
    with make_server("127.0.0.1", int(sys.argv[1]), app) as server:
        print(server.server_port, flush=True)
        server.serve_forever()
''',
    "test_app.py": """import json
import unittest

from app import answer


def titles(query=""):
    return [book["title"] for book in json.loads(answer("/api/books", query)[2])]


class Api(unittest.TestCase):
    def test_books_are_in_order(self):
        self.assertEqual(titles()[:2], ["Bleak House", "Emma"])

    def test_one_book(self):
        self.assertEqual(json.loads(answer("/api/books/3")[2])["title"], "Emma")


class Page(unittest.TestCase):
    def test_every_book_is_listed(self):
        self.assertEqual(answer("/")[2].count("<li>"), 6)
""",
}

# Each change is a list of edits: the file, the old text and the new.

_API_TEST, _PAGE_TEST = "    def test_one_book(self):\n", "    def test_every_book_is_listed(self):\n"

SEARCH = [
    ("shelf.py", 'def books():\n    """In', 'def books(words=""):\n    """Those that match, in'),
    (
        "shelf.py",
        "    return sorted(BOOKS,",
        "    wanted = words.strip().casefold()\n"
        '    found = [book for book in BOOKS if wanted in f"{book.title} {book.author}".casefold()]\n'
        "    return sorted(found,",
    ),
    ("app.py", "from wsgiref", "from urllib.parse import parse_qs\nfrom wsgiref"),
    ("app.py", '    if path == "/":', '    words = parse_qs(query).get("q", [""])[0]\n    if path == "/":'),
    ("app.py", "in shelf.books()]", "in shelf.books(words)]"),
    ("README.md", "Every book, as JSON", "Every book, as JSON. `?q=WORDS` searches titles and authors"),
    (
        "test_app.py",
        _API_TEST,
        "    def test_search(self):\n"
        '        self.assertEqual(titles("q=JANE"), ["Emma", "Jane Eyre", "Persuasion"])\n'
        '        self.assertEqual(titles("q=zebra"), [])\n'
        '        self.assertEqual(len(titles("q=+")), 6)\n\n' + _API_TEST,
    ),
]
SEARCH_BOX = [
    ("pages.py", "def home(books):", 'def home(books, words=""):'),
    (
        "pages.py",
        '    return LAYOUT.format(body=f"<ul>{rows}</ul>")',
        """    form = f'<form><label>Search <input name="q" value="{words}"></label> <button>Find</button></form>'\n"""
        '    return LAYOUT.format(body=form + (f"<ul>{rows}</ul>" if rows else "<p>No book matches.</p>"))',
    ),
    ("app.py", "pages.home(shelf.books())", "pages.home(shelf.books(words), words)"),
    ("README.md", "The list, as a page", "The list, as a page with a search box"),
    (
        "test_app.py",
        _PAGE_TEST,
        "    def test_search_box(self):\n"
        '        self.assertEqual(answer("/", "q=austen")[2].count("<li>"), 2)\n'
        '        self.assertIn("No book matches", answer("/", "q=zebra")[2])\n\n' + _PAGE_TEST,
    ),
]
ESCAPING = [
    ("pages.py", 'value="{words}"', 'value="{escape(words)}"'),
    (
        "test_app.py",
        _PAGE_TEST,
        "    def test_words_stay_text(self):\n"
        '        self.assertNotIn("<b>", answer("/", "q=%22><b>")[2])\n\n' + _PAGE_TEST,
    ),
]
MISSING_BOOK_TEST = [
    (
        "test_app.py",
        _API_TEST,
        "    def test_a_missing_book(self):\n"
        '        self.assertEqual(answer("/api/books/99")[0], "404 Not Found")\n\n' + _API_TEST,
    )
]
MISSING_BOOK = [
    ("shelf.py", "next(each for each in BOOKS if each.id == number)", "{each.id: each for each in BOOKS}.get(number)"),
    (
        "app.py",
        "        return as_json(asdict(shelf.book(int(found[1]))))",
        "        if book := shelf.book(int(found[1])):\n"
        "            return as_json(asdict(book))\n"
        '        return as_json({"problem": "There is no such book."}, "404 Not Found")',
    ),
]
