"""A link for someone else, opened in a browser that is signed in."""

import re

import pytest

from tests.support.browsers import browser, opened, signed_in, signed_in_as, who
from tests.support.clone import Clone
from tests.support.served import Served


@pytest.fixture(scope="module")
def server(module_home):
    with Served(Clone.init(module_home / "ws")) as served:
        yield served


@pytest.mark.parametrize("action", ["invite_member", "create_signin_link"])
def test_it_changes_nobody_and_stays_good(server, action):
    server.ws.add(handle := action[:6])
    ana, link = signed_in_as(server, "ana"), server.ws.do(action, handle=handle)["url"]
    asked = opened(ana, link)
    assert who(ana) == "ana"
    assert f"This link is for {handle}" in asked.text
    assert who(signed_in(server, link)) == handle


def test_changing_over_is_a_choice_and_ends_the_first_sign_in(server):
    server.ws.add("bo")
    shared, earlier = signed_in_as(server, "ana"), browser(server)
    earlier.cookies.update(shared.cookies)
    asked = opened(shared, server.ws.do("invite_member", handle="bo")["url"]).text
    fields = dict(re.findall(r'type="hidden" name="(\w+)" value="([^"]*)"', asked))
    assert shared.post(re.search(r'action="([^"]+)"', asked)[1], data=fields).status_code == 303
    assert (who(shared), who(earlier)) == ("bo", None)


def test_whoever_opens_their_used_invitation_again_is_led_to_the_board(server):
    server.ws.add("cy")
    cy = signed_in(server, link := server.ws.do("invite_member", handle="cy")["url"])
    again = opened(cy, link).text
    assert ("You are signed in as cy" in again, "Go to the board" in again) == (True, True)
