"""Files can be written by hand, so a name may hold anything that means something in a URL."""

import html
import re

import pytest

from mustered.cli import rest_client
from mustered.cli.server_login import Login
from mustered.model.url_segments import segment
from tests.support.browsers import signed_in_as
from tests.support.clone import Clone
from tests.support.features import ACTIONS
from tests.support.served import Served

FILE_NAME = "c#?a=%41;{b}+ü.x"
ROUTINE = "für alle v1.2"
KEYS = ("a/b", "/a//b/", "c#", "a?b=c", "%2F", "a;b", "{key}", "a b", ".", "..", "-", "ü")


@pytest.fixture(scope="module")
def served(module_home):
    ws = Clone.init(module_home / "ws")
    for name in (FILE_NAME, "-"):
        ws.write(f"skills/{name}.md", "Do it well.\n")
        ws.write(f"boards/WEB/recurring/{name}.md", "---\ntitle: Tidy\nschedule: daily at 9am\n---\n")
        ws.write(f"boards/WEB/milestones/{name}.md", f"---\ntitle: 'Ship {name}'\n---\n")
    ws.write(f"routines/{ROUTINE}.md", "---\nagent: dev\n---\nLook around.\n")
    ws.write("boards/WEB/values.md", "---\n" + "".join(f'"{key}": old\n' for key in KEYS) + "---\n")
    ws.commit()
    with Served(ws) as server:
        yield server


@pytest.fixture(scope="module")
def ana(served):
    return signed_in_as(served, "ana")


def attributes(page, name, start):
    found = {html.unescape(value) for value in re.findall(rf' {name}="([^"]*)"', page.raise_for_status().text)}
    return sorted(value for value in found if value.startswith(start))


@pytest.mark.parametrize(
    ("listing", "api"),
    [
        ("/skills", "/api/skills/"),
        ("/routines", "/api/routines/"),
        ("/recurring", "/api/boards/WEB/recurring/"),
        ("/boards/WEB/milestones", "/api/boards/WEB/milestones/"),
    ],
)
def test_links_and_controls_reach_the_thing_that_they_name(ana, listing, api):
    pages = [ana.get(path) for path in (listing, *attributes(ana.get(listing), "href", f"{listing}/"))]
    routes = {route for page in pages for route in attributes(page, "data-action", f"DELETE {api}")}
    assert not re.search("[;{}]", "".join(routes))  # The scripts give these a meaning.
    names = {ROUTINE} if listing == "/routines" else {FILE_NAME, "-"}
    assert names <= {ana.get(route.split(" ")[1]).json()["name"] for route in routes}


def test_each_value_is_changed_by_its_own_field(ana, served):
    paths = [route.split(" ")[1] for route in attributes(ana.get("/boards/WEB/values"), "data-action", "DELETE ")]
    assert sorted(ana.put(path, json={"value": "new"}).json()["key"] for path in paths) == sorted(KEYS)
    assert {each["key"]: each["value"] for each in served.ws.do("list_values")["items"]} == dict.fromkeys(KEYS, "new")


def test_a_new_key_with_a_slash_is_refused_with_the_reason(ana):
    refused = ana.put(f"/api/boards/-/values/{segment('x/y')}", json={"value": "1"})
    assert (refused.status_code, refused.json()["error"]["message"]) == (400, "“x/y” is not a key")


def test_the_cli_reaches_each_name_through_a_server(served):

    login = Login(served.url, served.key("ana"))
    assert tuple(rest_client.perform(login, ACTIONS["get_value"], {"key": key})["key"] for key in KEYS) == KEYS
