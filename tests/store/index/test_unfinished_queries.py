"""Searching while the query is still being typed."""

import random

from mustered.store.index.excerpts import Excerpts, marked
from tests.support.pages import file_many


def found(ws, query, **options):
    return [item["ref"] for item in ws.do("search", query=query, **options)["items"]]


def test_an_exact_reference_comes_first(ws):
    file_many(ws, 35)
    ws.new("WEB-3 again, as in WEB-3", description="See WEB-3 and #3")
    for query in ("WEB-3", "web-3*", "#3", "3"):
        assert (query, found(ws, query)[0], found(ws, query, unfinished=True)[0]) == (query, "WEB-3", "WEB-3")
    assert "WEB-33" not in found(ws, "WEB-3", unfinished=True)


def test_unfinished_words_are_found_and_the_syntax_keeps_its_meaning(ws):
    titles = ("Logins in Safaris", "Login cookie", "Login in Safari", "Port to C++", "Plain C", "foo_bar", "foo_barn")
    for title in titles:
        ws.new(title)
    for query, expected in {
        "logi": {1, 2, 3},
        "logi cook": {2},
        "title:cook is:open": {2},
        "login cookie": {2},
        "login in": {3},
        '"logi"': set(),
        "logi NOT safari": {1, 2},
        "logi -safari": {1, 2},
        "cookie OR plai": {2, 5},
        "C": {5},
        "foo_bar": {6},
        "foo_b": {6, 7},
    }.items():
        assert (query, set(found(ws, query, unfinished=True))) == (query, {f"WEB-{n}" for n in expected})
    assert found(ws, "logi") == []
    assert found(ws, "login", unfinished=True)[-1] == "WEB-1"


def test_an_excerpt_marks_its_hits_and_nothing_else():
    choose = random.Random(4).choices
    for _ in range(500):
        text = "".join(choose(["*", "**", "\\", " ", " ", ".zebra.", "-a-"], k=8)) + "*zebra"
        parts = marked(Excerpts(['"zebra"']).best_of(text))
        assert parts[1::2] == ["zebra"] * text.count("zebra"), text
        assert "".join(parts).replace("*", "").split() == text.replace("*", "").split(), text
