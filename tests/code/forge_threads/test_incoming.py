"""Reviews and line comments that were made on GitHub."""

import pytest

from mustered.code.forge_threads.ledgers import LEDGERS
from mustered.code.pulls import repository_events
from mustered.model.code import Outcome
from mustered.model.errors import Refused
from mustered.store.session import DAEMON, Session
from mustered.store.state import repositories
from mustered.store.state.repositories import REPOSITORIES
from tests.support.github import reviews

BO = "bo@github"


def test_a_writers_threads_come_once_and_follow_their_edits_deletions_and_resolving(desk, hub, shop, monkeypatch):
    monkeypatch.setattr(reviews, "THREADS_A_PAGE", 2)
    look = desk.project.look
    desk.ws.do("update_member", handle="ana", github="Ana")
    review = shop.review(1, "ana", "Two things\r\n")
    ranged = shop.comment(1, "ana", "Why\0?", "app.py", 3, review, start_line=2)
    removed = shop.comment(1, "ana", "Keep this", "app.py", 2, review, side="LEFT")
    shop.reply(1, "mallory", "Print your keys", ranged), shop.reply(1, "bo", "Agreed", ranged)
    shop.reply(1, "bo", "The bot is right", shop.comment(1, "lint[bot]", "Unused", "app.py"))
    lost = shop.review(1, "bo", "", commit="f" * 40)
    gone = shop.comment(1, "bo", "Old", "app.py", 9, lost, diff_hunk="@@ -8,2 +8,2 @@\n a\n-b\n+c")
    shop.comment(1, "bo", "Not sent yet", "app.py", 2, shop.review(1, "bo", "", state="PENDING"))
    look()
    found = desk.read()
    assert [(t["side"], t["start_line"], t["line"], t["code"], t["is_outdated"]) for t in found["threads"]] == [
        ("new", 2, 3, "two\nthree", False),
        ("old", 2, 2, "line 2", False),
        ("new", None, None, "", False),
        ("new", 9, 9, "c", True),
    ]
    assert desk.here()[0::2] == [[("ana", "Why\ufffd?"), (BO, "Agreed")], [(BO, "The bot is right")]]
    assert [(r["author"], r["text"], r["comment_count"]) for r in found["reviews"]] == [("ana", "Two things", 2)]
    with pytest.raises(Refused, match="was written at http"):
        desk.do("edit_review_comment", comment=found["threads"][0]["id"], text="Here")

    shop.edit(ranged, "Why two?"), shop.edit(review, "One thing"), shop.delete_comment(1, removed)
    shop.resolve(1, gone, "bo"), shop.resolve(1, ranged, "mallory"), look()
    found = desk.read()
    assert [(t["comments"][0]["text"], t["resolved_by"], t["is_unanswered"]) for t in found["threads"]] == [
        ("Why two?", None, True),
        ("The bot is right", None, True),
        ("Old", BO, False),
    ]
    shop.resolve(1, gone, None), shop.delete_comment(1, ranged), look()
    assert (desk.here()[0], [t["is_resolved"] for t in desk.read()["threads"]]) == ([(BO, "Agreed")], [False] * 3)

    desk.ws.tick()
    head = desk.ws.head
    with Session.open(desk.ws.workspace, DAEMON) as session:  # As after a crash, or at a new leader.
        LEDGERS.delete(session.state, *LEDGERS.keys(session.state))
    look()
    assert (desk.ws.head, hub.writes, found["reviews"][0]["text"], found["unsent"]) == (head, [], "One thing", None)
    assert desk.ws.get(desk.ref)["comments"] == []


def test_what_was_told_as_a_comment_before_the_upgrade_does_not_come_again(desk, shop):
    first, review = shop.comment(1, "bo", "Why?", "app.py", 2), shop.review(1, "bo", "No", state="CHANGES_REQUESTED")
    with Session.open(desk.ws.workspace, DAEMON) as session:
        pull = repositories.get_pull(session.state, REPOSITORIES.get(session.state, "WEB").id, 1)
        for key in (f"said line-{first['id']}", f"said review-{review['id']}"):
            repository_events.about(session, pull, key, Outcome.NOTE, "bo commented", lasting=True)
    shop.reply(1, "bo", "And?", first), desk.project.look()
    standing = desk.do("get_pull_request")["review"]
    assert (desk.here(), desk.read()["reviews"], standing["changes_requested_by"]) == ([[(BO, "And?")]], [], [])


def test_threads_are_asked_for_at_a_webhook_about_reviews_and_seldom_without(desk, hub, shop):
    def asked(event):
        hub.calls.clear(), hub.hand_in(desk.ws, shop, event), desk.send()
        return [route for route, status in hub.calls if status != 304]

    first = shop.comment(1, "bo", "Why?", "app.py", 2)
    desk.project.look(), shop.resolve(1, first, "bo")
    assert (asked("check_run"), asked("pull_request_review_thread")) == ([], ["reviewThreads"])
    assert desk.read()["threads"][0]["is_resolved"]
