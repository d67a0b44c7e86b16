"""Links, invitations and sessions."""

import pytest

from mustered.tracker.sync.leadership import NotLeader
from tests.support.browsers import browser, opened, signed_in, signed_in_as, who
from tests.support.clone import Clone
from tests.support.served import Served


@pytest.fixture(scope="module")
def server(module_home):
    with Served(Clone.init(module_home / "ws")) as served:
        yield served


def invite(server, handle, **fields):
    server.ws.add(handle, **fields)
    return server.ws.cli("member", "invite", handle).stdout.strip()


def made_ago(server, action, handle, **age):
    past = Clone(server.ws.path)
    past.wait(**{unit: -amount for unit, amount in age.items()})
    return past.do(action, handle=handle)["url"]


def test_an_invitation_outlives_a_preview_and_works_once(server):
    link, previewer = invite(server, "bo"), browser(server)
    assert (previewer.get(link).status_code, previewer.head(link).status_code, who(previewer)) == (200, 200, None)
    assert who(signed_in(server, link)) == "bo"
    again = opened(browser(server), link)
    assert (again.status_code, "used already" in again.text) == (401, True)


@pytest.mark.parametrize(("action", "hours"), [("invite_member", 7 * 24), ("create_signin_link", 24)])
def test_links_expire(server, action, hours):
    server.ws.add(handle := f"late{hours}")
    assert opened(browser(server), made_ago(server, action, handle, hours=hours)).status_code == 401
    assert opened(browser(server), made_ago(server, action, handle, hours=hours - 1)).status_code == 303


def test_an_invitation_ends_with_a_newer_one_or_any_sign_in(server):
    first = invite(server, "cy")
    second = server.ws.do("invite_member", handle="cy")["url"]
    assert opened(browser(server), first).status_code == 401
    signed_in_as(server, "cy")
    assert opened(browser(server), second).status_code == 401


def test_an_invitation_is_no_way_to_act_as_someone_who_is_here_already(server):
    ws = server.ws
    admin = signed_in(server, invite(server, "adm", role="admin"))
    signed_in(server, invite(server, "joined"))
    ws.add("keyed"), server.key("keyed"), ws.add("op"), ws.do("add_operator", handle="op")
    ws.add("boss", role="owner"), ws.add("fresh")
    statuses = {
        handle: admin.post(f"/api/members/{handle}/invitation").status_code
        for handle in ("joined", "keyed", "op", "boss", "dev", "fresh")
    }
    assert statuses == {"joined": 403, "keyed": 403, "op": 403, "boss": 403, "dev": 409, "fresh": 201}


@pytest.mark.parametrize(
    ("email", "words"), [("nonsense", "not an email"), ("ANA@example.com", "belongs to ana"), ("a@b.c,d@e.f", "one")]
)
def test_an_invitations_address_is_checked(server, email, words):
    server.ws.add(handle := f"typo{len(email)}")
    assert words in server.ws.cli("member", "invite", handle, "--email", email, code=1).stderr


def test_a_link_for_another_device_outlives_a_preview_and_each_device_signs_out_alone(server):
    laptop = signed_in(server, invite(server, "di"))
    link = laptop.post("/api/signin-links").json()["url"]
    assert "set-cookie" not in browser(server).get(link).headers
    phone = signed_in(server, link)
    assert (who(phone), opened(browser(server), link).status_code) == ("di", 401)
    assert laptop.post("/api/signin-links", json={"handle": "ana"}).status_code == 403
    assert phone.post("/api/signout").status_code == 200
    assert (who(phone), who(laptop)) == (None, "di")


def test_a_locked_out_owner_gets_a_link_from_the_cli(server):
    link = server.ws.cli("signin", "ana").stdout.strip()
    assert "set-cookie" not in browser(server).head(link).headers
    assert who(signed_in(server, link)) == "ana"


def test_one_kind_of_secret_does_not_pass_for_another(server):
    secrets = [invite(server, "ed").rpartition("#")[2], server.key("ana")]
    (cookie,) = signed_in_as(server, "ana").cookies.jar
    for secret in secrets:
        assert browser(server).get(f"/signin/{secret}").status_code == 401
        assert browser(server).get("/api/items", headers={"Cookie": f"{cookie.name}={secret}"}).status_code == 401
    assert browser(server).get("/api/items", headers={"Authorization": f"Bearer {cookie.value}"}).status_code == 401


def test_ten_failed_sign_ins_hold_that_address_back_and_use_no_link_up(server):
    guesser, link = browser(server), invite(server, "flo")
    tries = [guesser.get("/signin/link_wrong") if n % 2 else guesser.post("/join/inv_wrong") for n in range(11)]
    assert [response.status_code for response in tries] == [401] * 10 + [429]
    assert opened(guesser, link).status_code == 429
    assert who(signed_in(server, link)) == "flo"


@pytest.mark.parametrize("how", ["action", "hand"])
def test_removal_ends_every_credential_at_once_and_a_namesake_inherits_none(server, how):
    ws, handle = server.ws, f"gone-by-{how}"
    page = signed_in(server, invite(server, handle))
    api, link = server.http(handle), ws.do("create_signin_link", handle=handle)["url"]
    invitation, head = ws.do("invite_member", handle=handle)["url"], ws.head
    ws.do("add_operator", handle=handle)
    with page.stream("GET", "/events", timeout=10) as events:
        lines = events.iter_lines()
        next(lines)
        if how == "hand":
            ws.git("rm", "-q", f"members/{handle}.md"), ws.commit()
        else:
            ws.do("remove_member", handle=handle)
        assert (who(page), who(api)) == (None, None)
        assert "data: changed" in list(lines), "the stream ends"
    ws.add(handle)
    refused = [
        *(page.get(path) for path in ("/", "/events", "/api/items", "/api/organizations", "/api/files/x")),
        api.get("/api/items", params={"at": head}),
        api.post("/api/items", json={"title": "x", "propose": True}),
        api.post("/mcp"),
        browser(server).get(link),
        opened(browser(server), invitation),
    ]
    assert [response.status_code for response in refused] == [401] * len(refused)
    assert handle not in ws.do("list_operators")["items"]
    assert handle not in [key["handle"] for key in ws.do("list_keys")["items"]]


def test_a_browsers_write_needs_its_own_csrf_token_at_every_door(server):
    ana, other = signed_in_as(server, "ana"), signed_in_as(server, "ana")
    for token in ("", other.headers["X-CSRF-Token"]):
        for path in ("/api/items", "/api/preview", "/api/organizations", "/api/signout", "/api/work"):
            refusal = ana.post(path, json={}, headers={"X-CSRF-Token": token})
            assert (refusal.status_code, "did not come from" in refusal.text) == (403, True)
    assert ana.post("/mcp").status_code == 401


def test_another_site_cannot_sign_a_browser_in(server):
    link = invite(server, "gus")
    for origin in ("https://evil.example", "http://127.0.0.1:1", "null", "http://["):
        assert (
            browser(server).post(link, data={"secret": link.partition("#")[2]}, headers={"Origin": origin}).status_code
            == 403
        )
    assert (
        browser(server).post(link, data={"secret": link.partition("#")[2]}, headers={"Origin": server.url}).status_code
        == 303
    )


def test_every_page_has_a_strict_content_security_policy(server):
    ana = signed_in_as(server, "ana")
    for response in (ana.get("/"), ana.get("/nothing"), browser(server).get("/"), ana.get("/join/inv_x")):
        assert set(response.headers["content-security-policy"].split("; ")) == {
            *("default-src 'self'", "object-src 'none'", "base-uri 'none'"),
            *("form-action 'self'", "frame-ancestors 'none'"),
        }
        assert response.headers["referrer-policy"] == "same-origin"
        assert response.headers["x-content-type-options"] == "nosniff"


def test_markdown_brings_no_script_and_no_remote_image(server):
    text = "<script>1</script> <img src=x> [a](javascript:alert(1)) ![b](https://x.example/p.png) ![c](//x.example/p)"
    html = signed_in_as(server, "ana").post("/api/preview", json={"text": text}).json()["html"]
    assert [part for part in ("<script", "<img", 'href="javascript') if part in html] == []
    assert '<a href="https://x.example/p.png">b</a>' in html


def test_a_server_that_does_not_lead_also_drops_a_removed_members_keys(team):
    team.bo.do("create_key", handle="qa")
    assert len(team.bo.do("list_keys")["items"]) == 1
    team.ana.do("remove_member", handle="qa"), team.sync()
    with pytest.raises(NotLeader):
        team.bo.tick()
    team.ana.git("revert", "--no-edit", "HEAD"), team.sync()
    assert team.bo.do("list_keys")["items"] == []
