import re

import pytest
from axe_playwright_python.sync_playwright import Axe

from tests.support import needs, showcase, wide
from tests.support.browser import visits
from tests.support.clone import Clone
from tests.support.served import Served

ROUTES = "() => [...document.querySelectorAll('[data-action]')].flatMap(each => each.dataset.action.split(';'))"
COMMAND = re.compile(r".*(?:[:(`] ?mustered [a-z]|with --[a-z]).*")
AXE = """async runOnly => {
    const slight = axe._audit.rules.filter(rule => ['minor', 'moderate'].includes(rule.impact));
    const rules = Object.fromEntries(slight.map(rule => [rule.id, {enabled: false}]));
    const {violations} = await axe.run({resultTypes: ['violations'], rules, ...runOnly && {runOnly}});
    return violations.map(found => [found.id, found.nodes[0].html.slice(0, 150)]);
}"""
"""A fault has the impact of its rule, so only the serious and critical rules are run."""
RULES = {"light": None, "dark": ["color-contrast", "link-in-text-block"]}
"""The dark theme differs only in its colours, and these are axe's rules that look at them."""


@pytest.fixture(scope="module")
def served(module_home):
    """These tests only look, so they share one."""
    ws = Clone.init(module_home / "ws")
    ws.do("update_settings", quiet_period=0)
    with Served(ws) as server:
        yield server


@pytest.fixture(scope="module")
def paths(served):
    found = showcase.paths(served.ws, showcase.fill(served.ws))
    needs.fill(served.ws)
    return found


@pytest.fixture(scope="module")
def faults(browser, served, paths):
    """By theme. Loading a page and axe costs as much as the rules do, so one visit serves both."""
    script, found = Axe().axe_script, {theme: [] for theme in RULES}

    def check(place):
        for theme, rules in RULES.items():
            page.emulate_media(color_scheme=theme)
            found[theme] += [(place, *fault) for fault in page.evaluate(AXE, rules)]

    with visits(browser) as visit:
        page = visit(served.ws.do("create_signin_link")["url"])
        page.add_init_script(script)  # Sent once, and not for each page.
        page.reload()
        for key in ("c", "?", "Control+k"):
            page.keyboard.press(key), check(key), page.keyboard.press("Escape")
        invitation = served.ws.do("invite_member", handle="bo")["url"].removeprefix(served.url)
        for path in (*paths, invitation, "/items/WEB-99"):
            assert page.goto(served.url + path).status == (404 if path == "/items/WEB-99" else 200)
            page.locator("main details").evaluate_all("all => all.forEach(each => each.open = true)")
            check(path)
        page.goto(f"{served.url}/items/WEB-6/pulls/1")
        page.locator('.diff-number[data-line="2"]').click(), page.locator(".composer").wait_for(), check("a comment")
        page.locator("#open-review").click(), check("a review")
    return found


@pytest.mark.parametrize("theme", RULES)
def test_axe_finds_no_serious_fault(faults, theme):
    assert faults[theme] == []


def test_every_page_fits_a_phone_and_a_desk_and_every_control_calls_a_documented_route(visit, served, paths):
    page = visit(served.signin)
    reference = served.http("ana").get("/api/openapi.json").json()
    documented = [
        re.compile(f"{method.upper()} (/api)?{re.sub(r'{[a-z_]+}', '[^/]+', path)}")
        for path, methods in reference["paths"].items()
        for method in methods
    ]
    routes, too_wide, commands = set(), [], []
    for path in (*paths, *wide.fill(served.ws)):
        page.goto(served.url + path)
        routes.update(page.evaluate(ROUTES))
        commands += COMMAND.findall(page.locator("main").inner_text())
        page.locator("main details").evaluate_all("all => all.forEach(each => each.open = true)")
        for width in (1440, 375):
            page.set_viewport_size({"width": width, "height": 800})
            too_wide += [(path, width, misfit) for misfit in page.evaluate(wide.MISFITS)]
    assert (too_wide, commands) == ([], [])
    assert len(routes) > 40
    assert {route for route in routes if not any(each.fullmatch(route) for each in documented)} == set()
