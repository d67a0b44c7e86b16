"""What pages keep of git's answers is never out of date."""

from datetime import UTC, datetime, timedelta

from mustered.server.pages.sidebar import Sidebar
from mustered.store.git import git
from mustered.store.index import history_facts
from mustered.store.session import DAEMON, Session
from mustered.tracker.sync import sync_status


def test_the_sidebar_follows_every_change_and_starts_no_process_in_between(team, monkeypatch):
    ana, sidebar = team.ana, Sidebar()
    monkeypatch.setattr("mustered.server.pages.sidebar._OTHER_CONFIG_SECONDS", float("inf"))

    def shown():
        with Session.open(ana.workspace, DAEMON) as session:
            count, sync = len(sidebar.proposals(session)), sidebar.sync(session)
            assert sync == sync_status.get_sync(session)
            with monkeypatch.context() as patch:
                patch.delattr(git, "attempt")
                assert (len(sidebar.proposals(session)), sidebar.sync(session)) == (count, sync)
            return count, sync.enabled, sync.ahead

    assert shown() == (0, True, 0)
    first = ana.do("create_item", title="First", propose=True)["proposal"]
    assert shown() == (1, True, 0)
    ana.do("create_item", title="Second", propose=True)
    assert shown() == (2, True, 0)
    ana.git("merge", "--ff-only", ana.do("get_proposal", name=first)["branch"])
    assert shown() == (1, True, 1)
    ana.git("push", "origin", "main")
    assert shown() == (1, True, 0)
    ana.git("remote", "set-url", "origin", "../elsewhere.git")
    assert shown() == (1, False, 0)


def test_history_begins_at_its_earliest_commit_in_any_clone(led, tmp_path):
    def age(clone):
        began = Session.run(
            clone.workspace, DAEMON, lambda session: history_facts.began(session.view, session.workspace)
        )
        return (datetime.now(UTC) - began) // timedelta(days=1)

    assert age(led) == 0
    led.wait(days=-9), led.new(), led.wait(days=9), led.new(), led.tick()
    shallow = led.clone(tmp_path / "shallow", "--depth=1")
    shallow.new()
    assert (age(led), age(led.clone(tmp_path / "unread")), age(shallow)) == (9, 9, 0)
    shallow.git("fetch", "--unshallow"), shallow.new()
    assert age(shallow) == 9
