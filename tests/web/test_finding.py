"""Finding an item, and finding one's place again."""

from playwright.sync_api import expect

from tests.support.browser import intercept, until
from tests.support.pages import file_many


def test_enter_in_the_palette_waits_for_what_was_typed_and_back_returns_to_the_card(page, go, ws):
    file_many(ws, 145, status="backlog")
    go("/?q=idea")
    assert page.url.endswith("/boards/WEB?q=idea")
    page.keyboard.press("Control+k")
    page.keyboard.type("WEB-1")
    expect(page.locator("#option-0")).to_have_text("WEB-1 Idea")
    slow = []
    intercept(page, "**/api/search*", lambda route: slow.append(route))
    page.keyboard.type("4\n")
    until(page, lambda: slow)[0].continue_()
    page.wait_for_url("**/items/WEB-14-*")

    page.go_back()
    for count in (100, 145):
        page.locator("#more-backlog").scroll_into_view_if_needed()
        expect(page.locator(".card")).to_have_count(count)
    card = page.locator(".card .title").nth(140)
    card.click()
    page.wait_for_url("**/items/WEB-141-*")
    page.go_back()
    expect(card).to_be_in_viewport()
    expect(card).to_be_focused()

    go("/boards/WEB")
    page.get_by_label("Add an issue to Backlog").fill("The latest")
    page.keyboard.press("Enter")
    expect(page.locator(".card", has_text="The latest")).to_be_in_viewport()
    expect(page.locator("#more-backlog")).to_contain_text("Showing 51 of 146")


def test_an_issue_added_on_a_filtered_board_takes_the_filters_and_shows(page, go, ws):
    ws.new("Dark mode", labels=["ui"], assignee="ana")
    go("/boards/WEB?label=ui&assignee=me")
    page.get_by_label("Filter").fill("assignee:bo")
    expect(page.locator("#mistake")).to_contain_text("There is no member “bo”")
    page.get_by_label("Filter").fill("dark")
    expect(page.locator("#mistake, #toast p")).to_have_count(0)
    page.get_by_label("Add an issue to Todo").fill("Bigger font")
    page.keyboard.press("Enter")
    expect(page.locator(".card .title")).to_have_text(["Dark mode", "Bigger font"])
    expect(page.locator(".card").last).to_contain_text("outside the filter")
    assert (ws.get("WEB-2")["labels"], ws.get("WEB-2")["assignee"]) == (["ui"], "ana")
    page.get_by_label("Filter").fill("mode")
    expect(page.locator(".card .title")).to_have_text(["Dark mode"])
