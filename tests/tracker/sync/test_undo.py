"""Undo, and the board as it was."""

from zoneinfo import ZoneInfo

import pytest

from mustered.model.errors import Conflict, Forbidden, Invalid, NotFound, Refused


def test_undo_reverses_the_callers_last_action_as_a_new_commit_and_keeps_later_work(ws):
    ref = ws.new(skill="db", labels=["a"])
    ws.update(ref, status="review", add_labels=["b"])
    ws.update(ref, by="lead", priority="high", add_labels=["c"])
    head = ws.head
    assert "WEB-1 Review → Todo" in ws.cli("undo").stdout
    item = ws.get(ref)
    assert [item[key] for key in ("status", "assignee", "handed_off_by", "labels", "priority")] == [
        "todo",
        "dev",
        None,
        ["a", "c"],
        "high",
    ]
    assert (ws.git("rev-parse", "HEAD~"), ws.subject[:27]) == (head, "Undo: WEB-1: move to Review")


def test_each_further_undo_goes_back_one_more_and_an_undo_can_be_undone(ws):
    ref = ws.new("One")
    ws.update(ref, title="Two"), ws.hand_edit(ref, title="Three")
    assert [(ws.do("undo"), ws.get(ref)["title"])[1] for _ in range(2)] == ["Two", "One"]
    ws.do("undo", commit="HEAD")
    assert ws.get(ref)["title"] == "Two"
    ws.do("undo"), ws.do("undo")
    assert (ws.refs(), ws.new()) == ([], "WEB-2")


def test_undo_restores_a_deleted_issue_with_its_tasks_comments_and_links(led):
    issue = led.new()
    task = led.new(parent=issue)
    waiting = led.new(blocked_by=[task])
    led.say(task), led.do("link_items", ref=waiting, related=[issue])
    before = [led.get(ref) for ref in (issue, task, waiting)]
    led.do("delete_item", ref=issue)
    led.tick()
    led.do("undo")
    led.tick()
    assert [led.get(ref) for ref in (issue, task, waiting)] == before
    assert led.story(ref=task)[-1].endswith("restored “An item”")


@pytest.mark.parametrize(
    ("first", "later", "cause"),
    [
        (
            lambda ws: ws.update("WEB-1", title="A"),
            lambda ws: ws.update("WEB-1", title="B"),
            "title of .* changed again",
        ),
        (lambda ws: ws.update("WEB-1", title="A"), lambda ws: ws.do("delete_item", ref="WEB-1"), "deleted later"),
        (lambda ws: ws.new(), lambda ws: ws.move("WEB-3", "done"), "changed or deleted later"),
        (lambda ws: ws.new(), lambda ws: ws.say("WEB-3"), "a comment depends on it"),
        (lambda ws: ws.new(), lambda ws: ws.new(parent="WEB-3"), "WEB-4 depends on it"),
        (lambda ws: ws.do("add_column", name="New"), lambda ws: ws.move("WEB-1", "new"), "not a column"),
        (
            lambda ws: ws.do("unlink_items", ref="WEB-2", blocked_by=["WEB-1"]),
            lambda ws: ws.do("link_items", ref="WEB-1", blocked_by=["WEB-2"]),
            "wait on each other",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_undo_refuses_clearly_where_later_work_conflicts(ws, first, later, cause):
    ws.new(blocked_by=[ws.new()])
    first(ws)
    commit = ws.head
    later(ws)
    head = ws.head
    with pytest.raises(Conflict, match=cause):
        ws.do("undo", commit=commit)
    assert ws.head == head


def test_undo_reverses_a_hand_written_file_that_the_daemon_has_adopted(led):
    led.write("boards/WEB/idea.md", "# Oops"), led.commit(), led.tick()
    led.do("undo")
    assert (led.refs(), led.problems(), led.queued()) == ([], [], [])


def test_undo_stays_within_the_callers_role(ws):
    ws.add("bo"), ws.add("cy", role="admin")
    with pytest.raises(NotFound):
        ws.do("undo", by="bo")
    ws.do("update_member", handle="bo", role="owner")
    with pytest.raises(Forbidden, match="only owners"):
        ws.do("undo", by="cy", commit="HEAD")
    ws.do("undo")
    with pytest.raises(Refused, match="undone already"):
        ws.do("undo", commit="HEAD~")
    ws.new()
    with pytest.raises(Forbidden, match="someone else's"):
        ws.do("undo", by="bo", commit="HEAD")


def test_at_shows_a_list_or_an_item_as_it_was_at_a_commit_or_a_date(ws):
    ws.do("update_settings", timezone="Asia/Kolkata")
    ref = ws.new("Then")
    then, day = ws.head, ws.workspace.clock().astimezone(ZoneInfo("Asia/Kolkata")).date()
    ws.wait(days=3)
    ws.say(ref), ws.update(ref, title="Now"), ws.new(), ws.add("bo")
    for when in (then[:8], "HEAD~4", day.isoformat(), f"{day} 23:59:59", "yesterday", "2 days ago"):
        assert ws.refs(at=when) == [ref]
        item = ws.do("get_item", by="bo", ref=ref, at=when)
        assert (item["title"], item["comments"]) == ("Then", [])
    assert "Then" in ws.cli("search", "then", "--at", then).stdout
    assert ws.get(ref)["title"] == "Now"
    with pytest.raises(NotFound, match="does not reach back"):
        ws.refs(at="2001-01-01")
    with pytest.raises(Invalid, match="neither a commit nor a date"):
        ws.refs(at="01/02/2027")


def test_further_undos_go_on_after_a_rebase_and_after_an_accepted_proposal(ws):
    ref = ws.new("One")
    ws.git("branch", "other")
    ws.update(ref, title="Two"), ws.hand_edit(ref, title="Three")
    ws.do("accept_proposal", name=ws.update(ref, title="Four", propose=True)["proposal"])
    assert [(ws.do("undo"), ws.get(ref)["title"])[1] for _ in range(2)] == ["Three", "Two"]
    ws.git("switch", "-q", "other"), ws.write("x.txt", "x"), ws.commit(author="X <x@example.org>")
    ws.git("rebase", "-q", "--rebase-merges", "other", "main")
    ws.do("undo")
    assert ws.get(ref)["title"] == "One"


def test_undo_does_not_take_an_address_that_is_now_someone_elses(ws):
    ws.add("bo", emails=["bo@example.com", "zed@example.com"])
    ws.do("update_member", by="bo", handle="me", remove_emails=["zed@example.com"]), ws.add("zed")
    with pytest.raises(Conflict, match="is also"):
        ws.do("undo", by="bo")
