"""Line comments, drafts and reviews, through the actions and the commands."""

import pytest

from mustered.code.reviews import consequences
from mustered.model.errors import Conflict, Forbidden, Invalid, NotFound, Refused
from mustered.registry import schemas
from mustered.server.pages import timeline_sentences
from mustered.store.state.records import Table
from mustered.tracker.items.timeline import Event
from tests.support.features import ACTIONS


def test_a_review_at_the_terminal(desk):
    ws, ref = desk.ws, desk.ref
    first = ws.cli("pr", "comment", ref, "--path", "./app.py", "--line", "2-3", "Why @lead?\n\n\x1b[2J").stdout.strip()
    second = ws.cli("pr", "comment", ref, "--path", "app.py", "--draft", "-F", "-", input="Split").stdout.strip()
    ws.cli("pr", "edit-comment", ref, second, "Split it")
    assert "your draft\n    Split it\n" in ws.cli("pr", "threads", ref).stdout
    assert ws.cli("search", "split").stdout == ""
    before = ws.head
    sent = ws.cli("pr", "review", ref, "--request-changes", "Not yet")
    assert sent.stdout == f"You requested changes to pull request #1 at {desk.commit[:10]}, with 1 comment.\n"
    assert (ws.git("rev-parse", "HEAD^"), ws.get(ref)["assignee"]) == (before, "dev")
    review_commit = ws.head
    assert all(text in ws.cli("search", "split").stdout for text in (ref, "**Split** it"))
    ws.cli("pr", "reply", ref, first, "Because", "--as", "dev"), ws.cli("pr", "resolve", ref, second)

    shown = ws.cli("pr", "threads", ref)
    assert f"app.py:2-3  {first}  open\n  2 │ line 2\n  3 │ line 3\n  ana  " in shown.stdout
    assert f"app.py  {second}  resolved by ana\n\n" in shown.stdout
    assert ("\x1b" in shown.stdout, "Split it" in shown.stdout, shown.stderr) == (
        False,
        False,
        "2 threads, 1 resolved.\n",
    )
    assert [line for line in ws.story(ref=ref) if "pull request" in line] == [
        f"ana: {ref} commented on app.py:2-3 in pull request #1: Why @lead? [2J",
        f"ana: {ref} requested changes to pull request #1: Not yet",
        f"ana: {ref} commented on app.py in pull request #1: Split it",
        f"dev: {ref} replied in a thread of pull request #1: Because",
        f"ana: {ref} resolved a thread of pull request #1",
    ]
    events = (Event(**event) for event in ws.events(ref=ref) if event["commit"] == review_commit)
    assert [(line.lead, line.tail) for line in timeline_sentences.lines(events)[:2]] == [
        ("requested changes to", ": Not yet"),
        ("commented on app.py", ": Split it"),
    ]
    assert ("lead", ref) in ws.queued()
    ws.cli("pr", "comment", ref, "--path", "app.py", "--line", "two", "Why?", code=2)


def test_a_place_that_the_pull_request_lacks_is_refused_with_the_cause(desk):
    head = desk.ws.head
    for where, error, cause in [
        ({"path": "README"}, NotFound, "does not change “README”"),
        ({"path": "ap.py"}, NotFound, "app.py"),
        ({"path": None}, Invalid, "say what the comment is on"),
        ({"line": 11}, Invalid, "app.py has no line 11: its new side has 10 lines"),
        ({"line": 0}, Invalid, "no line 0"),
        ({"start_line": 5}, Invalid, "starts at line 5, after its end"),
        ({"start_line": 5, "line": None}, Invalid, "its last line"),
        ({"side": "old"}, Invalid, "adds app.py, so that has no old side"),
        ({"side": "up"}, Invalid, "not a side"),
        ({"commit": "HEAD"}, NotFound, "no commit “HEAD”"),
        ({"thread": "abcdef"}, NotFound, "no thread “abcdef”"),
        ({"text": " \n"}, Invalid, "empty"),
        ({"text": "x" * 60_001}, Invalid, "at most 60,000"),
    ]:
        with pytest.raises(error) as refusal:
            desk.comment(**where)
        assert cause in f"{refusal.value.message} {refusal.value.hint}"
    with pytest.raises(Invalid, match="no line 99"):
        desk.review(comments=[{"text": "A", "path": "app.py", "line": 1}, {"text": "B", "path": "app.py", "line": 99}])
    for odd, cause in (({"lines": 1}, r"comments\[0\].lines: extra"), ({"text": "\0"}, "comments holds a NUL")):
        given = {"ref": desk.ref, "comments": [{"text": "A", "path": "app.py", **odd}]}
        with pytest.raises(Invalid, match=cause):
            desk.ws.do("review_pull_request", **schemas.checked(ACTIONS["review_pull_request"], given))
    for verdict, cause in (({}, "review is empty"), ({"request_changes": True}, "say what has to change")):
        with pytest.raises(Invalid, match=cause):
            desk.review(**verdict)
    with pytest.raises(Forbidden, match="you opened pull request #1"):
        desk.review(approve=True, by="dev")
    assert desk.ws.head == head


def test_only_a_person_settles_a_persons_thread_and_each_changes_only_their_own(desk):
    desk.ws.add("bo")
    thread = desk.comment()
    answer = desk.comment("Done", by="dev", thread=thread)
    assert desk.states() == [(False, None)]
    with pytest.raises(Forbidden, match="only a person"):
        desk.do("resolve_thread", by="dev", thread=thread)
    desk.do("resolve_thread", by="bo", thread=answer)
    assert desk.states() == [(False, "bo")]
    desk.ws.wait(days=-3)  # A reply follows what it answers, whatever the clock says.
    desk.comment("No, it is not", thread=thread)
    assert desk.states() == [(True, None)]

    for action, more in (("edit_review_comment", {"text": "Fine"}), ("delete_review_comment", {})):
        for other in ("dev", "bo"):
            with pytest.raises(Forbidden):
                desk.do(action, by=other, comment=thread, **more)
    desk.do("edit_review_comment", comment=thread, text="```quote\nWhy so?\n```", was="Why?")
    with pytest.raises(Conflict):
        desk.do("edit_review_comment", comment=thread, text="Why not?", was="Why?")
    assert desk.said()[0][0] == "ana: ```quote\nWhy so?\n```"
    desk.do("delete_review_comment", comment=thread)
    assert (desk.said(), desk.seen()["threads"][0]["code"]) == ([["dev: Done", "ana: No, it is not"]], "line 2")
    for comment in desk.seen()["threads"][0]["comments"]:
        desk.do("delete_review_comment", comment=comment["id"])
    assert (desk.said(), desk.ws.git("ls-files", "reviews")) == ([], "")

    among_agents = desk.comment(by="lead")
    desk.do("resolve_thread", by="dev", thread=among_agents), desk.ws.do("remove_member", handle="lead")
    desk.do("reopen_thread", by="dev", thread=among_agents)
    assert desk.states() == [(False, None)]


def test_drafts_are_private_outlast_a_push_and_a_merge_and_are_sent_once(desk, monkeypatch):
    ws, head = desk.ws, desk.ws.head
    drafts = [desk.comment(f"Draft {n}", line=n, draft=True) for n in (2, 5, 7)]
    desk.do("delete_review_comment", comment=drafts.pop())
    assert (ws.head, desk.seen(by="dev")["drafts"], desk.said()) == (head, [], [])
    with pytest.raises(NotFound):
        desk.do("delete_review_comment", by="dev", comment=drafts[0])

    desk.project.push_by_hand(f"task/{desk.ref}", "app.py", "new\nline 1\nline 2\n")
    with pytest.raises(Conflict, match="has moved on"):
        desk.review(approve=True, commit=None)
    placed = [(draft["line"], draft["is_outdated"]) for draft in desk.seen()["drafts"]]
    assert placed == [(3, False), (5, True)]
    desk.do("merge_pull_request", commit=desk.seen()["commit"])
    with pytest.raises(Refused, match="merged already"):
        desk.review(request_changes=True)

    def fail(*_):
        raise OSError("It dies here")

    for part, name in ((consequences, "in_the_commit"), (Table, "delete")):  # Before the commit, and after it.
        with monkeypatch.context() as patch, pytest.raises(OSError, match="dies"):
            patch.setattr(part, name, fail)
            desk.review("Late")
    head = ws.head
    assert (desk.review("Late")["comment_count"], ws.head) == (2, head)
    seen = desk.seen()
    assert ([thread["id"] for thread in seen["threads"]], seen["drafts"], len(seen["reviews"])) == (drafts, [], 1)
    assert (seen["last_reviewed"], desk.seen(by="dev")["last_reviewed"]) == (desk.commit, None)
    desk.do("delete_review_comment", comment=drafts[0])
    assert desk.seen()["drafts"] == []


def test_no_secret_is_committed_and_a_masked_line_is_still_followed(desk):
    ws, secret = desk.ws, "tsk_" + "k3y" * 14 + "z"
    desk.project.push_by_hand(f"task/{desk.ref}", "keys.py", f"a = 1\nkey = '{secret}'\nb = 2\nc = 3\n")
    thread = desk.comment(path="keys.py", commit=None)
    desk.comment(f"It is {secret}", by="dev", thread=thread)
    with pytest.raises(Refused, match="nothing was saved"):
        desk.comment(secret, thread=thread, draft=True)
    assert secret not in ws.git("log", "-p", "--", "reviews")
    desk.project.push_by_hand(f"task/{desk.ref}", "keys.py", f"a = 1\nb = 2\nc = 3\nkey = '{secret}'\n")
    desk.do("get_pull_request")
    assert [(each["code"], each["line"]) for each in desk.seen()["threads"]] == [("key = '[secret]'", 4)]


def test_people_hear_once_of_what_came_together_in_their_threads(desk):
    ws = desk.ws
    ws.add("bo")
    threads = [desk.comment(line=1), desk.comment("What do you say, @bo?", line=2)]
    desk.review(by="dev", comments=[{"thread": thread, "text": "Done"} for thread in threads]), ws.tick()

    def told(handle):
        found = ws.do("get_inbox", by=handle)["notices"]
        return [notice["text"] for notice in found if notice["page"] == f"/items/{desk.ref}/pulls/1"]

    assert told("ana") == ["dev replied in a thread of pull request #1, with 1 more comment: Done"]
    assert told("bo") == ["ana commented on app.py:2 in pull request #1: What do you say, @bo?"]
