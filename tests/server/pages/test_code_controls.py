"""An item's page offers a pull request or a release whenever one can be opened."""

import pytest

from tests.support.browsers import signed_in_as
from tests.support.hosted import Hosted
from tests.support.project import Project, code_repository


@pytest.fixture
def project(led, tmp_path):
    project = Project(led, *code_repository(tmp_path))
    led.do("set_repository", board="WEB", url=str(project.origin.path), development="develop")
    return project


def test_each_is_offered_again_once_there_is_something_new(project):
    ws = project.ws
    task = ws.new(parent=(issue := ws.new()))

    def push(text):
        project.push_by_hand(f"task/{task}", "app.py", text, f"{task}: {text}"), ws.do("fetch_repository", board="WEB")

    def offers(ref, what, page=""):
        return f'"POST /api/items/{ws.get(ref)["name"]}/{what}"' in ana.get(f"/items/{ref}{page}").text

    def merge(ref, pull):
        ws.do("merge_pull_request", ref=ref, commit=pull["commit"])

    with Hosted(ws) as server:
        ana = signed_in_as(server, "ana")
        push("one"), ws.do("open_pull_request", ref=task)
        assert not offers(task, "pull")
        ws.do("close_pull_request", ref=task), push("two")
        assert (offers(task, "pull"), offers(task, "pull", "/pulls/1")) == (True, True)
        merge(task, ws.do("open_pull_request", ref=task))
        assert (offers(task, "pull"), offers(task, "pull", "/pulls/1"), offers(issue, "release")) == (
            False,
            False,
            True,
        )
        release = ws.do("open_release", ref=issue)
        assert not offers(issue, "release")
        merge(issue, release)
        assert not offers(issue, "release")
        push("a fix")
        assert offers(task, "pull")
        merge(task, ws.do("open_pull_request", ref=task))
        assert offers(issue, "release")
        assert ana.post(f"/api/items/{issue}/release").status_code == 201
