"""GitHub goes on listing the checks of a run that a newer one has superseded."""

import pytest

from mustered.code.forges.github.repository import GitHubRepository


@pytest.fixture(params=["app", "app that cannot read actions", "fine-grained token"])
def outcomes(request, hub, shop, ws, db):
    if "token" in request.param:
        ws.do("set_github_token", token=hub.personal_token("ana", fine_grained=True), url=hub.url, yes=True)
    else:
        if "cannot" in request.param:
            del hub.install("acme").permissions["actions"]
        hub.connect(ws)
    client = GitHubRepository.open(db, "acme/shop")
    return lambda commit: sorted(check.outcome for check in client.checks(commit))


def test_only_the_newest_run_of_a_workflow_counts(shop, outcomes):
    commit = shop.head("main")
    for conclusion, expected in (("failure", "failed"), (None, "pending")):
        shop.add_check(commit, "title", conclusion)
        assert outcomes(commit) == [expected]
    commit = shop.head("task/WEB-1")
    for conclusion in ("failure", "cancelled", "success"):
        shop.add_check(commit, "title", conclusion)
    assert outcomes(commit) == ["passed"]


def test_a_job_does_not_hide_its_namesake_in_another_workflow_or_for_another_event(shop, outcomes):
    for branch, other in (("main", ("Docs", "success")), ("task/WEB-1", ("CI", "success", "push"))):
        commit = shop.head(branch)
        for run in shop.run_workflow(commit, "CI", "failure"), shop.run_workflow(commit, *other):
            shop.add_check(commit, "build", run["conclusion"], within=run)
        assert outcomes(commit) == ["failed", "passed"]


def test_a_run_that_was_cancelled_for_another_events_does_not_count(shop, outcomes):
    commit = shop.head("main")
    for run in shop.run_workflow(commit, "CI", "cancelled", "push"), shop.run_workflow(commit, "CI", "success"):
        shop.add_check(commit, "build", run["conclusion"], within=run)
    assert outcomes(commit) == ["passed"]


def test_a_new_run_that_has_no_jobs_yet_is_waited_for(shop, client):
    commit = shop.head("main")
    shop.add_check(commit, "e2e", "cancelled", within=shop.run_workflow(commit, "CI", "cancelled"))
    shop.run_workflow(commit, "CI", None)
    assert [(check.name, check.outcome) for check in client.checks(commit)] == [("CI", "pending")]
