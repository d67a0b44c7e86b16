"""A clash shows whose words are whose, and only a deliberate choice settles it."""

import pytest
from playwright.sync_api import expect

from tests.support.browser import visits


def choose(page, label):
    page.locator(".conflict:visible").get_by_role("button", name=label).click()


def test_saving_again_changes_nothing_and_a_choice_keeps_their_other_changes(ws, page, go):
    ref = ws.new("Old", description="Ship on Monday\n- [ ] Tests")
    go(f"/items/{ref}")
    page.get_by_text("Edit", exact=True).click()
    box, panel = page.get_by_label("Description", exact=True), page.locator(".conflict")
    box.fill("Ship on Friday\n- [ ] Tests")
    ws.update(ref, title="New", description="Ship on Sunday\n- [x] Tests")
    head = ws.head
    for _ in range(2):
        with page.expect_response(lambda response: response.request.method == "PATCH"):
            box.press("Control+Enter")
        expect(panel).to_be_visible(), expect(page.locator("[aria-busy]")).to_have_count(0)
    assert ws.head == head

    page.reload()
    (
        expect(panel.locator(".theirs mark")).to_have_text("Sunday"),
        expect(panel.locator(".mine mark")).to_have_text("Friday"),
    )
    choose(page, "Combine by hand")
    expect(box).to_have_value("Ship on Sunday\nShip on Friday\n- [x] Tests")
    box.fill("Ship on both\n- [x] Tests")
    ws.update(ref, description="Ship never\n- [x] Tests\n- [ ] Docs")
    box.press("Control+Enter")
    choose(page, "Use mine")
    expect(page.locator("#description")).to_contain_text("Ship on both")
    assert (ws.get(ref)["title"], ws.get(ref)["description"]) == ("New", "Ship on both\n- [x] Tests\n- [ ] Docs")


def test_a_value_that_saves_by_itself_asks_too(ws, page, go):
    ws.do("set_value", key="port", value="80")
    go("/boards/WEB/values")
    field, panel = page.get_by_label("port"), page.locator(".conflict:visible")
    for mine, theirs, choice, stored in (("81", "82", "Keep theirs", "82"), ("83", "84", "Use mine", "83")):
        field.fill(mine), ws.do("set_value", key="port", value=theirs), field.press("Enter")
        expect(panel).to_contain_text(theirs), field.press("Enter"), page.reload()
        expect(field).to_have_value(mine)
        assert ws.do("get_value", key="port")["value"] == theirs
        choose(page, choice)
        expect(panel).to_have_count(0), expect(page.locator("[aria-busy]")).to_have_count(0)
        expect(field).to_have_value(stored)
        assert ws.do("get_value", key="port")["value"] == stored


def test_a_value_that_is_deleted_while_it_is_typed_in_stays_and_asks(ws, page, go):
    ws.do("set_value", key="port", value="80")
    go("/boards/WEB/values")
    field = page.get_by_label("port")
    field.fill("81"), ws.do("delete_value", key="port"), ws.do("set_value", key="zone", value="eu")
    expect(page.get_by_label("zone")).to_be_visible()
    assert field.count() == 1
    field.press("Enter")
    expect(page.locator(".conflict:visible")).to_contain_text("deleted")
    choose(page, "Use mine")
    expect(page.locator("#toast")).to_contain_text("port")
    assert ws.do("get_value", key="port")["value"] == "81"


@pytest.mark.usefixtures("quick_passes")
def test_a_proposal_that_changes_while_it_is_read_says_so_and_is_accepted_as_it_shows(ws, browser, hosted, stack):
    page = stack.enter_context(visits(browser))(ws.do("create_signin_link")["url"])
    name = ws.do("set_guidelines", by="lead", scope="WEB", text="Ship on Friday", propose=True)["proposal"]
    page.goto(f"{hosted.url}/proposals/{name}")
    expect(page.locator("#arrived")).to_be_hidden()
    branch = ws.do("get_proposal", name=name)["branch"]
    other = ws.clone(ws.path.with_name("other"), "-b", branch, user="ana")
    other.replace("guidelines/WEB.md", "Friday", "Sunday"), other.commit(), other.git("push", "-q")
    expect(page.locator("#proposal")).to_contain_text("Ship on Sunday")
    expect(page.locator("#arrived")).to_be_visible()
    page.get_by_role("button", name="Accept").click()
    page.wait_for_url("**/proposals")
    assert ws.do("get_guidelines", scope="WEB")["text"] == "Ship on Sunday"
