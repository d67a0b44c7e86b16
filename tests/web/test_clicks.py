"""A control acts once, on what the person was looking at."""

from playwright.sync_api import expect

from mustered.store.state import approvals, state
from mustered.store.state.approvals import Approval
from tests.support.browser import until
from tests.support.clone import eventually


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


def test_a_double_click_on_allow_leaves_the_call_that_takes_its_place(page, go, ws):
    ws.do("update_settings", quiet_period=0), ws.do("connect_agent", handle="dev", runtime="mcp")
    ws.new(assignee="dev")
    run = eventually(lambda: ws.do("wait_for_work", by="dev", timeout=0)["run"])
    with state.opened(ws.workspace) as db:
        for n, tool in enumerate(("status", "drop_database")):
            approvals.save(db, Approval(f"call{n}", run["id"], tool, "{}", f"2027-01-01T00:00:0{n}Z"))
    go("/inbox")
    allow = page.get_by_role("button", name="Allow")
    allow.first.click()
    expect(allow).to_have_count(1)
    page.mouse.down(click_count=2), page.mouse.up(click_count=2)
    page.get_by_role("button", name="Deny").click()
    expect(allow).to_have_count(0)
    with state.opened(ws.workspace) as db:
        assert sorted((each.id, each.decision) for each in approvals.of_run(db, run["id"])) == [
            ("call0", "allowed"),
            ("call1", "denied"),
        ]
