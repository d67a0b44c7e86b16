"""The production or development branch is renamed or deleted in the repository."""

import sys

import pytest

from mustered.model.errors import Refused
from tests.support.clone import eventually
from tests.support.hosted import Hosted
from tests.support.notices import standing


def trouble(ws):
    return [(f["text"], f["fix"]) for f in ws.do("doctor")["items"] if f["topic"] == "repository of WEB" and f["fix"]]


def test_a_renamed_main_is_shown_with_the_fix_and_runs_wait_for_it(project):
    ws = project.ws
    ws.do("set_repository", board="WEB", url=str(project.origin.path), development="main")
    (built, commit), ref = project.built(), project.task()
    project.origin.git("branch", "-m", "main", "trunk")
    fix = "mustered board repo WEB --production trunk"
    assert trouble(ws) == [("the repository has no branch main, which is WEB's production branch", fix)]
    assert fix in ws.cli("board", "repo").output
    assert "no branch main" in ws.cli("board", "repo", "WEB", "--fetch", code=1).stderr
    ws.tick()
    assert [reason["fix"] for reason in ws.do("why", ref=ref)["reasons"]] == [fix]
    assert not ws.work("dev").get("briefing")
    assert ["no branch main" in text for text in standing(ws)] == [True]

    ws.cli(*fix.split()[1:])
    assert standing(ws) == []
    assert (trouble(ws), ref in ws.work("dev")["briefing"]) == ([], True)
    ws.do("merge_pull_request", ref=built, commit=commit)
    assert project.text("trunk", "app.py") == "print('hello')"


def test_changing_only_productions_name_in_the_form_keeps_one_branch_for_both(project):
    given = {"board": "WEB", "url": str(project.origin.path), "development": "main"}
    project.ws.do("set_repository", **given), project.origin.git("branch", "-m", "main", "trunk")
    assert project.ws.do("set_repository", **given, production="trunk")["development"] == "trunk"


def test_a_run_that_finds_the_branch_gone_waits_and_does_not_fail(project, monkeypatch):
    ws = project.ws
    monkeypatch.setattr("mustered.code.repository_watch._is_due", lambda *_: False)
    ws.do("connect_agent", handle="dev", runtime="command", command=[sys.executable, "-c", "pass"])
    project.origin.git("branch", "-D", "develop")
    ref = project.task()
    with Hosted(ws):
        assert [run["status"] for run in ws.ended()] == ["interrupted"]
        assert "no branch develop" in ws.why(ref)
        project.origin.git("branch", "develop", "main"), ws.do("fetch_repository", board="WEB")
        eventually(lambda: ws.runs("completed"))


def test_without_production_tasks_go_on_and_a_release_says_what_is_wrong(project):
    ws = project.ws
    project.origin.git("branch", "-m", "main", "trunk"), project.look()
    issue = ws.get(project.merged())["parent"]
    with pytest.raises(Refused, match="no branch main") as refusal:
        ws.do("open_release", ref=issue)
    assert refusal.value.hint.endswith("--production trunk")
    assert "no branch main" in ws.why(issue)


def test_open_pull_requests_follow_a_renamed_development_branch(project):
    ws, issue = project.ws, project.ws.new()
    project.push_by_hand("develop", "a.py", "a\n")
    release, (ref, commit) = ws.do("open_release", ref=issue), project.built()
    project.origin.git("branch", "-m", "develop", "next"), project.look()
    assert release["commit"][:10] in trouble(ws)[0][0]
    ws.cli("board", "repo", "WEB", "--development", "next")
    ws.do("merge_pull_request", ref=release["approval"], commit=release["commit"])
    with project.run("lead", ref) as lead:
        assert lead.merge_pull_request(commit=commit)["base"] == "next"
