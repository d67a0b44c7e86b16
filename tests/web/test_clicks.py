"""A control acts once, on what the person was looking at."""

from playwright.sync_api import expect

from tests.support.browser import until


def test_a_double_click_on_undo_takes_one_change_back(page, go, ws):
    ref = ws.new()
    ws.update(ref, priority="high"), ws.update(ref, add_labels=["a"])
    go(f"/items/{ref}")
    page.locator("#history").get_by_role("button", name="Undo").first.dblclick(delay=150)
    expect(page.locator("#toast")).to_contain_text("Undo")
    page.get_by_label("Comment", exact=True).fill("After it"), page.keyboard.press("Control+Enter")
    expect(page.locator(".comment")).to_have_count(1)
    assert (ws.get(ref)["priority"], ws.get(ref)["labels"]) == ("high", [])


def test_a_control_that_slides_under_the_pointer_ignores_the_click(page, go, ws):
    ref, first, second = ws.new(), ws.new("First"), ws.new("Second")
    ws.do("link_items", ref=ref, related=[first, second])
    page.clock.install()
    go(f"/items/{ref}")
    unlink = page.get_by_role("button", name="Unlink")
    unlink.first.hover()
    page.clock.pause_at(page.evaluate("Date.now()") / 1000 + 60)
    ws.do("unlink_items", ref=ref, related=[first])
    expect(unlink).to_have_count(1)
    page.mouse.down(), page.mouse.up()
    expect(page.locator("#toast")).to_contain_text("nothing was done")
    assert ws.get(ref)["related"] == [second]

    page.clock.resume()
    unlink.click()
    until(page, lambda: not ws.get(ref)["related"])
