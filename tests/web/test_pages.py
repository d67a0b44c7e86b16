"""The inbox, timeline, search, values, guidelines, problems and proposals."""

from playwright.sync_api import expect

from tests.support.clone import eventually


def test_the_inbox_takes_an_answer_and_remembers_what_was_read(page, go, ws):
    ref = ws.new()
    ws.do("ask", by="pm", ref=ref, question="Which host?"), ws.say(ref, "@ana look", by="pm")
    go("/inbox")
    count = page.get_by_role("link", name="Inbox").locator(".count")
    expect(count).to_have_text("2")
    page.get_by_label("Answer to WEB-2").fill("Our own")
    page.get_by_role("button", name="Answer").click()
    expect(count).to_have_text("1")
    assert ws.get(ref)["waiting_on"] == []
    page.get_by_role("button", name="Mark as read").click()
    expect(count).to_have_count(0)
    expect(page.locator("#read")).to_contain_text("@ana look")


def test_the_timeline_shows_a_run_live_and_folds_it_to_one_line(page, go, ws):
    ref = ws.new(skill="db")
    go("/timeline")
    eventually(lambda: ws.do("wait_for_work", by="dev")["run"])
    expect(page.locator("#live")).to_contain_text("dev on WEB-1")
    ws.say(ref, "Built it", by="dev"), ws.move(ref, "review", by="dev"), ws.do("end_run", by="dev")
    expect(page.locator("#live")).to_have_count(0)
    page.get_by_role("link", name="Agents").last.click()
    expect(page.locator(".history > li")).to_have_count(1)
    expect(page.get_by_text("Built it")).to_be_hidden()
    page.locator(".history summary").click()
    expect(page.get_by_text("Built it")).to_be_visible()


def test_search_finds_comments_as_you_type(page, go, ws):
    ws.say(ws.new("Billing"), "We chose invoices"), ws.new("Other")
    go("/search")
    page.get_by_label("Search").fill("invoices")
    expect(page.locator("#results .title")).to_have_text(["Billing"])
    expect(page.locator("#results mark")).to_have_text("invoices")


def test_values_are_added_changed_and_deleted(page, go, ws):
    go("/boards/WEB/values")
    expect(page.get_by_text("Not for secrets")).to_be_visible()
    page.get_by_label("Key", exact=True).fill("region"), page.get_by_label("Value").fill("eu")
    page.get_by_role("button", name="Add").click()
    page.get_by_label("region").fill("us")
    page.keyboard.press("Tab")
    eventually(lambda: ws.do("get_value", key="region")["value"] == "us")
    page.get_by_label("Key", exact=True).fill("region")
    expect(page.get_by_label("Key", exact=True)).to_have_js_property("validationMessage", "This exists already.")
    page.get_by_role("button", name="Delete").click()
    expect(page.get_by_text("No values yet")).to_be_visible()


def test_a_template_update_merges_with_the_boards_own_edits(page, go, ws):
    for path in ("guidelines/.template/WEB.md", "guidelines/WEB.md"):
        ws.replace(path, "From need to release", "An older heading")
    ws.commit()
    go("/boards/WEB/guidelines")
    page.locator("#own").get_by_role("button", name="Edit").click()
    box = page.get_by_label("The board's guidelines")
    box.fill(box.input_value() + "\n\nNever ship on a Friday.")
    page.get_by_role("button", name="Save").click()
    expect(page.locator("#own .shown")).to_contain_text("Friday")
    page.get_by_text("The pipeline template has improved").click()
    page.get_by_role("button", name="Take the update").click()
    expect(page.locator("#update")).to_have_count(0)
    text = ws.do("get_guidelines", scope="WEB")["text"]
    assert ("From need to release" in text, "Friday" in text, "An older heading" in text) == (True, True, False)


def test_a_problem_shows_its_place_and_its_fix(page, ws):
    ws.hand_edit(ws.new(), status="reveiw")
    page.locator("#first-problem a").click()
    expect(page.locator("#problems .panel")).to_contain_text(f"{ws.get('WEB-1')['path']}:")
    ws.hand_edit("WEB-1", status="review")
    expect(page.get_by_text("No problems")).to_be_visible()


def test_a_proposal_says_what_it_sets_off_and_is_accepted(page, go, ws):
    ws.new(skill="docs")
    ws.do("update_member", by="lead", handle="qa", skills=["qa", "docs"], propose=True)
    go("/proposals")
    page.locator("#proposals .title").click()
    expect(page.locator("#effects")).to_contain_text("WEB-1 goes to qa")
    page.get_by_role("button", name="Accept").click()
    expect(page.get_by_text("No open proposals")).to_be_visible()
    eventually(lambda: ws.get("WEB-1")["assignee"] == "qa")


def test_a_member_who_may_not_accept_a_proposal_is_told_why(visit, served, ws):
    ws.add("bo"), ws.do("set_guidelines", by="lead", scope="organization", text="Be brief.", propose=True)
    bo = visit(ws.do("create_signin_link", handle="bo")["url"])
    bo.goto(f"{served.url}/proposals/{ws.do('list_proposals')['items'][0]['name']}")
    expect(bo.locator("#decision")).to_contain_text("only admins")
    expect(bo.locator("#decision button")).to_have_count(0)


def test_on_a_phone_the_work_comes_first_and_a_menu_leads_everywhere(visit, served, ws):
    ws.new("Late", due="2020-01-05", description="Text"), ws.do("pause")
    page = visit(served.signin, viewport={"width": 375, "height": 700})
    expect(page.locator(".card")).to_be_in_viewport(ratio=1)
    expect(page.locator(".card .urgent")).to_have_text("due Jan 5, 2020")
    page.get_by_role("button", name="Hide these steps").click(), page.reload()
    expect(page.locator("#steps")).to_be_hidden()
    page.locator("#paused").get_by_role("button", name="Resume").click()
    expect(page.locator("#paused")).to_have_count(0)
    page.get_by_role("link", name="Late").click()
    expect(page.get_by_label("Status")).to_be_in_viewport()
    page.get_by_role("button", name="Menu").click()
    page.get_by_role("link", name="Settings").click()
    page.wait_for_url("**/settings")
