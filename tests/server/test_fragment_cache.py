"""What pages keep of their cards is never out of date."""

import re

from tests.support.browsers import signed_in


def test_a_card_follows_all_that_it_shows(served):
    ws, client = served.ws, signed_in(served, served.signin)

    def card(**query):
        return re.search(r'(?s)<article class="card".*?</article>', client.get("/", params=query).text)[0]

    ws.add("bo")
    ws.do("create_milestone", title="First")
    ref = ws.new(assignee="bo", milestone="First")
    changes = {
        "1 comment": lambda: ws.say(ref),
        "Renamed": lambda: ws.do("update_milestone", name="First", title="Renamed"),
        "Bo Ng": lambda: ws.do("update_member", handle="bo", name="Bo Ng"),
        "connect dev": lambda: (ws.update(ref, assignee="dev"), ws.tick()),
    }
    for shown, change in changes.items():
        assert shown not in card()
        change()
        assert shown in card()
    ws.drain()
    assert "connect dev" not in card()
    assert ("data-select" in card(), "data-select" in card(at="HEAD")) == (True, False)
    assert ">Bo Ng</option>" in client.get("/").text
