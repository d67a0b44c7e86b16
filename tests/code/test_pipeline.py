"""The starter pipeline from need to release: which runs it takes, and what each is told."""

import pytest

from mustered.model.errors import Forbidden

ORDERS = ("## Triage", "opens the pull request", "finish_review", "start_app", "open_release", "## After the release")


def orders(ws, agent, ref):
    text = ws.do("get_briefing", handle=agent, ref=ref)["briefing"]
    return [order for order in ORDERS if order in text]


def land(project, ref, text):
    """The builder's run and the reviewer's."""
    ws = project.ws
    assert orders(ws, "dev", ref) == ["opens the pull request"]
    with project.run("dev", ref) as dev:
        dev.write_file(path="app.py", text=text), dev.finish_task(summary="Mended")
    assert orders(ws, "lead", ref) == ["finish_review"]
    with project.run("lead", ref) as lead:
        lead.finish_review(summary="Read it", approve=True, commit=lead.get_pull_request()["commit"])
    ws.chore("code.repository_watch"), ws.tick()


def approvals(ws):
    ws.chore("code.repository_watch"), ws.tick()
    return [item["ref"] for item in ws.do("list_items", assignee="ana")["items"]]


def test_a_small_fix_takes_three_runs_and_none_more_for_its_release(project):
    ws, ref = project.ws, project.ws.new("A typo")
    assert orders(ws, "pm", ref) == ["## Triage"]
    ws.update(ref, by="pm", skill="backend", assignee="none", add_labels=["small-fix"])
    land(project, ref, "first")
    (approval,) = approvals(ws)
    assert (ws.get(ref)["status"], approvals(ws), ws.queued()) == ("done", [approval], [])
    assert any("Approve the release of WEB-1" in notice["text"] for notice in ws.do("get_inbox")["notices"])
    ws.do("merge_pull_request", ref=approval, commit=ws.do("get_pull_request", ref=approval)["commit"])
    assert (project.text("main", "app.py"), approvals(ws), ws.queued()) == ("first", [], [])

    ws.move(ref, "in-progress")
    land(project, ref, "second")
    (again,) = approvals(ws)
    ws.do("close_pull_request", ref=again)
    assert (ws.get(ref)["status"], again != approval, approvals(ws)) == ("done", True, [])


def test_a_small_fix_that_cannot_be_released_says_why_once(project):
    ws, ref = project.ws, project.ws.new(skill="backend", labels=["small-fix"])
    project.origin.git("update-ref", "-d", "refs/heads/main")
    land(project, ref, "another")
    assert (approvals(ws), approvals(ws)) == ([], [])
    (said,) = [comment["body"] for comment in ws.get(ref)["comments"] if "could not be opened" in comment["body"]]
    assert ("main" in said, sum("could not be opened" in text for text in ws.alerts())) == (True, 1)


def test_dropping_a_plans_tasks_lets_no_code_land_on_its_issue(project):
    ws, issue = project.ws, project.ws.new("Accounts", plan_first=True)
    ws.move(ws.new(by="pm", parent=issue, skill="db"), "done", by="pm")
    ws.update(issue, by="pm", skill="db", assignee="dev")
    with project.run("dev", issue) as dev:
        dev.write_file(path="app.py", text="all of it"), dev.commit_changes(message="Build it"), dev.push_branch()
        commit = dev.open_pull_request()["commit"]
        dev.update_item(ref=issue, assignee="lead")
    with project.run("lead", issue) as lead, pytest.raises(Forbidden, match="no person has approved a plan"):
        lead.merge_pull_request(commit=commit)


def test_the_owner_is_told_to_release_only_what_is_not_in_production(project):
    ws, issue = project.ws, project.ws.new("Export")
    build = project.task(parent=issue)
    test = ws.new(parent=issue, skill="qa", blocked_by=[build])
    land(project, build, "first")
    assert (orders(ws, "qa", test), orders(ws, "dev", test)) == (["start_app"], [])
    ws.move(test, "done", by="qa")
    assert orders(ws, "pm", issue) == ["open_release"]
    with project.run("pm", issue) as pm:
        release = pm.open_release()
    ws.do("merge_pull_request", ref=release["approval"], commit=release["commit"]), ws.tick()
    assert orders(ws, "pm", issue) == ["## After the release"]
    assert "definition-of-done" not in ws.do("get_briefing", handle="pm", ref=issue)["briefing"]
    ws.move(ws.new(parent=issue, skill="qa"), "done", by="qa")
    assert orders(ws, "pm", issue) == ["## After the release"]
    land(project, project.task(parent=issue), "second")
    assert orders(ws, "pm", issue) == ["open_release"]
