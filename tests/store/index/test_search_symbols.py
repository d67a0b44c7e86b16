"""What is typed with symbols is found with those symbols."""

import pytest

from mustered.tracker.boards import new_workspace
from tests.support.clone import Clone

TEXTS = """
    Port it to C++17 | Plain C here | In c# and F# | An ASP.NET page | The net is down | Call foo_bar() | foo bar
    See a.b.c. | a b c | Out in v1.2.3 | 1.2.30 and 11.2.3 | Count 1 2 3 | Use python3.11 | Edit mustered/src/app.py
    src app py | Ask @bo now | bo knows | Like #123, | 123 and #1234 | Pass --force | Use force -v | a -> b | It is 5€
    Ship it🚀now | Good 👍 | Good 👍🏽 | By 👩🏽‍💻 | 👩 💻 | From 🇩🇪🇸🇪 | I ❤️ it | Fix🦀 | Acme™ | All *.md [x]
    文件.txt里 | The sign in page | x ≠ y | x = y
"""
TEXTS = [text.strip() for line in TEXTS.strip().splitlines() for text in line.split("|")]
FOUND = {
    "C++": ["Port it to **C++**17"],
    "c#": ["In **c#** and F#"],
    "C": ["Plain **C** here", "See a.b.**c**.", "a b **c**"],
    "C++ OR F#": ["Port it to **C++**17", "In c# and **F#**"],
    '"to C++"': ["Port it **to** **C++**17"],
    "port -C++": [],
    "title:C++": [],
    "description:C++": ["Port it to **C++**17"],
    ".NET": ["An ASP**.NET** page"],
    "net": ["An ASP.**NET** page", "The **net** is down"],
    "foo_bar": ["Call **foo_bar**()"],
    "foo_bar()": ["Call **foo_bar**()"],
    "foo_b*": ["Call **foo_bar**()"],
    "a.b.c": ["See **a.b.c**."],
    "1.2.3": ["Out in v**1.2.3**"],
    "v1.2.30": ["**1.2.30** and 11.2.3"],
    '"in 1.2.3"': ["Out **in** v**1.2.3**"],
    "3.11": ["Use python**3.11**"],
    "src/app.py": ["Edit mustered/**src/app.py**"],
    "@bo": ["Ask **@bo** now"],
    "#123": ["Like **#123**,"],
    "#2": [""],
    "--force": ["Pass **--force**"],
    '"-v"': ["Use force **-v**"],
    "->": ["a **->** b"],
    "€": ["It is 5**€**"],
    "≠": ["x **≠** y"],
    "*.md": [r"All **\*.md** [x]"],
    "文件.txt": ["**文件.txt**里"],
    "🚀": ["Ship it**🚀**now"],
    "👍": ["Good **👍**", "Good **👍🏽**"],
    "👍🏽": ["Good **👍🏽**"],
    "👩‍💻": ["By **👩🏽‍💻**"],
    "💻": ["👩 **💻**"],
    "🇸🇪": ["From 🇩🇪**🇸🇪**"],
    "🇪🇸": [],
    "❤": ["I **❤️** it"],
    "fix": ["**Fix**🦀"],
    "acme": ["**Acme**™"],
    "sign-in page?": ["The **sign** **in** **page**"],
    "'knows', - bo.": ["**bo** **knows**"],
}


@pytest.fixture(scope="module")
def board(module_home):
    ws = Clone(new_workspace.found(module_home / "ws", name="Acme", board="WEB").path)
    for text in TEXTS:
        ws.new("Item", description=text)
    return ws


def test_each_query_finds_and_marks_what_it_says(board):
    def found(query):
        return sorted(hit["excerpt"] for hit in board.do("search", query=query)["items"])

    assert {query: found(query) for query in FOUND} == {query: sorted(texts) for query, texts in FOUND.items()}


def test_so_do_journals(ws):
    for n, why in enumerate(("Moved to C++ in v1.2.3 🚀 a -> b", "Kept C, step 1 2 3")):
        ws.write(f"runs/2027/01/01/aaaaa{n + 2}.md", f"---\nagent: dev\nerrand: routine scan\nwhy: {why}\n---\n")
    ws.commit()
    assert ws.do("list_journals")["total"] == 2
    for query in ("C++", "1.2.3", "🚀", "->"):
        listed, searched = ws.do("list_journals", query=query)["items"], ws.do("search", query=query)["journals"]
        assert [record["run"] for record in listed + searched] == ["aaaaa2"] * 2, query
