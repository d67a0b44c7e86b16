"""What a field shows is what is stored, on a slow network and after a failure too."""

import pytest
from playwright.sync_api import expect

from tests.support.browser import Held, go_offline, intercept, until


def test_a_comment_whose_reply_is_lost_is_saved_once(ws, page, go):
    ref, losses = ws.new(), [1]

    def lose(route):
        reply, losses[0] = route.fetch(), losses[0] - 1
        route.fulfill(body="{") if losses[0] >= 0 else route.fulfill(response=reply)

    go(f"/items/{ref}")
    intercept(page, "**/comments", lose)
    box = page.locator("form[data-action$='/comments'] textarea")
    box.fill("Tried again by the page"), box.press("Control+Enter")
    expect(box).to_have_value("")

    losses[0] = 3
    box.fill("Tried again by hand"), box.press("Control+Enter")
    expect(page.get_by_text("The server did not answer")).to_be_visible()
    box.press("Control+Enter")
    expect(box).to_have_value("")
    assert [comment["body"] for comment in ws.get(ref)["comments"]] == [
        "Tried again by the page",
        "Tried again by hand",
    ]


@pytest.fixture
def ref(ws, go):
    go(f"/items/{ws.new(due='2027-03-10', description='One')}")
    return "WEB-1"


def changes(ws, field):
    return [event["new"] for event in ws.events() if event["field"] == field]


def test_a_date_is_saved_once_it_is_typed_and_a_half_typed_one_never(page, ws, ref):
    due = page.get_by_label("Due")
    due.focus(), due.press("ArrowRight"), page.keyboard.type("25", delay=100), due.press("Enter")
    expect(page.locator("#toast")).to_contain_text("Set the due date of WEB-1 to 2027-03-25")
    due.press("Backspace"), page.get_by_role("heading", name="History").click()
    expect(page.locator("#toast")).to_contain_text("Could not save Due")
    expect(due).to_have_value("2027-03-25")
    assert changes(ws, "due") == ["2027-03-25"]


def test_arrow_keys_save_the_choice_that_they_end_on(page, ws, ref):
    page.get_by_label("Status").focus()
    page.keyboard.press("ArrowDown"), page.keyboard.press("ArrowDown"), page.keyboard.press("ArrowDown")
    expect(page.locator("#toast")).to_contain_text("Done")
    assert (ws.get(ref)["status"], len(changes(ws, "status"))) == ("done", 1)


def test_changes_during_a_save_follow_it_in_order_and_stay_on_screen(page, ws, ref):
    held, priority = Held(page), page.locator("#item").get_by_label("Priority")
    for choice in ("High", "Low", "Urgent"):
        priority.select_option(choice)
    ws.update(ref, title="Refreshed")
    expect(page.locator("main h1")).to_have_text("Refreshed")
    assert priority.input_value() == "urgent"
    page.get_by_role("link", name="Home").click()
    held.release()
    page.wait_for_url("**/home")
    assert changes(ws, "priority") == ["high", "low", "urgent"]


def test_a_failed_save_puts_the_field_back_and_says_what_was_typed(page, ref):
    issue = page.get_by_label("Issue", exact=True)
    issue.fill("WEB-2"), issue.press("Tab")
    expect(page.locator("#toast")).to_contain_text("Could not save “WEB-2” as Issue. There is no item WEB-2")
    expect(page.locator("#toast")).not_to_contain_text("mustered ")
    expect(issue).to_have_value("")
    go_offline(page)
    page.get_by_label("Status").select_option("Review")
    expect(page.locator("#toast")).to_contain_text("did not answer, so “Review” as Status may not be saved")
    expect(page.get_by_label("Status")).to_have_value("todo")


def test_a_card_that_is_moved_while_offline_goes_back(page, ws):
    ws.new("Stays")
    page.get_by_role("link", name="Stays").focus()
    go_offline(page)
    page.keyboard.press("Shift+ArrowRight")
    expect(page.locator("#column-in-progress .card")).to_have_count(1)
    expect(page.locator("#toast")).to_contain_text("the move of WEB-1 may not be saved")
    expect(page.locator("#column-todo .card")).to_have_count(1)
    ws.new("Filed meanwhile")
    page.context.set_offline(False)
    expect(page.locator("#column-todo .card")).to_have_count(2)


def test_words_typed_while_a_text_is_sent_stay(page, ws, ref):
    held, box = Held(page), page.get_by_label("Comment", exact=True)
    box.fill("First."), box.press("Control+Enter"), held.first()
    page.keyboard.type(" Second"), held.release()
    expect(box).to_have_value("Second")
    assert [comment["body"] for comment in ws.get(ref)["comments"]] == ["First."]

    held, box = Held(page), page.get_by_label("Description", exact=True)
    page.get_by_role("button", name="Edit").click()
    box.fill("Two"), box.press("Control+Enter"), held.first()
    page.keyboard.type(" and three"), held.release()
    expect(page.locator("#text form")).not_to_have_attribute("aria-busy", "true")
    box.press("Control+Enter")
    expect(page.locator("#description")).to_have_text("Two and three")


def test_a_write_says_what_it_did_and_can_be_undone_from_there(page, ws, ref):
    page.get_by_label("Status").select_option("In progress")
    expect(page.locator("#toast")).to_contain_text("Moved WEB-1 to In progress")
    ws.say(ref, "Later work")
    page.locator("#toast").get_by_role("button", name="Undo").click()
    expect(page.locator("#toast")).to_contain_text("Undone: WEB-1: move")
    expect(page.get_by_label("Status")).to_have_value("todo")
    page.get_by_role("button", name="Delete").click()
    page.locator("#confirm").get_by_role("button", name="Delete").click()
    page.wait_for_url("**/boards/WEB")
    page.locator("#toast").get_by_role("button", name="Undo").click()
    until(page, lambda: ws.refs() == [ref])


def test_the_new_issue_dialog_offers_who_has_joined_since_the_page_was_opened(page, ws):
    page.keyboard.press("c")
    page.get_by_label("Title of the new issue").fill("Half typed")
    page.locator("#new-item").get_by_label("Priority").select_option("High")
    ws.add("cy")
    page.locator("#new-item").get_by_label("Assignee").select_option("cy")
    page.get_by_role("button", name="File issue").click()
    until(page, ws.refs)
    assert [ws.get("WEB-1")[key] for key in ("title", "priority", "assignee")] == ["Half typed", "high", "cy"]


def test_a_save_that_hangs_is_sent_again(page, ws):
    page.clock.install()
    page.goto(page.url.partition("/boards")[0] + f"/items/{ws.new()}")
    held = Held(page)
    page.locator("#item").get_by_label("Priority").select_option("High")
    held.first()
    held.is_open = True
    page.clock.fast_forward(61_000)
    until(page, lambda: ws.get("WEB-1")["priority"] == "high")
