"""Home and the cards, as each member is served them."""

import re

from mustered.store.session import DAEMON, Session
from mustered.store.state import runs
from tests.support import chat
from tests.support.needs import failed, for_review, with_code
from tests.support.pages import signed_in, words


def test_each_member_gets_their_own_controls_and_count_and_cards_follow_pull_requests_and_failures(hosted, tmp_path):
    ws = hosted.ws
    with signed_in(hosted) as ana:
        assert "Nothing needs you" in words(ana.get("/home").text) and "Connect your agents" in ana.get("/home").text
        project = with_code(ws, tmp_path)
        reviewed = for_review(project, "<b>Greet</b>")
        chat.connect(ws), chat.connect(ws, "dev")
        spent = failed(ws, "dev", "Spent")
        ws.do("send_message", text="Hello")
        private = ws.work("pm")["run"]["id"]
        with Session.open(ws.workspace, DAEMON) as session:
            runs.record(session.state, private, "2027-01-01T00:00:00Z", runs.Said.MESSAGE, "Your salary")

        def card(ref):
            return re.search(rf'(?s)id="card-{ref}-.*?</article>', ana.get("/boards/WEB").text)[0]

        with signed_in(hosted, "bo") as bo:
            homes = [each.get("/home").text for each in (ana, bo)]
            titles = [re.search("<title>(.*?) ·", each.get("/search").text)[1] for each in (ana, bo)]
        assert titles == ["(1) Search", "Search"]
        for hers_alone in ("Your salary", ">Watch<", ">End<", ">Approve<", ">Caps<"):
            assert [hers_alone in home for home in homes] == [True, False], hers_alone
        assert [(">Try again<" in home, home.count("&lt;b&gt;Greet")) for home in homes] == [(True, 1)] * 2

        assert (f"/items/{reviewed}/pulls/1" in card(reviewed), "run failed" in card(spent)) == (True, True)
        ws.do("review_pull_request", ref=reviewed, request_changes=True, text="Say hello")
        assert "changes requested" in card(reviewed)
        ws.do("close_pull_request", ref=reviewed), ws.move(spent, "done")
        assert ("/pulls/1" in card(reviewed), "run failed" in card(spent)) == (False, False)
