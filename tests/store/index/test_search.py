from random import Random

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from mustered.model.errors import Invalid, MusteredError


@pytest.fixture
def board(ws):
    ws.new("Login fails on Safari", description="The session cookie is dropped.", labels=["auth"], priority="high")
    ws.new("Café menu", description="Crème brûlée, after login.", assignee="ana")
    ws.new("ログイン画面の不具合", description="用户无法登录系统", status="done")
    ws.new("Export", description="See https://example.com/a?b=1 and C++ foo_bar", labels=["needs design"])
    ws.say("WEB-4", "The cookie session broke in Łódź. Καλημέρα")
    return ws


def found(ws, query):
    return [int(item["ref"][4:]) for item in ws.do("search", query=query)["items"]]


def test_queries_find_what_they_say(board):
    expected = {
        "login": [1, 2],
        "title:login": [1],
        "description:login": [2],
        "comment:cookie": [4],
        '"session cookie"': [1],
        "export cookie": [4],
        "saf*": [1],
        "cafe CREME brul*": [2],
        "lodz": [4],
        "ΚΑΛΗΜΕΡΑ": [4],
        "Title:login": [1],
        "登录": [3],
        "ログイン": [3],
        "録登": [],
        "safari OR menu": [1, 2],
        "login NOT safari": [2],
        "login -safari": [2],
        "(safari OR export) cookie": [1, 4],
        "label:AUTH": [1],
        'label:"needs design"': [4],
        "assignee:me": [2],
        "status:done": [3],
        "is:open priority:high type:issue board:web author:ana": [1],
        "web-2": [2],
        "https://example.com/a?b=1": [4],
        "C++": [4],
        "foo_bar": [4],
        "nothing": [],
        "???": [],
        "ﱞ*": [],
    }
    assert {query: sorted(found(board, query)) for query in expected} == expected


def test_a_title_match_comes_first_and_excerpts_mark_the_match(board):
    hits = board.do("search", query="login")["items"]
    assert [(hit["ref"], hit["excerpt"]) for hit in hits] == [
        ("WEB-1", ""),
        ("WEB-2", "Crème brûlée, after **login**."),
    ]


def test_and_or_and_not_find_the_same_as_sets_do_however_they_are_nested(ws):
    def query(depth):
        if not depth:
            word, field = random.choice(words), random.choice(("", "", "title:", "label:"))
            fields = [field] if field else ["title:", "description:", "label:"]
            return field + word, {n for n, item in enumerate(items, 1) if any(word in item[each] for each in fields)}
        (left, first), (right, second) = query(depth - 1), query(random.randrange(depth))
        ways = {" ": first & second, " AND ": first & second, " OR ": first | second, " NOT ": first - second}
        joint = random.choice([*ways, " OR "])
        return f"({left}{joint}{right})", ways[joint]

    random, words = Random(1), ["ant", "bee", "cat", "dog", "eel", "fox", "gnu", "hen"]
    items = [{field: random.sample(words, 2) for field in ("title:", "description:", "label:")} for _ in range(12)]
    for item in items:
        ws.new(" ".join(item["title:"]), description=" ".join(item["description:"]), labels=item["label:"])
    for text, expected in (query(n % 4) for n in range(200)):
        assert set(found(ws, text)) == expected, text


def test_words_rank_the_same_beside_a_filter_and_are_counted_on_every_page(ws):
    for n in range(6):
        ws.new(f"Login {'fails ' * (n % 3)}", description="The cookie fails. " * (n % 4))
    for text in ("fails", "login fails", "cookie OR fails", "title:fails OR cook*", "login (cookie OR fails)"):
        pages = [ws.do("search", query=text, limit=2, cursor=str(n)) for n in range(0, 8, 2)]
        ranked = found(ws, f"({text}) board:web")
        assert [int(item["ref"][4:]) for page in pages for item in page["items"]] == ranked != sorted(ranked)[::-1]
        assert {page["total"] for page in pages} == {len(ranked)}


def test_a_word_counts_for_the_rank_also_where_the_rest_of_its_group_is_missing(ws):
    ws.new("Cookie banner", description="login fails"), ws.new("Other page", description="login fails")
    ws.new(), ws.new(), ws.new()
    assert found(ws, "login OR (cookie safari)") == found(ws, "(login OR (cookie safari)) is:open") == [1, 2]


def test_the_deepest_query_that_is_allowed_is_answered(board):
    assert found(board, "x OR (login AND (" * 4 + "safari" + "))" * 4) == [1]
    assert found(board, " ".join(["login"] * 39 + ["safari"])) == [1]
    assert found(board, "login (" * 19 + "safari" + ")" * 19) == [1]


def test_search_follows_edits_and_deletions(board):
    board.update("WEB-1", title="Renamed")
    board.do("delete_item", ref="WEB-4")
    assert (found(board, "safari"), found(board, "renamed"), found(board, "lodz")) == ([], [1], [])


@pytest.mark.parametrize("query", ["", "x " * 50, '"login"' * 110, "is:strange", "status:nowhere"])
def test_a_bad_query_is_refused(ws, query):
    with pytest.raises(Invalid):
        found(ws, query)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.lists(
        st.sampled_from([*"\"()*:-'^~{}\\ ", "AND ", "OR ", "NOT ", "title:", "label:", "login", *"登ﱞ™"]), max_size=9
    )
)
def test_any_query_gives_hits_or_a_clear_error(board, pieces):
    try:
        page = board.do("search", query="".join(pieces))
    except MusteredError as error:
        assert error.code == "invalid"
    else:
        assert page["total"] == len(page["items"])
