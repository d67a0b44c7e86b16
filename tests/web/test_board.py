from playwright.sync_api import expect

from tests.support.clone import eventually


def titles(page, column):
    return page.locator(f"#column-{column} .card .title")


def test_a_committed_file_appears_on_the_open_board_without_losing_a_draft(page, ws):
    draft = page.get_by_label("Add an issue to Todo")
    draft.fill("Half a thou")
    ws.write("boards/WEB/idea.md", "# Dark mode\n")
    ws.commit()
    expect(page.locator("#column-todo .card")).to_contain_text(["WEB-1"])
    expect(page.locator("#column-todo .assignee")).to_contain_text("pm")
    expect(draft).to_have_value("Half a thou")
    expect(draft).to_be_focused()


def test_quick_add_files_an_issue_in_that_column(page, ws):
    page.get_by_label("Add an issue to Backlog").fill("Some day")
    page.keyboard.press("Enter")
    expect(titles(page, "backlog")).to_have_text(["Some day"])
    expect(page.get_by_label("Add an issue to Backlog")).to_have_value("")
    assert ws.get("WEB-1")["created_by"] == "ana"


def test_dragging_moves_and_reorders_cards(page, ws):
    for title in ("One", "Two", "Three"):
        ws.new(title, skill="db")
    card = page.locator(".card").filter
    expect(titles(page, "todo")).to_have_count(3)
    card(has_text="Three").drag_to(card(has_text="One"), target_position={"x": 40, "y": 4})
    eventually(lambda: ws.subject == "WEB-3: reorder")
    card(has_text="Two").drag_to(page.locator("#column-review"))
    expect(page.locator("#column-review .assignee")).to_contain_text("lead")
    page.reload()
    expect(titles(page, "todo")).to_have_text(["Three", "One"])


def test_cards_say_what_they_wait_for_and_the_countdown_starts_the_agent(page, ws):
    ws.do("update_settings", quiet_period=120)
    ws.new("Needy", skill="design", blocked_by=[ws.new("First")])
    expect(page.locator(".card", has_text="Needy").locator(".chip")).to_have_text(["waiting on WEB-1", "needs design"])
    page.get_by_role("button", name="starts in").click()
    eventually(lambda: ws.do("wait_for_work", by="pm")["run"])
    expect(page.get_by_text("pm is working")).to_be_visible()


def test_the_board_filters_by_assignee_and_shows_problems(page, ws):
    ws.new("Mine", assignee="ana")
    ws.hand_edit(ws.new("Typo"), status="reveiw")
    expect(page.locator(".problem")).to_contain_text("did you mean Review")
    expect(page.locator(".card .title")).to_have_text(["Typo", "Mine"])
    page.get_by_role("link", name="Me", exact=True).click()
    expect(page.locator(".card .title")).to_have_text(["Mine"])


def test_the_item_page_shows_the_plan_and_takes_comments_and_changes(page, ws):
    issue = ws.new("Accounts", description="- [ ] Sign up works, see WEB-2")
    ws.new("Table", parent=issue, skill="db")
    page.get_by_role("link", name="Accounts").click()
    expect(page.locator("#plan li")).to_contain_text("Table")
    expect(page.locator("#description a")).to_have_attribute("href", "/items/WEB-2")
    page.get_by_label("Comment", exact=True).fill("Looks **good**")
    page.get_by_role("button", name="Comment").click()
    expect(page.locator(".comment .prose strong")).to_have_text("good")
    page.get_by_label("Status").select_option("In progress")
    expect(page.locator("#history")).to_contain_text("Todo → In progress")
    ws.update(issue, assignee="qa")
    expect(page.get_by_label("Assignee")).to_have_value("qa")


def test_a_form_saved_over_a_commit_merges_or_shows_both_texts(page, served, ws):
    ref = ws.new("Old", description="Base")
    page.goto(f"{served.url}/items/{ref}")

    def edit_while(change, text):
        page.get_by_text("Edit", exact=True).click()
        page.get_by_label("Description").fill(text)
        change()
        page.get_by_role("button", name="Save").click()

    edit_while(lambda: (ws.hand_edit(ref, title="New"), expect(page.locator("h1")).to_have_text("New")), "Mine")
    expect(page.locator("#description")).to_have_text("Mine")
    assert ws.get(ref)["title"] == "New"

    edit_while(lambda: ws.update(ref, title="Newer", description="Theirs"), "Mine again")
    expect(page.locator(".conflict")).to_contain_text("Theirs")
    expect(page.get_by_label("Description")).to_have_value("Mine again")
    page.get_by_role("button", name="Save").click()
    expect(page.locator("#description")).to_have_text("Mine again")
    assert ws.get(ref)["title"] == "Newer"


def test_users_text_stays_text(page, served, ws):
    markup = "<img src=x onerror=alert(1)> [a](javascript:alert(1)) ![b](https://a.example/b.png) </textarea>"
    ref = ws.new(markup, description=markup, labels=["<b>"])
    ws.say(ref, markup)
    expect(titles(page, "todo")).to_have_text([markup])
    page.goto(f"{served.url}/items/{ref}")
    assert page.locator("main img, main b, main a[href^=javascript]").count() == 0
    expect(page.get_by_label("Description")).to_have_value(markup)


def test_signing_out_ends_the_session(page):
    page.get_by_role("button", name="Sign out").click()
    expect(page.locator("h1")).to_have_text("You are not signed in")
