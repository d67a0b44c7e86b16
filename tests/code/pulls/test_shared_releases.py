"""A release that ships several people's issues takes the word of each of them, or an admin's."""

import pytest

from mustered.model.errors import Refused
from tests.support.notices import standing


@pytest.fixture
def ws(ws):
    ws.add("bo"), ws.add("cy")
    return ws


def ship(project, issue):
    task = project.task(parent=issue)
    project.push_by_hand("develop", f"{task}.py", "code\n", f"Fixes {task}"), project.look()


@pytest.fixture
def issues(project):
    """Bo's and Cy's, each with merged work, in one release."""
    found = {by: project.ws.new(by=by) for by in ("bo", "cy")}
    for by, issue in found.items():
        ship(project, issue), project.ws.do("open_release", by=by, ref=issue)
    return found


def approve(project, issue, by):
    return project.ws.do("merge_pull_request", by=by, ref=issue, commit=project.tip("develop"))["state"]


def test_the_last_approver_merges_and_an_approval_covers_only_the_work_that_it_saw(project, issues):
    ws, main = project.ws, project.tip("main")
    with pytest.raises(Refused, match="waits for cy"):
        approve(project, issues["bo"], "bo")
    assert ws.do("get_pull_request", ref=issues["bo"])["approvers"] == ["cy"]
    ship(project, issues["bo"])
    with pytest.raises(Refused, match="waits for bo"):
        approve(project, issues["cy"], "cy")
    assert project.tip("main") == main
    project.push_by_hand("develop", "README", "A small fix\n")
    assert standing(ws, "bo")
    assert approve(project, issues["bo"], "bo") == "merged"
    assert standing(ws, "bo") == []


def test_closing_the_release_and_asking_again_passes_nobody_by(project, issues):
    ws = project.ws
    ws.do("close_pull_request", by="cy", ref=issues["cy"])
    ws.do("open_release", by="bo", ref=issues["bo"])
    with pytest.raises(Refused, match="waits for cy"):
        approve(project, issues["bo"], "bo")
    assert any(issues["cy"] in text for text in ws.alerts("cy"))
    ws.do("remove_member", handle="cy")
    with pytest.raises(Refused, match="waits for an admin"):
        approve(project, issues["bo"], "bo")
    assert approve(project, issues["bo"], "ana") == "merged"
