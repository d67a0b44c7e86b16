"""Neither what you typed nor what someone else saved is lost."""

import pytest
from playwright.sync_api import expect

from tests.support.browser import intercept
from tests.support.clone import eventually

LINES = "one\n\ntwo\n\nthree"


@pytest.fixture
def ref(ws, go):
    go(f"/items/{ws.new(description=LINES, labels=['a'])}")
    return "WEB-1"


def edit(page):
    page.get_by_role("button", name="Edit").click()
    return page.get_by_label("Description", exact=True)


def save(page):
    with page.expect_response(lambda response: response.request.method == "PATCH"):
        page.get_by_role("button", name="Save").click()


def test_a_draft_comes_back_after_leaving_and_merges_with_what_changed(page, go, ws, ref):
    edit(page).fill(LINES.replace("one", "mine"))
    page.get_by_label("Comment", exact=True).fill("Half a thou")
    go("/home")
    ws.update(ref, description=LINES.replace("three", "theirs"))
    page.go_back()
    save(page)
    assert ws.get(ref)["description"] == "mine\n\ntwo\n\ntheirs"
    expect(page.locator("#description")).to_be_visible()
    page.reload()
    expect(page.get_by_label("Comment", exact=True)).to_have_value("Half a thou")
    expect(page.locator("#description")).to_be_visible()


def test_a_box_that_was_typed_in_and_restored_follows_others_edits(page, ws, ref):
    box = edit(page)
    box.press("x"), box.press("Backspace")
    ws.update(ref, description="Theirs")
    expect(box).to_have_value("Theirs")
    page.get_by_label("Title", exact=True).fill("Mine")
    save(page)
    assert (ws.get(ref)["title"], ws.get(ref)["description"]) == ("Mine", "Theirs")


def test_labels_typed_while_someone_adds_one_keep_both(page, ws, ref):
    page.locator("#item").get_by_label("Labels").fill("mine")
    ws.update(ref, add_labels=["theirs"], title="Seen")
    expect(page.locator("main h1")).to_have_text("Seen")
    page.keyboard.press("Tab")
    expect(page.locator("#item").get_by_label("Labels")).to_have_value("theirs, mine")


def test_a_form_sends_only_what_was_changed_and_a_role_merges(page, go, ws):
    go("/settings")
    page.get_by_label("Organization", exact=True).fill("Initech")
    ws.do("update_settings", quiet_period=7)
    save(page)
    assert [ws.do("get_settings")[key] for key in ("name", "quiet_period")] == ["Initech", 7]
    ws.do("update_member", handle="dev", description=LINES)
    go("/agents/dev/profile")
    page.get_by_label("Role and hard limits").fill(LINES.replace("one", "mine"))
    ws.do("update_member", handle="dev", description=LINES.replace("three", "theirs"), add_skills=["docs"])
    save(page)
    dev = ws.do("get_member", handle="dev")
    assert (dev["description"], "docs" in dev["skills"]) == ("mine\n\ntwo\n\ntheirs", True)


def test_ticks_find_their_lines_after_someone_added_one(page, go, ws):
    criteria = "- [ ] a\n- [ ] b\n- [ ] c"
    go(f"/items/{ws.new(description=criteria)}")
    intercept(page, "**/events", lambda route: route.fulfill(status=204)), page.reload()
    ws.update("WEB-1", description=f"- [ ] new\n{criteria}")
    page.locator("[data-line]").evaluate_all("([a, b, c]) => (b.click(), c.click())")
    eventually(lambda: page.title() and ws.get("WEB-1")["description"].endswith("- [ ] a\n- [x] b\n- [x] c"))


def test_a_tick_stays_while_it_is_on_its_way_and_goes_if_it_is_refused(page, go, ws):
    go(f"/items/{ws.new(description='- [ ] Mailed')}")
    held = []
    intercept(page, "**/api/items/*", lambda route: held.append(route))
    page.get_by_label("Mailed").click()
    ws.update("WEB-1", title="Refreshed")
    expect(page.locator("main h1")).to_have_text("Refreshed")
    assert page.get_by_label("Mailed").is_checked()
    eventually(lambda: page.title() and held)[0].fulfill(status=409, json={"error": {"message": "Refused"}})
    expect(page.get_by_label("Mailed")).not_to_be_checked()


def test_a_half_typed_answer_stays_when_the_question_goes_to_someone_else(page, go, ws):
    ws.do("ask", by="pm", ref=ws.new(), question="Which host?")
    go("/inbox")
    page.get_by_label("Answer to WEB-2").fill("Our own")
    ws.update("WEB-2", assignee="qa"), ws.new("Seen", assignee="ana")
    expect(page.locator("#assigned")).to_contain_text("Seen")
    expect(page.get_by_label("Answer to WEB-2")).to_have_value("Our own")


def test_copied_cells_paste_as_text_and_not_as_their_picture(page, ref):
    paste = """box => {
        const clipboardData = new DataTransfer();
        for (const type of ["text/plain", "text/html"]) clipboardData.setData(type, "1");
        clipboardData.items.add(new File(["x"], "image.png", { type: "image/png" }));
        return box.dispatchEvent(new ClipboardEvent("paste", { clipboardData, bubbles: true, cancelable: true }));
    }"""
    assert page.get_by_label("Comment", exact=True).evaluate(paste), "the browser's own paste goes ahead"
