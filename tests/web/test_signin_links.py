from playwright.sync_api import expect


def test_no_address_that_a_browser_asks_for_holds_a_links_secret(page, served, ws):
    asked = []
    page.on("request", lambda request: asked.append(request.url.partition("#")[0] + request.headers.get("referer", "")))
    ws.add("bo")
    invitation = ws.do("invite_member", handle="bo")["url"]
    page.goto(invitation.partition("#")[0])
    expect(page.get_by_role("heading")).to_have_text("This link is incomplete")
    page.goto(invitation)
    page.get_by_role("button", name="Join").click()
    page.get_by_role("button", name="Sign ana out, and continue as bo").click()
    page.wait_for_url(f"{served.url}/boards/WEB")
    assert page.request.get(f"{served.url}/api/members/me").json()["handle"] == "bo"

    # As a link is written for a public address. It takes no click.
    link = ws.do("create_signin_link", handle="ana")["url"].replace("/signin/", "/signin/#")
    page.goto("about:blank"), page.context.clear_cookies()
    page.goto(link, wait_until="commit")
    page.wait_for_url(f"{served.url}/boards/WEB")
    assert page.request.get(f"{served.url}/api/members/me").json()["handle"] == "ana"
    secrets = [each.partition("#")[2] for each in (invitation, link)]
    assert asked and [url for url in asked for secret in secrets if secret in url] == []


def test_a_new_link_works_in_the_tab_that_refused_the_old_one(visit, served, ws):
    ws.add("bo")
    old, new = (ws.do("invite_member", handle="bo")["url"] for _ in range(2))
    page = visit(old)
    page.get_by_role("button", name="Join").click()
    expect(page.get_by_role("heading")).to_contain_text("used already")
    page.goto(new)
    assert page.get_by_role("button", name="Join").is_visible()
