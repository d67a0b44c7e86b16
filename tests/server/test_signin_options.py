"""Ways back in that need no terminal, and let no admin become someone unnoticed."""

import re

import pytest

from tests.support.browsers import browser, opened, signed_in, signed_in_as, who
from tests.support.clone import Clone, eventually
from tests.support.hosted import Hosted
from tests.support.telegram import TOKEN, telegram_service


@pytest.fixture(scope="module")
def server(module_home):
    """Ana is the owner and the operator, and adm an admin."""
    ws = Clone.init(module_home / "ws")
    ws.add("adm", role="admin"), ws.do("add_operator", handle="ana")
    with Hosted(ws) as served:
        yield served


@pytest.fixture(scope="module")
def admin(server):
    return signed_in_as(server, "adm")


def joined(server, handle, **fields):
    server.ws.add(handle, **fields)
    return signed_in_as(server, handle)


def reset(by, handle):
    made = by.post(f"/api/members/{handle}/reset")
    assert made.status_code == 201, made.text
    return made.json()["url"]


def told(server, handle):
    return " ".join(notice["text"] for notice in server.ws.do("get_inbox", by=handle)["notices"])


def test_the_last_sign_out_is_warned_of_and_a_key_is_a_way_back(server):
    bo = joined(server, "bo")
    assert "This is your only sign-in" in bo.get("/home").text
    key = bo.post("/api/keys").json()["key"]
    assert "This is your only sign-in" not in bo.get("/home").text
    bo.post("/api/signout")
    assert 'action="/signin-with-key"' in bo.get("/home").text
    for wrong in ("tsk_wrong", server.key("dev")):
        assert bo.post("/signin-with-key", data={"key": wrong}).status_code == 401
    assert (bo.post("/signin-with-key", data={"key": f" {key}\n"}).status_code, who(bo)) == (303, "bo")


def test_a_link_goes_to_a_linked_chat_and_a_reset_says_there_what_it_ends(server, admin):
    cy, stranger = joined(server, "cy"), browser(server)
    with telegram_service() as telegram:
        server.ws.do("connect_telegram", token=TOKEN, url=telegram.url)
        telegram.write(7, cy.post("/api/alerts/links/telegram/code").json()["code"])
        eventually(lambda: telegram.texts(7))
        cy.post("/api/signout")
        assert "your linked Telegram" in cy.get("/").text
        answers = {stranger.post("/signin-by-chat", data={"who": name}).text for name in ("@Cy", "cy", "adm", "nobody")}
        assert len(answers) == 1
        server.ws.wait(seconds=2)
        link = eventually(lambda: re.findall(r"http\S+#link_\S+", " ".join(telegram.texts(7))))[0]
        stored = b"".join(file.read_bytes() for file in server.ws.workspace.private.glob("state.db*"))
        assert link.partition("#")[2].encode() not in stored
        assert who(signed_in(server, link, cy)) == "cy"

        after = signed_in(server, reset(admin, "cy"))
        eventually(lambda: any("with a link that adm made" in text for text in telegram.texts(7)))
        assert [each["account"] for each in after.get("/api/alerts/links").json()["items"]] == [None, None]
        server.ws.do("disconnect_telegram")


def test_someone_whose_removal_was_undone_is_let_back_in(server, admin):
    di = joined(server, "di")
    admin.delete("/api/members/di")
    assert admin.post("/api/undo", json={"commit": server.ws.head}).status_code == 200
    assert (who(di), "reset your sign-in" in di.get("/").text) == (None, True)
    people = admin.get("/settings/people").text
    assert ("has no way to sign in" in people, "POST /api/members/di/reset" in people) == (True, True)
    link = reset(admin, "di")
    assert (who(signed_in(server, link, di)), opened(browser(server), link).status_code) == ("di", 401)


def test_a_reset_is_public_ends_nothing_in_silence_and_hands_over_no_chat_or_operators_right(server, admin):
    ws, ed = server.ws, joined(server, "ed")
    ws.do("add_operator", handle="ed"), ws.do("connect_agent", handle="pm", runtime="mcp")
    key, thread = server.http("ed"), ed.post("/api/chat", json={"text": "Between us"}).json()["id"]
    link = reset(admin, "ed")
    assert (who(ed), "adm made a link that resets your sign-in" in ed.get("/home").text) == ("ed", True)

    taken = signed_in(server, link)
    assert (taken.get("/api/chat").json()["items"], taken.get(f"/api/chat/{thread}").status_code) == ([], 404)
    assert "ed" not in ws.do("list_operators")["items"]
    for refused in (ed.get("/home"), key.get("/api/items")):
        assert (refused.status_code, "with a link that adm made" in refused.text) == (401, True)
    taken.post("/api/inbox/read")
    assert "operator's rights" in told(server, "ana")
    assert "adm made a link for ed" in taken.get("/settings/people").text

    ws.do("add_operator", handle="adm"), ws.do("add_operator", handle="ed")
    assert [each.post("/api/members/ed/chats/unlock").status_code for each in (admin, taken)] == [403, 403]
    ws.do("remove_operator", handle="adm")
    assert signed_in_as(server, "ana").post("/api/members/ed/chats/unlock").status_code == 200
    assert taken.get(f"/api/chat/{thread}").status_code == 200


def test_a_reset_ends_when_it_is_cancelled_or_its_person_signs_in_or_outgrows_its_maker(server, admin):
    flo = joined(server, "flo")
    for end in (
        lambda: flo.delete("/api/members/me/reset"),
        lambda: signed_in_as(server, "flo"),
        lambda: server.ws.do("update_member", handle="flo", role="owner"),
    ):
        link = reset(admin, "flo")
        end()
        assert (opened(browser(server), link).status_code, who(flo)) == (401, "flo")


def test_only_an_owner_or_an_operator_resets_an_admin_or_owner(server, admin):
    gus = joined(server, "gus")
    tries = [(gus, "adm"), (admin, "ana"), (admin, "adm"), (admin, "dev")]
    assert [by.post(f"/api/members/{handle}/reset").status_code for by, handle in tries] == [403, 403, 409, 409]
    server.ws.do("add_operator", handle="gus")
    reset(gus, "ana")
    assert server.ws.cli("member", "reset", "ana", "--cancel").exit_code == 0
    assert who(signed_in(server, server.ws.cli("member", "reset", "gus").stdout.strip())) == "gus"
