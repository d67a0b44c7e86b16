import re

from playwright.sync_api import expect

from tests.support.browser import titles
from tests.support.clone import eventually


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
    expect(titles(page, "todo")).to_have_text(["Three", "One", "Two"])
    card(has_text="Two").drag_to(page.locator("#column-review"))
    expect(page.locator("#column-review .assignee")).to_contain_text("lead")
    page.reload()
    expect(titles(page, "todo")).to_have_text(["Three", "One"])


def test_cards_say_what_they_wait_for_and_the_countdown_starts_the_agent(page, ws):
    ws.do("update_settings", quiet_period=120), ws.do("connect_agent", handle="pm", runtime="mcp")
    ws.new("Needy", skill="design", blocked_by=[ws.new("First")])
    expect(page.locator(".card", has_text="Needy").locator(".chip")).to_have_text(["waiting on WEB-1", "needs design"])
    page.get_by_role("button", name="starts in").click()
    eventually(lambda: ws.do("wait_for_work", by="pm")["run"])
    page.get_by_text("pm is working").click()
    expect(page.locator("main h1")).to_have_text("WEB-1 First")


def test_the_board_filters_by_assignee_and_shows_problems(page, ws):
    ws.new("Mine", assignee="ana")
    ws.hand_edit(ws.new("Typo"), status="reveiw")
    expect(page.locator(".problem")).to_contain_text("did you mean Review")
    expect(page.locator(".card .title")).to_have_text(["Typo", "Mine"])
    page.get_by_role("link", name="Me", exact=True).click()
    expect(page.locator(".card .title")).to_have_text(["Mine"])


def test_filters_are_kept_in_the_url(page, ws):
    ws.new("Dark mode", labels=["ui"]), ws.new("Dark launch"), ws.new("Light mode", labels=["ui"])
    page.get_by_label("Label", exact=True).select_option("ui")
    page.get_by_label("Filter").fill("dar")
    expect(titles(page, "todo")).to_have_text(["Dark mode"])
    page.reload()
    expect(titles(page, "todo")).to_have_text(["Dark mode"])
    page.get_by_role("link", name="People").click()
    expect(page.locator(".card")).to_have_count(0)
    assert page.url.endswith("?label=ui&q=dar&assignee=people")


def test_a_long_press_drags_a_card_on_a_touch_screen(visit, served, ws):
    ref = ws.new("One")
    page = visit(served.signin, has_touch=True)
    screen = page.context.new_cdp_session(page)

    def touch(kind, *targets):
        boxes = [page.locator(target).bounding_box() for target in targets]
        points = [{"x": box["x"] + 60, "y": box["y"] + 30} for box in boxes]
        screen.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})

    touch("touchStart", ".card")
    expect(page.locator(".ghost")).to_be_visible()
    touch("touchMove", "#column-in-progress")
    expect(page.locator("#column-in-progress")).to_have_attribute("data-drop", "inside")
    touch("touchEnd")
    eventually(lambda: ws.get(ref)["status"] == "in-progress")


def test_a_bulk_edit_says_how_many_runs_it_starts_and_is_one_commit(page, go, ws):
    ws.do("connect_agent", handle="pm", runtime="mcp")
    refs = [ws.new(title, status="backlog") for title in ("One", "Two", "Three")]
    go("/boards/WEB?view=list")
    for ref in refs[:2]:
        page.get_by_label(f"Select {ref}").check()
    page.get_by_label("Move to").select_option("Todo")
    expect(page.locator("#bulk output")).to_have_text("Starts 2 runs")
    before = ws.head
    page.get_by_role("button", name="Apply").click()
    expect(titles(page, "todo")).to_have_text(["One", "Two"])
    assert ws.git("rev-parse", "HEAD^") == before


def test_a_long_column_loads_as_it_scrolls_and_keeps_its_place(page, ws):
    for n in range(70):
        ws.write(f"boards/WEB/idea-{n:02}.md", f"---\nstatus: backlog\n---\n# Idea {n}\n")
    ws.commit()
    expect(titles(page, "backlog")).to_have_count(50)
    page.locator("#column-backlog .more").scroll_into_view_if_needed()
    expect(titles(page, "backlog")).to_have_count(70)
    cards = page.locator("#column-backlog .cards")
    place = cards.evaluate("cards => cards.scrollTop")
    ws.new("Elsewhere")
    expect(titles(page, "todo")).to_have_text(["Elsewhere"])
    assert cards.evaluate("cards => cards.scrollTop") == place > 0


def test_the_slider_shows_the_board_on_a_past_day(page, ws):
    ws.wait(days=-3)
    ref = ws.new("Old")
    ws.wait(days=3)
    ws.move(ref, "done"), ws.new("New")
    expect(titles(page, "todo")).to_have_text(["New"])
    page.get_by_label("Day").fill("-2")
    expect(titles(page, "todo")).to_have_text(["Old"])
    expect(page.locator(".slider")).to_contain_text("As it was on")
    expect(page.locator("form.add")).to_have_count(0)
    page.get_by_label("Day").fill("0")
    expect(titles(page, "done")).to_have_text(["Old"])


def test_two_people_see_each_others_changes(page, visit, ws):
    ws.add("bo")
    other = visit(ws.do("invite_member", handle="bo")["url"])
    other.get_by_role("button").click()
    other.wait_for_url(lambda url: "/join/" not in url)
    other.get_by_label("Add an issue to Todo").fill("From Bo")
    other.keyboard.press("Enter")
    page.locator(".card", has_text="From Bo").drag_to(page.locator("#column-done"))
    expect(titles(other, "done")).to_have_text(["From Bo"])
    assert [event["actor"] for event in ws.events(ref="WEB-1")][:2] == ["bo", "ana"]
    ws.do("remove_member", handle="bo")
    # Which it says depends on whether the daemon has revoked the sign-in yet.
    expect(other.locator("h1")).to_have_text(re.compile("You are not signed in|was removed"))
    ws.tick(), other.reload()
    expect(other.locator("h1")).to_have_text("You are not signed in")


def test_titles_typed_faster_than_the_server_answers_are_all_filed_whole(page, ws):
    page.get_by_label("Add an issue to Todo").focus()
    page.keyboard.type("First thing\nSecond thing\nThird thing\n", delay=10)
    expect(titles(page, "todo")).to_have_text(["First thing", "Second thing", "Third thing"])


def test_the_list_keeps_the_filter_and_a_deleted_card_leaves_the_selection(page, go, ws):
    refs = [ws.new(title, assignee="ana") for title in ("One", "Two")]
    ws.new("Not mine")
    go("/boards/WEB?assignee=me")
    page.get_by_role("link", name="List").click()
    page.wait_for_url(lambda url: "view=list" in url)
    expect(titles(page, "todo")).to_have_text(["One", "Two"])
    for ref in refs:
        page.get_by_label(f"Select {ref}").check()
    ws.do("delete_item", ref=refs[0])
    expect(page.locator("#bulk strong")).to_have_text("1 selected")


def test_the_slider_reaches_no_further_back_than_the_history(page, ws):
    ws.hand_edit(ws.new("Imported"), created="2001-01-01T00:00:00Z", title="Old")
    expect(titles(page, "todo")).to_have_text(["Old"])
    expect(page.get_by_label("Day")).to_have_count(0)
