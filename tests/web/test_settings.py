from playwright.sync_api import expect

from tests.support.clone import eventually, git
from tests.support.served import Served


def shown_once(page):
    expect(page.locator("#result")).to_be_visible()
    text = page.locator("#result pre").inner_text()
    page.get_by_role("button", name="Done").click()
    return text


def change(field, value):
    field.fill(value)
    field.press("Tab")


def test_an_invited_person_joins_and_gets_what_their_role_allows(page, go, visit, served, ws):
    go("/settings/people")
    for label, value in {"Their name": "Bo Chen", "Handle": "bo", "Email": "bo@example.com"}.items():
        page.get_by_label(label).fill(value)
    page.get_by_role("button", name="Make an invitation").click()
    bo = visit(shown_once(page))
    bo.get_by_role("button").click()
    expect(bo.locator("#board")).to_be_visible()
    bo.goto(f"{served.url}/settings/boards")
    expect(bo.get_by_role("button", name="Add column")).to_be_disabled()
    page.locator("#person-bo").get_by_label("Role").select_option("Admin")
    expect(bo.get_by_role("button", name="Add column")).to_be_enabled()


def test_columns_and_boards_are_edited(page, go, ws):
    def names():
        return [column["name"] for column in ws.do("get_board", board="WEB")["columns"]]

    go("/settings/boards")
    page.get_by_label("A new column for WEB").fill("Staging")
    page.keyboard.press("Enter")
    page.locator("#column-WEB-staging").get_by_role("button", name="Earlier").click()
    change(page.get_by_label("Name of Backlog"), "Ideas")
    page.locator("#column-WEB-in-progress").get_by_role("button", name="Remove").click()
    page.locator("#confirm").get_by_role("button", name="Remove").click()
    eventually(lambda: page.title() and names() == ["Ideas", "Todo", "Staging", "Review", "Done"])
    page.get_by_label("Key", exact=True).fill("OPS")
    page.get_by_role("button", name="Add board").click()
    page.wait_for_url("**/boards/OPS")


def test_settings_and_limits_are_saved_and_a_bad_value_is_explained(page, go, ws):
    go("/settings")
    page.get_by_label("Time zone").fill("Mars/Olympus")
    page.get_by_label("Organization", exact=True).fill("Initech")
    page.get_by_role("button", name="Save").click()
    expect(page.locator("#toast")).to_contain_text("Mars/Olympus")
    page.get_by_label("Time zone").fill("Europe/Lisbon")
    page.get_by_role("button", name="Save").click()
    expect(page.locator(".switcher summary")).to_have_text("Initech")
    go("/settings/limits")
    change(page.locator("#field-daily_dollars"), "7.5")
    eventually(lambda: {each["name"]: each["value"] for each in ws.do("get_limits")["limits"]}["daily_dollars"] == 7.5)


def test_the_first_sync_asks_and_then_the_state_shows(page, go, ws):
    git(ws.path.parent, "init", "-q", "--bare", "remote.git")
    ws.git("remote", "add", "origin", "../remote.git")
    go("/settings")
    page.get_by_role("button", name="Sync now").click()
    expect(page.locator("#confirm")).to_contain_text("remote.git")
    page.locator("#confirm").get_by_role("button", name="Sync now").click()
    expect(page.locator("#sidebar footer")).to_contain_text("In sync")
    assert git(ws.path.parent / "remote.git", "rev-parse", "main") == ws.head


def test_the_profile_gives_keys_and_a_link_for_another_device(page, go, visit, served):
    go("/settings/profile")
    page.get_by_role("button", name="Make a key").click()
    header = {"Authorization": f"Bearer {shown_once(page)}"}
    assert served.http().get("/api/members/me", headers=header).json()["handle"] == "ana"
    page.get_by_role("button", name="Revoke").click()
    expect(page.locator("#keys li")).to_have_count(0)
    assert served.http().get("/api/members/me", headers=header).status_code == 401
    page.get_by_role("button", name="Get a link for another device").click()
    phone = visit(shown_once(page))
    phone.get_by_role("button", name="Sign in").click()
    expect(phone.locator("#board")).to_be_visible()
    page.locator(".switcher summary").click()
    page.get_by_role("button", name="Sign out", exact=True).click()
    expect(page.locator("h1")).to_have_text("You are not signed in")
    phone.reload()
    expect(phone.locator("#board")).to_be_visible()


def test_an_organization_is_created_and_switched_to(visit, ws, stack, tmp_path):
    both = stack.enter_context(Served(ws.init(tmp_path / "first"), "--organizations", str(tmp_path / "more")))
    page = visit(both.signin)
    page.locator(".switcher summary").click()
    page.get_by_role("button", name="New organization").click()
    page.get_by_label("Organization name").fill("Initech")
    page.get_by_role("button", name="Create").click()
    page.wait_for_url("**/o/initech/boards/*")
    page.get_by_label("Add an issue to Todo").fill("Only here")
    page.keyboard.press("Enter")
    expect(page.locator(".card .assignee")).to_contain_text("pm")
    page.locator(".switcher summary").click()
    page.locator(".menu").get_by_role("link", name="Acme").click()
    expect(page.locator(".switcher summary")).to_have_text("Acme")
    expect(page.locator(".card")).to_have_count(0)


def test_a_secret_never_reaches_the_address_without_the_script(browser, served, stack):
    page = stack.enter_context(browser.new_context(java_script_enabled=False)).new_page()
    page.goto(served.signin), page.goto(f"{served.url}/settings/profile")
    page.get_by_label("What the key is for").fill("private")
    with page.expect_console_message(lambda message: "form-action" in message.text):
        page.get_by_role("button", name="Make a key").click(no_wait_after=True)
    assert "private" not in page.url
