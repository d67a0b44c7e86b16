"""The ways back in, under a stranger's requests, a failing chat service, an admin's tricks and the passing of time."""

import re
from datetime import timedelta

import pytest

from mustered.messaging import signin_links
from mustered.model.errors import Unauthenticated
from mustered.store import authentication
from mustered.store.session import DAEMON, Session
from mustered.store.state.credentials import Kind
from tests.support.browsers import browser, signed_in, signed_in_as, who
from tests.support.hosted import Hosted
from tests.support.telegram import Phone, refusal, telegram_service


@pytest.fixture
def phone(ws):
    """Ana has linked the account 7."""
    with telegram_service() as telegram:
        with Hosted(ws):  # A link needs the server's address.
            pass
        phone = Phone(ws, telegram)
        phone.link("ana", 7)
        yield phone


def links_after(phone, minutes):
    """What a request brings, so much later."""
    phone.ws.wait(minutes=minutes)
    Session.run(phone.ws.workspace, DAEMON, lambda session: signin_links.request(session, "ana"))
    return re.findall(r"#(link_\S+)", " ".join(phone.news(7)))


def use(ws, secret):
    return authentication.authenticate(ws.workspace, Kind.LINK, secret).handle


def test_a_stranger_neither_floods_a_phone_nor_leaves_its_owner_without_a_link(ws, phone):
    sent = [link for _ in range(6) for link in links_after(phone, 180)]
    assert (len(sent), use(ws, sent[0]), len(links_after(phone, 6))) == (3, "ana", 1)
    ws.do("unlink_chat", service="telegram")
    with pytest.raises(Unauthenticated):
        use(ws, sent[1])


def test_requests_do_not_pile_up_while_the_service_fails(ws, phone):
    phone.telegram.faults["sendMessage"] += [refusal(502, "Bad Gateway")] * 4
    assert [len(links_after(phone, 20)) for _ in range(5)] == [0, 0, 0, 0, 1]
    assert use(ws, *links_after(phone, 6)) == "ana"


def test_an_admin_who_uses_a_reset_link_cannot_pass_another_link_off_as_it(ws, hosted):
    ws.add("bo"), signed_in_as(hosted, "bo")
    taken = signed_in(hosted, signed_in_as(hosted, "ana").post("/api/members/bo/reset").json()["url"])
    for path, secret in (
        ("/join/", {"secret": taken.post("/api/signin-links").json()["url"].partition("#")[2]}),
        ("/signin-with-key", {"key": taken.post("/api/keys").json()["key"]}),
    ):
        assert "The reset link that ana made" in browser(hosted).post(path, data=secret, follow_redirects=True).text


def test_an_admin_reaches_no_owner_by_lowering_their_role_first(ws, hosted):
    ws.add("adm", role="admin"), ws.add("bo"), signed_in_as(hosted, "bo")
    ws.do("update_member", handle="bo", role="owner")
    admin, promotion = signed_in_as(hosted, "adm"), ws.head
    proposal = admin.patch("/api/members/bo", json={"role": "member", "propose": True}).json()["proposal"]
    tries = [
        admin.patch("/api/members/bo", json={"role": "member"}),
        admin.post("/api/undo", json={"commit": promotion}),
        admin.post(f"/api/proposals/{proposal}/accept"),
        admin.delete("/api/members/bo"),
        admin.post("/api/members/bo/reset"),
    ]
    assert [each.status_code for each in tries] == [403] * 5


def test_another_site_signs_nobody_in_and_asks_for_no_link(hosted):
    key, foreign = hosted.key("ana"), {"Origin": "https://elsewhere.example"}
    tries = [("/signin-with-key", {"key": key}), ("/signin-by-chat", {"who": "ana"})]
    assert [browser(hosted).post(path, data=data, headers=foreign).status_code for path, data in tries] == [403, 403]


def test_a_sign_in_lasts_while_it_is_used(ws, hosted):
    ana = signed_in_as(hosted, "ana")
    for _ in range(2):
        ws.wait(days=20)
        page = ana.get("/home")
        assert page.status_code == 200
        assert f"Max-Age={timedelta(days=30).total_seconds():.0f}" in page.headers["set-cookie"]
    assert "set-cookie" not in ana.get("/home").headers
    ws.wait(days=31)
    assert who(ana) is None


def test_an_admin_who_uses_an_invitation_cannot_pass_a_key_off_as_it(ws, hosted):
    ws.add("bo")
    link = signed_in_as(hosted, "ana").post("/api/members/bo/invitation").json()["url"]
    taken = signed_in(hosted, link)
    key = {"key": taken.post("/api/keys").json()["key"]}
    assert "Your invitation was used" in browser(hosted).post("/signin-with-key", data=key, follow_redirects=True).text
    ws.wait(days=31)
    assert browser(hosted).post("/signin-with-key", data=key).headers["location"] == "/"
