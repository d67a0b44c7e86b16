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
    }
    assert {query: sorted(found(board, query)) for query in expected} == expected


def test_a_title_match_comes_first_and_excerpts_mark_the_match(board):
    hits = board.do("search", query="login")["items"]
    assert [(hit["ref"], hit["excerpt"]) for hit in hits] == [
        ("WEB-1", ""),
        ("WEB-2", "Crème brûlée, after **login**."),
    ]


def test_search_follows_edits_and_deletions(board):
    board.update("WEB-1", title="Renamed")
    board.do("delete_item", ref="WEB-4")
    assert (found(board, "safari"), found(board, "renamed"), found(board, "lodz")) == ([], [1], [])


@pytest.mark.parametrize("query", ["", "x " * 50, "is:strange", "status:nowhere"])
def test_a_bad_query_is_refused(ws, query):
    with pytest.raises(Invalid):
        found(ws, query)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.lists(
        st.sampled_from([*"\"()*:-'^~{}\\ ", "AND ", "OR ", "NOT ", "title:", "label:", "login", "登"]), max_size=9
    )
)
def test_any_query_gives_hits_or_a_clear_error(board, pieces):
    try:
        page = board.do("search", query="".join(pieces))
    except MusteredError as error:
        assert error.code == "invalid"
    else:
        assert page["total"] == len(page["items"])
