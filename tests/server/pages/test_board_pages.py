"""Filters, addresses, past days and the last column, as the pages show them."""

import json
import re
from html import unescape

import pytest

from tests.support.clone import eventually
from tests.support.hosted import Hosted
from tests.support.pages import cards, file_many, links, signed_in, words


@pytest.fixture
def browser(hosted):
    with signed_in(hosted) as browser:
        yield browser


def address(page):
    return re.search(r'data-address="([^"]*)"', page)[1]


def test_a_page_names_and_links_to_an_address_that_keeps_its_meaning(led, browser):
    led.do("connect_agent", handle="pm", runtime="mcp")
    ref = led.new("Login")
    page = browser.get("/?q=login").text
    assert [link for link in links(page) if link.startswith("/?")] == []
    assert (address(page), "/boards/WEB?q=login&view=list" in links(page)) == ("/boards/WEB", True)
    assert "/boards/WEB?q=login&assignee=ana" in links(page)
    assert 'aria-current="true">dev<' in browser.get("/boards/WEB?assignee=dev").text
    assert address(browser.get("/items/1").text) == f"/items/{ref}"
    run = led.work("pm")["run"]["id"]
    assert address(browser.get(f"/runs/{ref}").text) == f"/runs/{run}"


def test_a_bad_filter_is_explained_on_the_page_that_was_asked_for(led, browser):
    led.new("Login")
    for path, explanation in {
        "/boards/WEB?q=assignee:bo": "There is no member “bo”",
        "/boards/WEB?q=is:opne": "did you mean open",
        "/boards/WEB?assignee=bo": "There is no member “bo”",
        "/boards/WEB?milestone=beta": "There is no milestone “beta”",
        "/boards/WEB?at=someday": "neither a commit nor a date",
        "/boards/WEB?at=2001-01-01": "does not reach back",
        "/items/WEB-1?at=someday": "neither a commit nor a date",
        "/inbox?assignee=bo": "There is no member “bo”",
        "/timeline?board=WEB&by=bo": "There is no member “bo”",
        "/timeline?board=NO&ref=WEB-9": "There is no item WEB-9",
        "/search?q=board:NO": "There is no board “NO”",
        f"/journals?q={'a+' * 41}": "40 terms",
        "/boards/WEB/insights?since=someday": "someday",
    }.items():
        page = browser.get(path)
        assert (path, page.status_code, explanation in words(page.text)) == (path, 200, True)
    assert cards(browser.get("/boards/WEB?q=assignee:bo").text, "todo") == []
    kept = links(browser.get("/timeline?board=WEB&by=bo").text)
    assert "/timeline?board=WEB&by=people" in kept
    assert [browser.get(path).status_code for path in ("/boards/NO?q=a", "/items/WEB-9?x=1")] == [404, 404]


def test_search_marks_only_its_hits_and_takes_an_unfinished_word(led, browser):
    led.new("Stripes", description="A **bold** claim: 2**8 *zebra* and **more**, C:\\zebra")
    led.new("Login page")
    page = browser.get("/search?q=zebra").text
    assert re.findall("<mark>(.*?)</mark>", page) == ["zebra", "zebra"]
    assert "A bold claim: 2**8 zebra and more, C:\\ zebra" in words(page)
    assert "Login page" in words(browser.get("/search?q=logi").text)
    assert cards(browser.get("/boards/WEB?q=logi+is:open").text, "todo") == ["WEB-2"]


def test_the_last_column_has_what_was_closed_last_on_top_in_every_clone(led, browser, tmp_path):
    old, older, by_hand = (led.new(assignee="ana") for _ in range(3))
    file_many(led, 60, status="done")
    led.move(older, "done"), led.hand_edit(by_hand, status="Done"), led.move(old, "done")
    led.update(older, title="Edited later"), led.say(by_hand)
    expected = [old, by_hand, older, "WEB-4", "WEB-63", "WEB-62"]
    page = browser.get("/boards/WEB").text
    assert (cards(page, "done")[:6], len(set(cards(page, "done")))) == (expected, 50)
    assert cards(browser.get("/boards/WEB?q=edited").text, "done") == [older]
    with Hosted(led.clone(tmp_path / "other")) as other, signed_in(other) as theirs:
        assert cards(theirs.get("/boards/WEB").text, "done") == cards(page, "done")


def test_a_card_of_a_past_day_opens_the_item_of_that_day_and_a_deleted_one_can_be_restored(led, hosted, browser):
    led.add("bo")
    kept, gone = led.new("As it was", description="Old words"), led.new("Doomed")
    led.say(kept, "Said then")
    then = led.head
    led.update(kept, title="As it is"), led.say(kept, "Said later"), led.do("delete_item", ref=gone)
    first, second = (link for link in links(browser.get(f"/boards/WEB?at={then}").text) if "/items/" in link)

    page = browser.get(first).text
    shown = [text in words(page) for text in ("As it was", "Old words", "Said then", "As it is", "Said later")]
    assert shown == [True, True, True, False, False]
    assert first.partition("?")[0] in links(page)

    with signed_in(hosted, "bo") as member:
        page = member.get(second).text
        assert ("/api/undo" in page, "an admin can restore it" in words(page)) == (False, True)
    today = browser.get(f"/items/{gone}")
    assert (today.status_code, ">Restore<" in today.text) == (404, True)

    def restore(path):
        body = re.search(r"POST /api/undo\" data-body='([^']*)'", browser.get(path).text)[1]
        led.do("undo", **json.loads(unescape(body)))

    restore(second)
    assert led.get(gone)["title"] == "Doomed"

    led.file(gone).unlink(), led.commit()
    eventually(lambda: ".deleted" in led.git("ls-tree", "-r", "--name-only", "HEAD"))
    restore(f"/items/{gone}")
    assert led.get(gone)["title"] == "Doomed"
