from playwright.sync_api import expect

from tests.support.browser import titles
from tests.support.clone import eventually


def choose(page, key, typed):
    page.keyboard.press(key)
    page.keyboard.type(typed)
    expect(page.locator("#palette li").first).to_contain_text(typed, ignore_case=True)
    page.keyboard.press("Enter")


def test_an_issue_is_filed_assigned_and_moved_without_a_mouse(page, ws):
    ws.new("First")
    page.keyboard.press("c")
    page.keyboard.type("Second")
    page.get_by_label("Labels").fill("ui, auth")
    page.keyboard.press("Enter")
    expect(titles(page, "todo")).to_have_text(["First", "Second"])
    expect(page.get_by_role("link", name="Filed WEB-2")).to_have_attribute("href", "/items/WEB-2")
    for key in "jjkj":
        page.keyboard.press(key)
    choose(page, "a", "ana")
    expect(page.locator(".card", has_text="Second").locator(".assignee")).to_contain_text("ana")
    choose(page, "p", "high")
    expect(page.locator(".card", has_text="Second").locator(".chip")).to_have_text(["high", "ui", "auth"])
    page.keyboard.press("Shift+ArrowUp")
    eventually(lambda: ws.subject == "WEB-2: reorder")
    expect(titles(page, "todo").first).to_be_focused()
    page.keyboard.press("Shift+ArrowRight")
    eventually(lambda: ws.get("WEB-2")["status"] == "in-progress")
    expect(titles(page, "in-progress")).to_be_focused()
    choose(page, "s", "done")
    expect(titles(page, "done")).to_have_text(["Second"])
    expect(titles(page, "done")).to_be_focused()


def test_commands_find_pages_and_items_and_help_lists_the_keys(page, ws):
    ws.new("Dark mode")
    page.keyboard.press("?")
    expect(page.get_by_role("dialog", name="Keyboard shortcuts")).to_contain_text("New issue")
    page.keyboard.press("Escape")
    page.keyboard.press("/")
    expect(page.get_by_label("Filter")).to_be_focused()
    choose(page, "Control+k", "dark mo")
    page.wait_for_url("**/items/WEB-1*")
    choose(page, "Control+k", "inbox")
    page.wait_for_url("**/inbox")
