import threading

from mustered.daemon import logs
from mustered.server import index_progress
from mustered.store.index import timeline
from tests.support.clone import eventually
from tests.support.hosted import Hosted


def test_pages_say_how_far_a_long_history_is_read_and_then_show_it(led, monkeypatch):
    go_on = threading.Event()

    def slowly(step, commits):
        index_progress.note(step, 400, 1000)
        with logs.about(organization="another"):
            index_progress.note(step, 700, 1000)
        go_on.wait(60)
        index_progress.note(step, 999, 1000)
        return commits

    ref = led.new("Findable", assignee="ana")
    monkeypatch.setattr(timeline, "counted", slowly)
    with Hosted(led) as served, served.http() as browser:
        browser.get(led.do("create_signin_link")["url"])
        try:
            item, *others = (browser.get(path).text for path in (f"/items/{ref}", "/home", "/timeline"))
        finally:
            go_on.set()
        assert ("Findable" in item, ["40% so far" in page for page in (item, *others)]) == (True, [True] * 3)
        eventually(lambda: "Findable" in browser.get("/timeline").text)
        assert "so far" not in browser.get(f"/items/{ref}").text
