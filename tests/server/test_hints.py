from tests.support.browsers import signed_in_as
from tests.support.hosted import Hosted


def test_a_page_is_told_no_command_and_a_key_is(led):
    led.write("boards/NEW/items/NEW-1.abcdef.md", "---\ntitle: Lost\nstatus: todo\n---\n"), led.commit()
    with Hosted(led) as server:
        browser, key = server.http(), server.http("ana")
        assert "mustered signin" in browser.get("/home").text
        browser.get(led.do("create_signin_link")["url"])
        assert "mustered search" in key.get("/api/items/WEB-9").text
        assert "mustered search" not in browser.get("/items/WEB-9").text
        assert (
            browser.get("/api/items/WEB-9", headers={"X-CSRF-Token": "x"}).json()["error"]["hint"]
            == "look for it with Search"
        )
        assert "mustered board add" not in browser.get("/inbox").text
        assert '<a class="link" href="/settings/people">' in browser.get(f"/items/{led.new(skill='law')}").text
        problems = browser.get("/problems").text
        assert ("here is no board NEW" in problems, "mustered board add" in problems) == (True, False)


def test_a_member_is_told_whom_to_ask(led):
    led.add("bo"), led.type(ref := led.new(), priority="low")
    with Hosted(led) as server:
        bo = signed_in_as(server, "bo")
        refusals = [bo.patch("/api/limits", json={"limits": []}), bo.delete("/api/boards/WEB")]
        assert [each.json()["error"]["hint"] for each in refusals] == ["ask an operator", "ask one of them"]
        clash = bo.patch(f"/api/items/{ref}", json={"priority": "high"}).json()["error"]
        assert clash["hint"].startswith("ask whoever runs the server")


def test_proposing_is_advised_only_where_it_can_be_done(ws):
    ws.add("bo")
    with Hosted(ws) as server:
        bo = server.http("bo")
        assert bo.post("/api/resume").json()["error"]["hint"] == "ask one of them"
        assert "--propose" in bo.delete("/api/boards/WEB").json()["error"]["hint"]
    assert "--propose" not in ws.cli("run", "cancel", "abc", "--as", "dev", code=1).output
