import base64

from playwright.sync_api import expect

from tests.support.browser import PASTE, PIXEL
from tests.support.clone import eventually


def test_the_item_page_shows_the_plan_and_takes_comments_and_changes(page, ws):
    issue = ws.new("Accounts", description="- [ ] Sign up works, see WEB-2")
    ws.new("Table", parent=issue, skill="db")
    page.get_by_role("link", name="Accounts").click()
    page.wait_for_url("**/items/*")
    expect(page.locator("#plan li")).to_contain_text("Table")
    expect(page.locator("#description a")).to_have_attribute("href", "/items/WEB-2")
    page.get_by_label("Comment", exact=True).fill("Looks **good**, @le")
    page.keyboard.press("Tab")
    expect(page.get_by_label("Comment", exact=True)).to_have_value("Looks **good**, @lead ")
    page.get_by_role("button", name="Comment").click()
    expect(page.locator(".comment .prose strong")).to_have_text("good")
    page.get_by_label("Status").select_option("In progress")
    expect(page.locator("#history")).to_contain_text("ana moved it: Todo → In progress")
    ws.update(issue, assignee="qa")
    expect(page.locator("#item").get_by_label("Assignee")).to_have_value("qa")

    ws.do("update_settings", quiet_period=120)
    page.get_by_label("Comment", exact=True).fill("That is all")
    page.get_by_role("button", name="Comment and start now").click()
    expect(page.locator(".comment")).to_have_count(2)
    eventually(lambda: ws.work("qa")["run"])


def test_a_form_saved_over_a_commit_merges_or_shows_both_texts(page, go, ws):
    ref = ws.new("Old", description="Base")
    go(f"/items/{ref}")

    def edit_while(change, text):
        page.get_by_text("Edit", exact=True).click()
        page.get_by_label("Description", exact=True).fill(text)
        change()
        page.get_by_role("button", name="Save").click()

    edit_while(lambda: (ws.hand_edit(ref, title="New"), expect(page.locator("main h1")).to_have_text("New")), "Mine")
    expect(page.locator("#description")).to_have_text("Mine")
    assert ws.get(ref)["title"] == "New"

    edit_while(lambda: ws.update(ref, title="Newer", description="Theirs"), "Mine again")
    expect(page.locator(".conflict")).to_contain_text("Theirs")
    expect(page.get_by_label("Description", exact=True)).to_have_value("Mine again")
    page.get_by_role("button", name="Use mine").click()
    expect(page.locator("#description")).to_have_text("Mine again")
    assert ws.get(ref)["title"] == "Newer"


def test_users_text_stays_text(page, go, ws):
    markup = "<img src=x onerror=alert(1)> [a](javascript:alert(1)) ![b](https://a.example/b.png) </textarea>"
    ref = ws.new(markup, description=markup, labels=["<b>"])
    ws.say(ref, markup)
    expect(page.locator(".card .title")).to_have_text([markup])
    go(f"/items/{ref}")
    assert page.locator("main img, main b, main a[href^=javascript]").count() == 0
    expect(page.get_by_label("Description", exact=True)).to_have_value(markup)


def test_ticking_criteria_changes_their_lines_alone(page, go, ws):
    text = "```\n- [ ] code\n```\n\n- [ ] One\n- [ ] Two\n- [x] Three"
    go(f"/items/{ws.new(description=text)}")
    page.get_by_label("Two").click(), page.get_by_label("Three").click()
    eventually(lambda: page.title() and ws.get("WEB-1")["description"].endswith("[x] Two\n- [ ] Three"))
    assert ws.get("WEB-1")["description"].startswith("```\n- [ ] code\n```\n\n- [ ] One\n")


def test_a_pasted_image_is_committed_and_shows_in_the_preview_and_the_comment(page, go, ws):
    go(f"/items/{ws.new()}")
    box = page.get_by_label("Comment", exact=True)
    box.evaluate(PASTE, list(base64.b64decode(PIXEL)))
    expect(box).not_to_have_value("")
    page.locator("#reply").get_by_role("button", name="Preview").click()
    expect(page.locator("#reply .preview img")).to_have_js_property("naturalWidth", 1)
    page.get_by_role("button", name="Comment").click()
    expect(page.locator(".comment img")).to_have_js_property("naturalWidth", 1)
    assert [file.read_bytes() for file in ws.path.glob("boards/**/*.png")] == [base64.b64decode(PIXEL)]


def test_an_image_pasted_into_a_new_issue_is_attached_once_that_is_filed(page, go, ws):
    page.keyboard.press("c")
    page.get_by_label("Title of the new issue").fill("Blurry")
    page.get_by_label("Description of the new issue").evaluate(PASTE, list(base64.b64decode(PIXEL)))
    page.get_by_role("button", name="File issue").click()
    eventually(lambda: ws.refs() and ws.get("WEB-1")["description"].startswith("![my-shot"))
    go("/items/WEB-1")
    expect(page.locator("#description img")).to_have_js_property("naturalWidth", 1)


def test_tasks_and_links_are_added_in_place_and_drawn_as_a_graph(page, go, ws):
    issue = ws.new("Accounts")
    first = ws.new("Table", parent=issue, skill="db")
    go(f"/items/{issue}")
    page.get_by_label("Add a task").fill("API")
    page.get_by_label("The task's skill").fill("backend")
    page.keyboard.press("Enter")
    page.locator("#plan").get_by_role("link", name="API", exact=True).click()
    page.wait_for_url("**/items/WEB-3")
    page.get_by_label("Item to link").fill("acc")
    expect(page.locator("#found-items option")).to_have_attribute("value", issue)
    page.get_by_label("Item to link").fill(first)
    page.get_by_role("button", name="Link", exact=True).click()
    expect(page.locator(".why")).to_contain_text(first)
    go(f"/items/{issue}")
    expect(page.locator(".graph .edge")).to_have_count(1)
    expect(page.locator("#history")).to_contain_text("ana filed WEB-3 API in Todo")


def test_a_change_is_undone_from_the_history_and_a_deletion_from_the_timeline(page, go, ws):
    go(f"/items/{ws.new('Keep me')}")
    priority = page.locator("#item").get_by_label("Priority")
    priority.select_option("High")
    page.locator("#history li", has_text="priority").get_by_role("button", name="Undo").click()
    expect(priority).to_have_value("")
    page.get_by_role("button", name="Delete").click()
    page.locator("#confirm").get_by_role("button", name="Delete").click()
    page.wait_for_url("**/boards/WEB")
    go("/timeline")
    page.locator(".history li", has_text="deleted").get_by_role("button", name="Undo").click()
    eventually(lambda: ws.refs() == ["WEB-1"])
