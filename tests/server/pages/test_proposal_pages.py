"""A proposal's pages offer only what would work, to whoever could do it."""

import re

from tests.support.browsers import signed_in_as
from tests.support.hosted import Hosted


def buttons(page):
    return re.findall(r'data-action="POST /api/proposals/[^"]+/(\w+)"', page)


def test_a_proposal_that_conflicts_shows_its_change_and_cannot_be_accepted(ws):
    ws.do("set_guidelines", scope="WEB", text="Ship on Monday")
    name = ws.do("set_guidelines", by="lead", scope="WEB", text="Ship on Friday", propose=True)["proposal"]
    with Hosted(ws) as server:
        ana = signed_in_as(server, "ana")
        assert buttons(ana.get(f"/proposals/{name}").text) == ["reject", "accept"]
        ws.do("set_guidelines", scope="WEB", text="Never ship")
        page = ana.get(f"/proposals/{name}").text
    assert (buttons(page), 'added">Ship on ' in page) == (["reject"], True)
    assert "+Ship on Friday" in ws.cli("proposal", "show", name).stdout


def test_a_member_is_asked_only_for_the_proposals_that_they_may_decide(ws):
    ws.add("bo")
    ws.do("set_guidelines", by="lead", scope="WEB", text="For an admin", propose=True)
    ws.do("create_item", by="lead", title="For anyone", propose=True)
    with Hosted(ws) as server:
        for handle, count in (("ana", 2), ("bo", 1)):
            client = signed_in_as(server, handle)
            assert len(ws.do("get_overview", by=handle)["proposals"]) == count
            page = client.get("/proposals").text
            assert re.search(r"Proposals\s*<span[^>]*>(\d+)", page)[1] == str(count)
            assert (page.count('href="/proposals/'), "Waiting for someone else" in page) == (2, handle == "bo")
