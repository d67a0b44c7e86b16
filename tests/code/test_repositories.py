"""Attaching a repository."""

import base64
import json
import os
import pty
import subprocess

import pytest

from mustered.model.errors import Forbidden, Invalid, NotFound, Refused, Unreachable
from mustered.tracker import inputs
from tests.support.clone import MUSTERED, Clone, git
from tests.support.notices import standing
from tests.support.project import Project, code_repository
from tests.support.services import Reply, http_service


def test_an_empty_repository_gets_a_first_commit_on_both_branches(ws, tmp_path):
    git(tmp_path, "init", "-q", "--bare", "app.git")
    shown = ws.json("board", "repo", "WEB", "../app.git", "--production", "live", "--development", "staging")
    assert (shown["url"], shown["production"], shown["development"]) == (str(tmp_path / "app.git"), "live", "staging")
    assert git(tmp_path / "app.git", "log", "--all", "--format=%s%d") == "Start the repository (staging, live)"
    assert ws.json("board", "repo", "WEB", "--development", "live")["development"] == "live"
    assert "live\tlive" in ws.cli("board", "repo").stdout
    ws.cli("board", "repo", "WEB", "--remove")
    assert ws.json("board", "repo")["items"] == []


def test_the_default_branch_serves_for_both_and_a_mistyped_one_is_not_made(ws, tmp_path):
    origin, _ = code_repository(tmp_path)
    with pytest.raises(NotFound) as refusal:
        ws.do("set_repository", board="WEB", url=str(origin.path), production="mian")
    assert "did you mean main" in refusal.value.hint
    for branch in ("task/WEB-1", "--force", "a b", "HEAD"):
        with pytest.raises(Invalid, match="cannot be a production"):
            ws.do("set_repository", board="WEB", url=str(origin.path), development=branch)
    with pytest.raises(Unreachable, match="does not appear to be a git repository"):
        ws.do("set_repository", board="WEB", url=str(tmp_path / "missing"))
    shown = ws.do("set_repository", board="WEB", url=origin.path.as_uri())
    assert (shown["production"], shown["development"], origin.git("branch")) == ("main", "main", "* main")


@pytest.mark.parametrize(
    "url",
    [
        "git@example.com:acme/app.git",
        "ssh://git@example.com:22/acme/app",
        "https://ana@example.com/app.git",
        "/srv/app",
    ],
)
def test_git_addresses_are_taken(url):
    assert inputs.git_url(url) == url


@pytest.mark.parametrize(
    "url",
    [
        *(
            "ext::sh -c id",
            "fd::3",
            "--upload-pack=id",
            "ssh://-oProxyCommand=id/x",
            "git@host:-x",
            "app",
            "foo://bar/x",
        ),
        *("https://ana:password@example.com/app", f"https://{'t' * 40}@example.com/app"),
    ],
)
def test_an_address_that_names_a_program_or_holds_a_password_is_refused(url):
    with pytest.raises(Invalid):
        inputs.git_url(url)


def test_a_token_goes_to_its_own_repository_in_a_header(ws):
    token = "glpat-0123456789abcdefghij"
    with http_service(lambda _: Reply(403)) as host:
        host.RequestHandlerClass.do_GET = host.RequestHandlerClass.do_POST
        with pytest.raises(Unreachable, match="403"):
            ws.do("set_repository", board="WEB", url=f"{host.url}/app.git", token=token)
    assert base64.b64decode(host.requests[0].headers["authorization"].split()[1]).decode() == f"mustered:{token}"
    with pytest.raises(Invalid, match="could be read on the way"):
        inputs.git_url("http://example.com/app.git", gets_secret=True)


def test_the_boards_own_branch_is_never_a_code_branch(tmp_path):
    _, person = code_repository(tmp_path)
    ws = Clone.init(person.path)
    for branches in ({"development": "mustered"}, {"production": "mustered"}):
        with pytest.raises(Forbidden, match="holds a board"):
            ws.do("set_repository", board="WEB", url=str(person.path), **branches)


def test_a_merge_into_a_checkout_runs_none_of_its_hooks_and_spares_uncommitted_work(tmp_path):
    _, person = code_repository(tmp_path)
    ws = Clone.init(person.path)
    person.git("config", "core.hooksPath", "tools")
    ws.do("set_repository", board="WEB", url=str(person.path))
    project = Project(ws, person, person)
    ref = project.task()
    with project.run("dev", ref) as dev:
        for hook in ("post-receive", "reference-transaction", "post-update"):
            dev.clone.write(f"tools/{hook}", f"#!/bin/sh\ntouch {tmp_path}/ran\n").chmod(0o755)
        dev.commit_changes(message="Add tools"), dev.push_branch()
        commit = dev.open_pull_request()["commit"]
    person.write("README", "A draft\n")
    with pytest.raises(Refused, match="unstaged changes"):
        ws.do("merge_pull_request", ref=ref, commit=commit)
    assert (person.path / "README").read_text() == "A draft\n"
    person.git("restore", "README")
    ws.do("merge_pull_request", ref=ref, commit=commit)
    assert ((person.path / "tools/post-receive").exists(), (tmp_path / "ran").exists()) == (True, False)


def test_init_in_a_code_repository_offers_to_attach_it(tmp_path):
    _, person = code_repository(tmp_path)
    screen, terminal = pty.openpty()
    os.write(screen, b"y\n\nn\n")
    arguments = [MUSTERED, "init", "--board", "WEB", "--no-agents"]
    subprocess.run(
        arguments, cwd=person.path, stdin=terminal, stdout=terminal, stderr=terminal, check=True, timeout=100
    )
    (attached,) = person.json("board", "repo")["items"]
    assert (attached["production"], attached["development"]) == ("main", "develop")
    os.close(screen), os.close(terminal)

    _, other = code_repository(tmp_path / "other")
    assert "mustered board repo WEB " in other.cli("init", "--board", "WEB").stderr


def test_a_repository_that_stays_out_of_reach_is_reported_once(project):
    ws = project.ws
    project.origin.path.rename(project.origin.path.with_name("gone"))
    project.look()
    assert ws.alerts() == []
    for _ in range(4):
        project.look()
    (alert,) = standing(ws)
    assert "cannot be followed" in alert
    assert [f["level"] for f in ws.do("doctor")["items"] if f["topic"] == "repository of WEB"] == ["fault"]
    project.origin.path.with_name("gone").rename(project.origin.path), project.look()
    assert standing(ws) == []


def test_a_shallow_checkout_with_a_submodule_takes_a_merge(led, tmp_path):
    origin, person = code_repository(tmp_path)
    person.git("update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},vendor")
    person.git("commit", "-qm", "Add a submodule"), person.git("push", "-q", "origin", "HEAD:main")
    shallow = origin.clone(tmp_path / "shallow", "--depth=1")
    led.do("set_repository", board="WEB", url=str(shallow.path), development="develop")
    Project(led, shallow, None).merged()
    assert shallow.git("ls-tree", "--name-only", "develop").split() == ["README", "app.py", "vendor"]


def test_another_repository_leaves_no_task_or_release_waiting_for_the_old_one(project, tmp_path):
    ws = project.ws
    ref, _ = project.built()
    project.push_by_hand("develop", "a.py", "a\n")
    approval = ws.do("open_release", ref=ws.get(ref)["parent"])["approval"]
    moved = project.origin.path.rename(tmp_path / "moved.git")
    ws.do("set_repository", board="WEB", url=str(moved), development="develop"), project.look()
    assert (ws.get(approval)["status"], ws.get(ref)["assignee"]) == ("done", "dev")
    with project.run("dev", ref) as dev:
        assert dev.open_pull_request()["head"] == f"task/{ref}"
    ws.move(ref, "review", by="dev"), ws.do("remove_repository", board="WEB")
    assert ws.move(ref, "done", by="lead")["state"] == "done"


def test_the_repository_of_a_removed_board_is_reported_and_can_be_detached(project):
    ws = project.ws
    ws.do("create_board", key="OPS"), ws.do("set_repository", board="OPS", url=str(project.origin.path))
    ws.do("remove_board", board="OPS")
    assert "mustered board repo OPS --remove" in json.dumps(ws.do("doctor"))
    ws.cli("board", "repo", "ops", "--remove")
    assert "OPS" not in json.dumps(ws.do("doctor"))
