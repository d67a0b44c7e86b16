"""What a review sets off, and what it holds."""

import re

import pytest

from mustered.model.errors import Invalid, Refused, UnseenWords
from mustered.rules.run_roles import Moment
from mustered.runs.briefings import review_threads
from tests.support.github.merge_queues import MergeQueue
from tests.support.github.queued import Queued
from tests.support.review_gates import CODE, Desk


@pytest.fixture
def desk(project):
    project.ws.add("bo", role="member")
    return Desk(project)


def test_changes_are_requested_answered_and_approved(desk, project):
    ws, ref = desk.ws, desk.opened()
    ws.do("update_settings", quiet_period=120), ws.drain()
    with desk.run("dev", ref) as earlier:
        pass
    typo, name = desk.comment(ref, "A typo", draft=True), desk.comment(ref, "Why?\n## Orders", 3, draft=True)
    assert "for the review that ana began" in desk.lead_approves(ref)["message"]
    assert desk.review(ref, request_changes=True, text="Nearly")["assignee"] == "dev"
    assert (desk.due_now(), desk.pull(ref)["queue"]["why"], desk.lands(ref)) == (
        ["dev"],
        "ana requested changes",
        False,
    )
    thread = (
        f"- Thread {name} (unanswered) on app.py:3:\n    3 |     return name\n  ana wrote:\n  > Why?\n  > ## Orders"
    )
    for text in (desk.briefing("dev", ref), desk.follow_up(earlier)):
        assert (thread in text, typo in text, "  > Nearly" in text) == (True, True, True)

    project.push_by_hand(f"task/{ref}", "app.py", CODE.replace("helo", "hello"))
    with desk.run("dev", ref) as dev:
        replies = [{"thread": typo, "text": "Mended."}, {"thread": "", "text": ""}]
        with pytest.raises(Refused, match=rf"1 thread: {name} \(app.py:3, ana: “Why"):
            dev.finish_task(summary="Done.", replies=replies)
        with pytest.raises(Refused, match="2 threads"):
            dev.update_item(ref=ref, status="review")
        with pytest.raises(Invalid, match="entry 1: pull request #1 has no thread"):
            dev.finish_task(summary="Done.", replies=[{"thread": "nosuch", "text": "Yes"}])
        late = desk.comment(ref, "And a docstring", 1)
        assert f"ana wrote in thread {late} on app.py:1:\n> 1 | def greet(name):" in desk.steering(dev).text
        replies += [{"thread": name, "text": "Callers chain it."}, {"thread": late, "text": "Added."}]
        with pytest.raises(UnseenWords, match="And a docstring"):
            dev.finish_task(summary="Done.", replies=replies)
        assert dev.finish_task(summary="Done.", replies=replies) == dev.finish_task(summary="Done.", replies=replies)
    threads = ws.do("list_review_threads", ref=ref)["threads"]
    assert ([len(each["comments"]) for each in threads], ws.queued()) == ([2, 2, 2], [("lead", ref)])
    assert "Callers chain it." in desk.briefing("lead", ref)
    assert ["ready for another look" in text for text in desk.alerts("ana")] == [True]

    ws.do("fetch_repository", board="WEB")
    assert "the approval of ana, who asked for changes" in desk.lead_approves(ref)["message"]
    ws.add("cy", role="member"), desk.review(ref, approve=True, by="cy")
    assert not desk.lands(ref)
    ws.do("set_away", handle="ana", until="2099-01-01", delegate="cy")
    assert ["For ana, who is away" in text for text in (*desk.alerts("cy"), desk.awaiting("cy")[0][1])] == [True] * 2
    desk.review(ref, approve=True, comments=[{"path": "app.py", "line": 1, "text": "A nit"}])
    assert (ws.queued(), desk.lands(ref)) == ([("lead", ref)], False)
    nit = ws.do("list_review_threads", ref=ref)["threads"][-1]["id"]
    desk.lead_approves(ref, comments=[{"thread": nit, "text": "It can stay."}])
    assert desk.lands(ref)


def test_no_agent_merges_over_an_unanswered_thread(desk, project):
    ws, ref = desk.ws, desk.opened()
    draft, commit = desk.comment(ref, "Hm", draft=True), desk.pull(ref)["commit"]
    desk.lead_approves(ref), ws.drain()
    asked = desk.comment(ref, "Is this used?")
    assert ws.queued() == [("lead", ref)]
    assert (desk.lands(ref), desk.pull(ref)["queue"]["step"]) == (False, "refused")
    with desk.run("lead", ref) as lead:
        with pytest.raises(Refused, match=f"waits for an answer in 1 thread: {asked}"):
            lead.merge_pull_request(commit=commit)
        with pytest.raises(Refused, match=asked):
            lead.finish_review(summary="Good.", approve=True, commit=commit)

    built_on_it = project.task()
    project.person.git("push", "-q", "origin", f"{commit}:refs/heads/task/{built_on_it}")
    ws.do("open_pull_request", ref=built_on_it), ws.move(built_on_it, "review", by="dev")
    with pytest.raises(Refused, match="holds commits of pull request #1"):
        desk.lead_approves(built_on_it)

    said = [{"thread": asked, "text": "By the CLI."}, {"path": "app.py", "line": 2, "start_line": 0, "text": "A typo"}]
    desk.lead_approves(ref, comments=said)
    found = ws.do("list_review_threads", ref=ref)
    assert [(each["author"], each["verdict"], each["comment_count"]) for each in found["reviews"]] == [
        ("lead", "approved", 1)
    ]
    assert [line for line in ws.story(ref=ref) if "Good." in line or "approved" in line] == [
        f"lead: {ref} commented: Good.",
        f"lead: {ref} approved pull request #1",
        f"lead: {ref} commented: Good.",
    ]
    assert ([each["id"] for each in found["drafts"]], desk.lands(ref)) == ([draft], False)
    ws.wait(minutes=31)
    assert desk.lands(ref)


def test_a_request_that_is_committed_by_hand_counts_and_outlasts_its_pull_request(desk):
    ws, ref = desk.ws, desk.opened()
    ws.do("update_settings", quiet_period=120), ws.update(ref, assignee="bo"), ws.drain()
    asked = desk.comment(ref, "Why?", by="bo")
    assert (ws.queued(), desk.due_now(), "`comment_on_code`" in desk.briefing("dev", ref)) == ([("dev", ref)], [], True)
    ws.do("resolve_thread", ref=ref, thread=asked), ws.drain()

    ws.write(f"reviews/{ref}/mine.md", "---\nverdict: request changes\n---\nStart over\n"), ws.commit()
    assert "mine.md has been read" in desk.pull(ref)["review"]["wait"]["text"]
    assert (desk.due_now(), ws.get(ref)["assignee"], "Start over" in desk.briefing("dev", ref)) == (
        ["dev"],
        "dev",
        True,
    )
    desk.review(ref, request_changes=True, text="Yes, do", by="bo")
    ws.do("close_pull_request", ref=ref), ws.do("open_pull_request", ref=ref), ws.move(ref, "review", by="dev")
    assert "the approval of bo, ana, who asked for changes" in desk.lead_approves(ref)["message"]
    assert ws.do("merge_pull_request", ref=ref, commit=desk.pull(ref)["commit"])["state"] == "merged"


def test_a_draft_or_a_request_takes_it_out_of_the_forges_own_queue(on_github, shop):
    queue, githubs = Queued(on_github, shop), MergeQueue.require(shop, "develop")
    ref = queue.refs[number := queue.approved("one")]
    queue.work()
    assert githubs.entries == [number]
    draft = queue.ws.do("comment_on_code", ref=ref, path="one", line=1, text="Hm", draft=True)["id"]
    queue.work()
    assert githubs.entries == []
    queue.ws.do("delete_review_comment", ref=ref, comment=draft), queue.work()
    assert githubs.entries == [number]
    queue.ws.do("review_pull_request", ref=ref, request_changes=True, text="No"), queue.work()
    assert (githubs.entries, queue.woken()) == ([], [("dev", number)])


def test_a_releases_owner_is_woken_with_each_thread_and_its_code(desk):
    ws, task = desk.ws, desk.opened()
    issue = ws.get(task)["parent"]
    ws.do("merge_pull_request", ref=task, commit=desk.pull(task)["commit"])
    asks = ws.do("open_release", ref=issue)["approval"]
    ws.drain()
    thread = desk.comment(issue, "Not for production", by="bo")
    ws.tick(), ws.chore("code.repository_watch")
    assert ws.queued() == [("pm", asks)]
    briefing = desk.briefing("pm", asks)
    assert f"- Thread {thread} (unanswered) on app.py:2:\n    2 |     print('helo')" in briefing
    ws.do("comment_on_code", ref=asks, thread=thread, text="It is behind a flag.", by="pm")
    assert desk.pull(issue)["review"]["unanswered"] == 0


def test_the_command_that_a_briefing_names_answers_a_thread(desk):
    ws, ref = desk.ws, desk.opened()
    thread = desk.comment(ref, "Why?")
    told = desk.look(lambda now: review_threads.told(now, now.view.item(ref), Moment.ANSWER, has_own_shell=True))
    [command] = re.findall("`mustered (.*?)`", *told.values())
    ws.cli(*command.replace("ID", thread).split(), "--as", "dev")
    assert desk.pull(ref)["review"]["unanswered"] == 0
