"""No right over a repository follows a field that someone without that right can edit."""

import pytest

from mustered.model.errors import Forbidden
from mustered.store.state import state


@pytest.fixture
def ws(ws):
    ws.add("bo"), ws.add("cy")
    return ws


@pytest.fixture
def issue(project):
    """Bo filed it, and its task is merged."""
    ref = project.ws.new("Greeting", by="bo")
    project.push_by_hand("develop", "README", "Hello\n", f"Fixes {project.task(parent=ref)}"), project.look()
    return ref


def approve(ws, release, by):
    return ws.do("merge_pull_request", by=by, ref=release["approval"], commit=release["commit"])["state"]


@pytest.mark.parametrize("is_recorded", [True, False], ids=["", "as the first release left it"])
def test_taking_the_approval_task_gives_no_right_to_approve(project, issue, is_recorded):
    ws, main, release = project.ws, project.tip("main"), project.ws.do("open_release", ref=issue)
    if not is_recorded:
        with state.opened(ws.workspace) as db:
            db.execute("DELETE FROM records WHERE kind = 'approver'")
    ws.update(release["approval"], by="cy", assignee="cy")
    ws.hand_edit(issue, author="Cy <cy@example.com>", created_by="cy")
    with pytest.raises(Forbidden, match="bo, an admin"):
        approve(ws, release, "cy")
    assert ws.do("open_release", by="cy", ref=issue)["approver"] == "bo"
    assert project.tip("main") == main
    assert approve(ws, release, "bo") == "merged"


def test_a_releases_approval_is_no_task_that_a_plan_has_to_approve(project, issue):
    project.ws.update(issue, plan_first=True)
    release = project.ws.do("open_release", ref=issue)
    project.ws.tick()
    assert (project.ws.get(release["approval"])["state"], project.ws.do("list_plans")["items"]) == ("ready", [])


def test_the_approver_is_whoever_really_filed_the_issue(project, issue):
    project.ws.hand_edit(issue, author="Cy <cy@example.com>", created_by="cy")
    assert project.ws.do("open_release", ref=issue)["approver"] == "bo"


def test_a_member_approves_a_release_only_if_their_issue_ships_in_it(project, issue):
    ws, empty = project.ws, project.ws.new("Nothing", by="cy")
    assert ws.do("open_release", by="bo", ref=issue)["approver"] == "bo"
    ws.update("WEB-2", by="cy", parent=empty)
    release = ws.do("open_release", by="cy", ref=empty)
    assert release["approver"] == "ana"
    with project.run("pm", ws.new("Please release", by="cy")) as pm:
        assert pm.open_release()["approver"] == "ana"
    with pytest.raises(Forbidden, match="ana, bo, an admin"):
        approve(ws, release, "cy")


def test_the_approver_or_an_admin_hands_a_release_over(project, issue):
    ws = project.ws
    ws.do("open_release", ref=issue)
    with pytest.raises(Forbidden, match="only bo or an admin"):
        ws.do("open_release", by="cy", ref=issue, approver="cy")
    with pytest.raises(Forbidden, match="only a person"):
        ws.do("open_release", ref=issue, approver="lead")
    release = ws.json("pr", "release", issue, "--approver", "cy", "--as", "bo")
    assert ws.get(release["approval"])["assignee"] == "cy"
    with pytest.raises(Forbidden, match="cy, an admin"):
        approve(ws, release, "bo")
    ws.do("remove_member", handle="cy"), ws.add("cy")  # A later member with that handle inherits nothing.
    with pytest.raises(Forbidden, match="one of: an admin"):
        approve(ws, release, "cy")


def test_an_agent_does_not_take_over_anothers_code_by_editing_the_item(project):
    ws, (ref, _) = project.ws, project.built()
    issue, own = ws.get(ref)["parent"], ws.new("Mine", by="qa", assignee="qa")
    ws.move(ref, "in-progress")
    for target, fields in (
        (ref, {"assignee": "qa"}),
        (ref, {"assignee": "none"}),
        (ref, {"parent": own}),
        (issue, {"assignee": "qa"}),
    ):
        with pytest.raises(Forbidden):
            ws.update(target, by="qa", **fields)
    with pytest.raises(Forbidden, match="not qa's"):
        ws.do("close_pull_request", by="qa", ref=ref)
    ws.update(ref, by="pm", assignee="qa")
    assert ws.do("close_pull_request", by="qa", ref=ref)["state"] == "closed"


def test_an_author_stays_one_when_someone_else_opens_the_pull_request_again(project):
    ws, ref = project.ws, project.task(assignee="lead")
    project.push_by_hand(f"task/{ref}", "a.py", "pushed with a login of the agent's own\n")
    with project.run("lead", ref) as lead:
        lead.open_pull_request(), lead.close_pull_request()
    ws.update(ref, assignee="dev")
    commit = ws.do("open_pull_request", ref=ref)["commit"]
    ws.move(ref, "review", by="dev")
    with project.run("lead", ref) as lead, pytest.raises(Forbidden, match="own work"):
        lead.merge_pull_request(commit=commit)
