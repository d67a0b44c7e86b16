import re

from tests.support.browsers import signed_in_as


def test_a_browser_may_keep_a_pages_scripts_and_never_the_page(served):
    ana = signed_in_as(served, "ana")
    page = ana.get("/home")
    script = ana.get(re.search(r'src="(/static/\w{12}/app.js)"', page.text)[1])
    assert ("handleForms" in script.text, "immutable" in script.headers["cache-control"]) == (True, True)
    assert "immutable" not in page.headers.get("cache-control", "")
