"""No page shows what REST would refuse to the same member."""

import inspect
import re

from mustered.server.flask_app import every_page
from tests.support.browsers import signed_in_as
from tests.support.features import ACTIONS

PAGES = every_page()
PARTS = {"key": "WEB", "board": "WEB", "ref": "WEB-1", "handle": "dev", "number": "1", "tab": "activity"}


def is_refused(browser, rule, **query):
    path = re.sub(r"[<{](?:[^<>]*:)?(\w+)[>}]", lambda part: PARTS.get(part[1], "none"), rule)
    status = browser.get(path, params=query).status_code
    assert status in (200, 400, 403, 404, 409), path
    return status == 403


def is_refused_by_rest(browser, action):
    needed = {each.name for each in action.parameters if each.default is each.empty} - set(action.path_names)
    return is_refused(browser, f"/api{action.path}", **dict.fromkeys(needed, "none"))


def test_a_page_is_refused_exactly_where_rest_refuses_what_it_reads(hosted):
    """Ana is an owner and an operator. An agent cannot sign in, but a commit can make one of someone who has."""
    ws, read = hosted.ws, {action.name for page in PAGES for action in page.actions}
    ws.new(), ws.add("bo", role="admin"), ws.add("cy"), ws.add("di")
    browsers = {handle: signed_in_as(hosted, handle) for handle in ("ana", "bo", "cy", "di")}
    ws.replace("members/di.md", "role: member", "role: agent"), ws.commit()
    for handle, browser in browsers.items():
        refused = {name for name in read if is_refused_by_rest(browser, ACTIONS[name])}
        assert bool(refused) == (handle == "di")
        by_rest = {rule: any(each.name in refused for each in page.actions) for page in PAGES for rule in page.rules}
        assert {rule: is_refused(browser, rule) for rule in by_rest} == by_rest, handle


def names_called(function, seen):
    """By it, and by the functions of the pages that it calls."""
    for name in set(re.findall(r"(\w+)\(", inspect.getsource(function).partition(":\n")[2])) - seen:
        seen.add(name)
        helper = function.__globals__.get(name)
        if inspect.isfunction(helper) and helper.__module__.startswith("mustered.server.pages"):
            names_called(helper, seen)
    return seen


def test_a_page_names_every_action_that_it_calls():
    assert len(PAGES) > 40
    for page in PAGES:
        assert names_called(page.gather, set()) & ACTIONS.keys() <= {each.name for each in page.actions}, page.template
