import re

import pytest
from axe_playwright_python.sync_playwright import Axe

from tests.support import showcase

ROUTES = "() => [...document.querySelectorAll('[data-action]')].flatMap(each => each.dataset.action.split(';'))"
OVERFLOWS = "() => [document.body, document.querySelector('main')].some(each => each.scrollWidth > each.clientWidth)"


@pytest.fixture
def paths(ws, served):
    return showcase.paths(ws, showcase.fill(ws))


@pytest.mark.parametrize("theme", ["light", "dark"])
def test_axe_finds_no_serious_fault(visit, served, ws, paths, theme):
    page, axe, faults = visit(served.signin, color_scheme=theme), Axe(), []

    def check(place):
        for found in axe.run(page).response["violations"]:
            if found["impact"] in ("serious", "critical"):
                faults.append((place, found["id"], found["nodes"][0]["html"][:150]))

    for key in ("c", "?", "Control+k"):
        page.keyboard.press(key), check(key), page.keyboard.press("Escape")
    invitation = ws.do("invite_member", handle="bo")["url"].removeprefix(served.url)
    for path in (*paths, invitation, "/items/WEB-99"):
        assert page.goto(served.url + path).status == (404 if path == "/items/WEB-99" else 200)
        page.locator("main details").evaluate_all("all => all.forEach(each => each.open = true)")
        check(path)
    assert faults == []


def test_every_page_fits_a_phone_and_every_control_calls_a_documented_route(visit, served, paths):
    page = visit(served.signin, viewport={"width": 375, "height": 700})
    reference = served.http("ana").get("/api/openapi.json").json()
    documented = [
        re.compile(f"{method.upper()} (/api)?{re.sub(r'{[a-z_]+}', '[^/]+', path)}")
        for path, methods in reference["paths"].items()
        for method in methods
    ]
    routes, too_wide = set(), []
    for path in paths:
        page.goto(served.url + path)
        routes.update(page.evaluate(ROUTES))
        too_wide += [path] * page.evaluate(OVERFLOWS)
    assert too_wide == []
    assert len(routes) > 40
    assert {route for route in routes if not any(each.fullmatch(route) for each in documented)} == {"POST /api/signout"}
