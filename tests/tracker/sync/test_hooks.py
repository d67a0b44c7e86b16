"""The merge driver, the hooks and the pull-request workflow."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

from mustered.bundled import DATA
from tests.support.clone import MUSTERED, Clone, git


def diverge(ws, ours, theirs):
    ws.cli("hooks", "install")
    ws.git("switch", "-qc", "side")
    theirs()
    ws.git("switch", "-q", "main")
    ours()
    return ws.git("merge", "--no-edit", "side", check=False).returncode


def test_the_driver_merges_lists_as_sets_and_the_body_by_lines_and_keeps_yaml_comments(ws):
    ref = ws.new(labels=["a", "b"], description="one\n\ntwo\n\nthree")
    assert not diverge(
        ws,
        lambda: ws.update(ref, labels=["a", "c"], priority="low", description="ONE\n\ntwo\n\nthree"),
        lambda: (
            ws.update(ref, labels=["a", "b", "d"], due="2027-02-01", description="one\n\ntwo\n\nTHREE"),
            ws.hand_edit(ref, priority="# ask Bo", sprint="07"),
        ),
    )
    item, text = ws.get(ref), ws.file(ref).read_text()
    assert (item["labels"], item["description"], item["priority"]) == (["a", "c", "d"], "ONE\n\ntwo\n\nTHREE", "low")
    assert all(line in text for line in ("# ask Bo\n", "sprint: 07\n", "due: 2027-02-01\n"))


def test_the_driver_merges_columns_by_id(ws):
    assert not diverge(
        ws,
        lambda: ws.do("add_column", name="Staging"),
        lambda: (ws.do("add_column", name="Testing"), ws.do("update_column", column="review", name="Check")),
    )
    assert [column["name"] for column in ws.do("get_board")["columns"]][3:] == ["Check", "Staging", "Testing", "Done"]


def test_a_true_conflict_gets_ordinary_markers_around_that_field_alone(ws):
    ref = ws.new()
    assert diverge(
        ws, lambda: ws.update(ref, title="Ours", labels=["a"]), lambda: ws.update(ref, title="Theirs", labels=["b"])
    )
    text = ws.file(ref).read_text()
    assert text.startswith("---\n<<<<<<< ours\ntitle: Ours\n=======\ntitle: Theirs\n>>>>>>> theirs\n")
    assert (text.count("<<<<<<<"), "labels: [a, b]" in text) == (1, True)


def test_pre_commit_refuses_only_problems_that_the_commit_adds(ws):
    old, new = ws.new(), ws.new()
    ws.hand_edit(old, status="reveiw")
    ws.cli("hooks", "install")
    ws.type(new, labels="[a")
    refused = ws.git("commit", "-am", "Broken", check=False)
    assert (refused.returncode, f"{ws.get(new)['path']}:12: broken YAML" in refused.stderr.decode()) == (1, True)
    ws.write("boards/WEB/idea.md", "# A plain file")
    ws.git("add", "boards/WEB/idea.md")
    ws.git("commit", "-qm", "The broken edit is not staged")


@pytest.mark.parametrize(
    "script",
    ["#!/bin/sh\necho $(basename $0) >> ran\n", "#!/usr/bin/env python3\nopen('ran', 'a').write('pre-commit\\n')\n"],
)
def test_an_existing_hook_keeps_running_once_however_often_hooks_are_installed(ws, script):
    ws.write(".git/hooks/pre-commit", script).chmod(0o755)
    ws.cli("hooks", "install"), ws.cli("hooks", "install")
    ws.git("commit", "-q", "--allow-empty", "-m", "x")
    assert (ws.path / "ran").read_text() == "pre-commit\n"
    ws.type(ws.new(), labels="[")
    assert ws.git("commit", "-am", "Broken", check=False).returncode


def test_a_machine_without_mustered_can_still_commit_and_merge(ws):
    ref = ws.new()

    def uninstall():
        config = ws.path / ".git/config"
        config.write_text(config.read_text().replace(MUSTERED, "/gone/mustered"))
        ws.hand_edit(ref, labels="[broken")

    assert not diverge(ws, uninstall, lambda: ws.update(ref, title="Theirs"))
    assert "title: Theirs" in ws.file(ref).read_text()


def test_beside_code_the_hooks_go_to_the_board_alone(tmp_path):
    git(tmp_path, "init", "-q", "code")
    code = Clone(tmp_path / "code")
    code.write("app.py", ""), code.commit()
    board = Clone.init(code.path)
    code.cli("hooks", "install")
    board.type(board.new(), labels="[")
    assert board.git("commit", "-am", "Broken", check=False).returncode
    assert not (code.path / ".git/hooks/pre-commit").exists()


def test_pre_receive_refuses_a_broken_push_to_the_boards_branch_only(team):
    team.remote.write("hooks/pre-receive", "#!/bin/sh\ncat >> seen\n").chmod(0o755)
    team.remote.cli("hooks", "install")
    bo, ref = team.bo, team.bo.new()
    bo.write("boards/WEB/plain.md", "# Fine"), bo.commit()
    bo.git("push", "-q")
    assert (team.remote.path / "seen").read_text().endswith(f"{bo.head} refs/heads/main\n")
    bo.hand_edit(ref, assignee="laed")
    refused = bo.git("push", check=False)
    assert (refused.returncode, "did you mean lead" in refused.stderr.decode()) == (1, True)
    bo.git("push", "-q", "origin", "HEAD:draft")
    team.remote.git("fsck", "--strict")


@pytest.fixture
def workflow(ws):
    assert "--source" in ws.cli("hooks", "install", "--github", code=2).stderr
    ws.cli("hooks", "install", "--github", "--source", "git+https://git.example/mustered.git@v1")
    assert ws.git("status", "--porcelain") == ""
    return ws.path / ".github/workflows/mustered-review.yml"


@pytest.mark.skipif(not shutil.which("actionlint"), reason="needs actionlint: install it from conda-forge or Homebrew")
def test_the_workflow_passes_actionlint(ws, workflow):
    result = subprocess.run(["actionlint", workflow], cwd=ws.path, capture_output=True, text=True)
    assert (result.returncode, result.stdout) == (0, "")


GH = """#!/bin/sh
[ "$1 $GH_HOST" = "api git.example" ] && [ -n "$GH_ENTERPRISE_TOKEN" ] || exit 4
[ "$3" = --paginate ] && exec jq -r "$5" comments.json
echo "$@" > asked
"""


@pytest.mark.skipif(not shutil.which("jq"), reason="needs jq: apt install jq")
@pytest.mark.parametrize("status", ["review", "reveiw"])
def test_the_workflow_posts_the_review_and_fails_on_a_problem(ws, workflow, tmp_path, status):
    ref = ws.new(skill="db")
    (ws.path / ".git/hooks/pre-commit").unlink()
    ws.git("switch", "-qc", "change")
    head = ws.hand_edit(ref, status=status)
    ws.git("switch", "-q", "main")
    runner = ws.clone(tmp_path / "runner")
    runner.git("switch", "-q", "--detach", head)
    ws.write(tmp_path / "bin/gh", GH).chmod(0o755)
    bot, mark = "github-actions[bot]", "<!-- mustered review -->\n"
    said = [(bot, mark)] * (status == "review") + [(bot, "Coverage fell"), ("mallory", mark)]
    comments = [{"id": n, "user": {"login": login}, "body": body} for n, (login, body) in enumerate(said, 1)]
    ws.write(tmp_path / "comments.json", json.dumps(comments))
    install, review = yaml.safe_load(workflow.read_text())["jobs"]["review"]["steps"][-2:]
    env = dict.fromkeys(review["env"], "given") | {
        "GITHUB_SERVER_URL": "https://git.example",
        "GITHUB_REPOSITORY": "acme/board",
        "BASE": "main",
        "HEAD": head,
        "NUMBER": "7",
        "RUNNER_TEMP": tmp_path,
        "GITHUB_STEP_SUMMARY": tmp_path / "sum",
    }
    env |= {"PATH": f"{tmp_path}/bin:{Path(MUSTERED).parent}:{os.environ['PATH']}", "HOME": tmp_path}
    assert subprocess.run(["bash", "-e", "-c", review["run"]], cwd=runner.path, env=env).returncode == (
        status != "review"
    )
    posted = (tmp_path / "comment.md").read_text()
    assert posted.startswith(mark) and ("WEB-1 goes to lead" if status == "review" else "did you mean Review") in posted
    where = "comments/1 --method PATCH" if status == "review" else "7/comments"
    assert (
        tmp_path / "asked"
    ).read_text() == f"api repos/acme/board/issues/{where} --field body=@comment.md --silent\n"
    assert install["env"]["SOURCE"] == "git+https://git.example/mustered.git@v1"


def test_the_pre_commit_framework_hook_runs_the_staged_check(ws):
    (hook,) = yaml.safe_load((DATA / ".pre-commit-hooks.yaml").read_text())
    ws.type(ws.new(), labels="[")
    ws.cli(*hook["entry"].split()[1:])
    ws.git("add", "-A")
    ws.cli(*hook["entry"].split()[1:], code=1)


def test_both_hooks_refuse_the_deletion_of_the_settings_and_unrelated_history_is_checked(team):
    team.remote.cli("hooks", "install"), team.bo.cli("hooks", "install")
    bo = team.bo
    bo.git("rm", "-q", "mustered.yml")
    assert b"this file was deleted" in bo.git("commit", "-m", "x", check=False).stderr
    bo.git("commit", "-qnm", "x")
    assert b"this file was deleted" in bo.git("push", check=False).stderr
    bo.git("reset", "-q", "--hard", "HEAD~"), bo.type(bo.new(), status="nope")
    bo.git("checkout", "-q", "--orphan", "new"), bo.git("commit", "-qnam", "x")
    assert b"not a column" in bo.git("push", "-f", "origin", "new:main", check=False).stderr
