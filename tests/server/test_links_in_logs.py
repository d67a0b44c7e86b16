"""A proxy logs each request's path and query, so no link that could pass through one has its secret there."""

from urllib.parse import urlsplit

import pytest

from mustered.store.disk.sqlite import set_meta
from mustered.store.state import state
from mustered.tracker.team.keys import SERVER_URL
from tests.support.browsers import browser, opened, signed_in, signed_in_as, who


@pytest.fixture
def server(ws, hosted):
    ws.add("bo"), ws.add("cy", role="admin")
    return hosted


def test_a_link_holds_its_secret_in_the_fragment(ws):
    ws.add("bo")
    with state.opened(ws.workspace) as db:
        set_meta(db, SERVER_URL, "https://board.example.com")
    remotely = {"member_id": ws.do("get_member", handle="ana")["id"]}
    links = [
        ws.do("invite_member", handle="bo"),
        ws.do("create_signin_link"),
        ws.do("create_signin_link", by="ana", caller=remotely),
    ]
    parts = [urlsplit(link["url"]) for link in links]
    assert [(part.path, part.query, part.fragment[:4]) for part in parts] == [
        ("/join/", "", "inv_"),
        ("/signin/", "", "link"),
        ("/join/", "", "link"),
    ]


def test_an_invitation_with_its_secret_in_the_path_still_works(server):
    link = server.ws.do("invite_member", handle="bo")["url"].replace("#", "")
    client = browser(server)
    assert (client.get(link).status_code, client.post(link).status_code, who(client)) == (200, 303, "bo")


@pytest.mark.parametrize(
    ("action", "arguments", "works"),
    [
        ("update_member", {"handle": "bo", "role": "owner"}, False),
        ("add_operator", {"handle": "bo"}, False),
        ("remove_member", {"handle": "cy"}, False),
        ("update_member", {"handle": "cy", "role": "member"}, False),
        ("update_member", {"handle": "bo", "name": "Bob"}, True),
    ],
)
def test_an_invitation_lasts_only_while_its_sender_who_has_seen_it_could_send_it(server, action, arguments, works):
    link = signed_in_as(server, "cy").post("/api/members/bo/invitation").json()["url"]
    server.ws.do(action, **arguments)
    assert opened(browser(server), link).status_code == (303 if works else 401)
    assert who(signed_in(server, server.ws.do("invite_member", handle="bo")["url"])) == "bo"
