"""The timeline and an item's history say what happened, how much they leave out, and what an undo would reach."""

import html
import json
import re

import pytest

from mustered.cli import output
from mustered.model.errors import Unconfirmed
from tests.support.browsers import signed_in_as
from tests.support.hosted import Hosted


@pytest.fixture
def ana(ws):
    with Hosted(ws) as server:
        yield signed_in_as(server, "ana")


def words(page):
    return " ".join(html.unescape(re.sub("<[^>]+>", " ", re.search("(?s)<main.*</main>", page.text)[0])).split())


def undos(page):
    return [json.loads(body) for body in re.findall(r"""data-action="POST /api/undo" data-body='([^']+)'""", page.text)]


def with_priority(ws):
    return [item["ref"] for item in ws.do("list_items")["items"] if item["priority"]]


def many_items(ws, count):
    for n in range(1, count + 1):
        ws.write(f"boards/WEB/{n}.md", f"# Item {n}\n")
    ws.commit(), ws.tick()
    return ws.refs()


def test_what_comes_back_is_called_restored(ws, ana):
    ws.do("delete_item", ref=ws.new("Lost")), ws.do("undo")
    shown = words(ana.get("/timeline"))
    assert ("ana restored WEB-1 Lost" in shown, shown.count("filed")) == (True, 1)


def more(client, page, name):
    """As the page's script does, which keeps the other lists as long as they are."""
    part, wanted = re.search(rf'data-more="(n.{name}[^"]*)" data-wanted="(\d+)"', page.text).groups()
    return client.get(page.url.copy_set_param(part, wanted))


def test_a_commit_is_never_split_between_pages_and_every_cut_leads_to_the_rest(ws, ana):
    refs = many_items(ws, 20)
    ws.do("update_items", refs=refs, priority="high"), ws.update("WEB-1", title="Latest")

    page = ana.get("/timeline?n.history=2")
    assert ("Showing 12 of 20" in words(page), words(page).count("high")) == (True, 12)
    page = more(ana, page, "event")
    assert (words(page).count("high"), words(page).count("Showing"), "filed" in words(page)) == (20, 1, False)
    assert "filed" in words(more(ana, page, "history"))

    item = ana.get("/items/WEB-1?n.history=1")
    total = int(re.search(r"Showing 1 of (\d+)", words(item))[1])
    assert more(ana, item, "history").text.count('<li id="event-') == total >= 3


def test_a_long_run_counts_all_of_its_changes_and_leads_to_them(ws, ana):
    ws.do("update_settings", quiet_period=0), ws.do("connect_agent", handle="dev", runtime="mcp")
    ref = ws.new(assignee="dev")
    ws.work("dev")
    for n in range(13):
        ws.say(ref, f"Step {n}", by="dev")
    page = ana.get(f"/items/{ref}")
    assert (", 13 changes" in words(page), "Showing 12 of 13" in words(page)) == (True, True)
    history = words(more(ana, page, "event")).partition("History")[2]
    assert re.findall(r"Step (\d+)", history) == [str(n) for n in range(13)]


def test_an_undo_that_reaches_more_than_its_line_shows_says_so_first(ws, ana):
    refs = many_items(ws, 20)
    ws.do("update_items", refs=refs, priority="high"), ws.update("WEB-1", title="Only this one")
    own, bulk, *_ = undos(ana.get("/items/WEB-1"))
    assert ana.post("/api/undo", json=own).is_success

    head, error = ws.head, ana.post("/api/undo", json=bulk).json()["error"]
    assert (error["code"], ws.head) == ("unconfirmed", head)
    assert "also changes 19 other items: WEB-2, WEB-3" in error["message"]
    assert ana.post("/api/undo", json=bulk | {"yes": True}).is_success
    assert with_priority(ws) == []


def test_an_undo_names_the_files_that_the_timeline_leaves_out(ws):
    ws.type(ref := ws.new(), priority="high"), ws.write("notes.txt", "Beside the board"), ws.commit()
    with pytest.raises(Unconfirmed, match=r"also changes notes\.txt"):
        ws.do("undo", ask=True, shown=[ref])


def test_the_command_asks_only_in_a_terminal(ws, monkeypatch):
    refs = [ws.new(), ws.new()]
    ws.do("update_items", refs=refs, priority="high"), ws.cli("undo")
    assert with_priority(ws) == []

    monkeypatch.setattr(output, "has_terminal", lambda: True)
    ws.do("update_items", refs=refs, priority="low"), ws.update("WEB-1", title="One"), ws.cli("undo")
    assert "changes 2 items: WEB-1, WEB-2" in ws.cli("undo", input="n\n", code=1).stderr
    assert len(with_priority(ws)) == 2
    ws.cli("undo", input="y\n")
    assert with_priority(ws) == []
