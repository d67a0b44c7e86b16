from tests.support.hosted import Hosted


def test_a_page_is_told_no_command_and_a_key_is(led):
    led.write("boards/NEW/items/NEW-1.abcdef.md", "---\ntitle: Lost\nstatus: todo\n---\n"), led.commit()
    with Hosted(led) as server:
        browser, key = server.http(), server.http("ana")
        assert "mustered signin" in browser.get("/home").text
        browser.get(led.do("create_signin_link")["url"])
        assert "mustered search" in key.get("/api/items/WEB-9").text
        assert "mustered search" not in browser.get("/items/WEB-9").text
        assert browser.get("/api/items/WEB-9", headers={"X-CSRF-Token": "x"}).json()["error"]["hint"] is None
        assert "mustered board add" not in browser.get("/inbox").text
        assert '<a class="link" href="/settings/people">' in browser.get(f"/items/{led.new(skill='law')}").text
        problems = browser.get("/problems").text
        assert ("here is no board NEW" in problems, "mustered board add" in problems) == (True, False)
