"""A workspace in a repository of its own, beside code, and bare."""

import shutil

import pytest

from mustered.model.errors import NotFound, Refused
from mustered.store.workspace import remote_branch
from tests.support.clone import Clone, git


@pytest.fixture
def code(tmp_path):
    git(tmp_path, "init", "-q", "code")
    code = Clone(tmp_path / "code")
    code.write("src/app.py", "print()\n")
    code.commit("Code")
    hook = code.write(".git/hooks/pre-commit", f"#!/bin/sh\necho ran >> {tmp_path}/hook.log\n")
    hook.chmod(0o755)
    code.cli("init", "--board", "WEB")
    return code


def test_init_gives_the_owner_the_starter_team_and_the_pipeline(ws):
    assert {m["handle"]: (m["role"], m["skills"]) for m in ws.do("list_members")["items"]} == {
        "ana": ("owner", []),
        "pm": ("agent", ["product"]),
        "lead": ("agent", ["architecture", "review"]),
        "dev": ("agent", ["db", "backend", "frontend"]),
        "qa": ("agent", ["qa"]),
    }
    board = ws.do("get_board")
    assert [(c["name"], c["skill"], c["handoff"]) for c in board["columns"]] == [
        ("Backlog", None, None),
        ("Todo", "product", None),
        ("In progress", None, None),
        ("Review", None, "review"),
        ("Done", None, None),
    ]
    assert "A small fix" in board["guidelines"]
    skills = {skill for member in ws.do("list_members")["items"] for skill in member["skills"]}
    assert {playbook["name"] for playbook in ws.do("list_playbooks")["items"]} == {*skills, "example"}
    assert (ws.problems(), ws.git("status", "--porcelain"), ws.git("rev-list", "--count", "HEAD")) == ([], "", "1")


def test_init_without_agents_and_with_derived_names(tmp_path):
    made = Clone(tmp_path).json("init", "payment-service", "--no-agents")
    assert (made["board"], made["owner"], made["branch"]) == ("PS", "ana", "main")
    assert [member["handle"] for member in Clone(made["path"]).do("list_members")["items"]] == ["ana"]


def test_init_refuses_to_start_over_or_among_other_files(ws, tmp_path):
    with pytest.raises(Refused, match="already"):
        Clone.init(ws.path)
    ws.write(tmp_path / "documents/letter.txt", "Dear")
    with pytest.raises(Refused, match="holds files"):
        Clone.init(tmp_path / "documents")


def test_in_a_code_repository_the_code_branch_gains_nothing(code):
    head = code.head
    code.say(code.new())
    code.tick()
    assert (code.head, code.git("status", "--porcelain")) == (head, "")
    assert Clone(code.path / "src").refs() == ["WEB-1"]
    assert code.git("merge-base", "main", "mustered", check=False).returncode == 1
    assert Clone(code.path / ".mustered").git("status", "--porcelain") == ""


def test_the_codes_hooks_still_run_on_code_and_not_on_the_board(code, tmp_path):
    board = Clone(code.path / ".mustered")
    board.write("boards/WEB/idea.md", "# Idea")
    board.commit()
    assert not (tmp_path / "hook.log").exists()
    code.write("b.txt", "b")
    code.commit()
    assert (tmp_path / "hook.log").read_text() == "ran\n"


def test_an_item_filed_in_a_linked_worktree_lands_on_the_one_board(code, tmp_path):
    code.git("worktree", "add", "-qb", "task", str(tmp_path / "task"))
    ref = Clone(tmp_path / "task").new(by="dev")
    assert (code.path / ".mustered" / code.get(ref)["path"]).exists()


@pytest.mark.parametrize("options", [(), ("--depth", "1")], ids=["full", "shallow"])
def test_a_fresh_clone_attaches_to_the_remotes_board(code, tmp_path, options):
    code.new("From the origin")
    fresh = code.clone(tmp_path / "fresh", *options)
    assert fresh.get("WEB-1")["title"] == "From the origin"
    assert fresh.new() == "WEB-2"
    assert fresh.git("rev-parse", "--abbrev-ref", "mustered@{upstream}") == "origin/mustered"
    assert (fresh.path / ".mustered/mustered.yml").exists()


def test_init_in_a_fresh_clone_attaches_and_starts_no_second_board(code, tmp_path):
    fresh = code.clone(tmp_path / "fresh")
    assert "Attached" in fresh.cli("init").stderr
    assert fresh.git("rev-parse", "mustered") == code.git("rev-parse", "mustered")


def test_a_board_is_found_on_upstream_too(code, tmp_path):
    code.new()
    assert code.clone(tmp_path / "shallow", "--depth=1", "-o", "upstream").refs() == ["WEB-1"]
    fork = code.clone(tmp_path / "fork.git", "--bare", "--single-branch").clone(tmp_path / "fork")
    fork.git("remote", "add", "upstream", str(code.path))
    assert ("Attached" in fork.cli("init").stderr, fork.refs()) == (True, ["WEB-1"])


def test_init_takes_no_board_from_another_projects_remote(code, tmp_path):
    own = code.clone(tmp_path / "own.git", "--bare", "--single-branch").clone(tmp_path / "own")
    own.git("remote", "add", "library", str(code.path)), own.git("remote", "add", "-t", "main", "laptop", "../gone")
    assert own.json("init", "--board", "APP")["board"] == "APP"


def test_a_clone_that_cannot_know_of_a_board_starts_none_while_its_remote_is_out_of_reach(code, tmp_path):
    shallow = code.clone(tmp_path / "shallow", "--depth=1")
    shallow.git("remote", "set-url", "origin", str(tmp_path / "gone"))
    for command in ("list", "init"):
        assert "origin may have a board, and cannot be reached" in shallow.cli(command, code=1).stderr
    shallow.git("remote", "set-branches", "origin", "*"), shallow.cli("init")


def test_a_partial_clone_fetches_the_files_that_it_needs_and_says_when_it_lacks_more(ws, tmp_path):
    ws.git("config", "uploadpack.allowFilter", "true")
    ws.say(ref := ws.new(), "Lost with it"), ws.do("delete_item", ref=ref)
    blobless = ws.clone(tmp_path / "blobless", "--filter=blob:none")
    blobless.cli("undo")
    assert [comment["body"] for comment in blobless.get(ref)["comments"]] == ["Lost with it"]
    treeless = ws.clone(tmp_path / "treeless", "--filter=tree:0")
    for command in (["log"], ["new", "An item"]):
        assert "--filter=tree:0" in treeless.cli(*command, code=1).stderr


def test_a_branch_whose_commit_is_missing_gets_a_clear_error(ws):
    ws.write(".git/refs/heads/main", "1" * 40 + "\n")
    assert "git fsck" in ws.cli("new", "An item", code=1).stderr


def test_a_missing_checkout_is_made_again(code):
    ref = code.new()
    shutil.rmtree(code.path / ".mustered")
    code.update(ref, priority="low")
    assert "priority: low" in (code.path / ".mustered" / code.get(ref)["path"]).read_text()
    assert len(code.git("worktree", "list").split("\n")) == 2


def test_a_copied_repository_leaves_the_original_alone(code, tmp_path):
    copy = Clone(shutil.copytree(code.path, tmp_path / "copy", symlinks=True))
    ref = copy.new()
    assert (copy.path / ".mustered" / copy.get(ref)["path"]).exists()
    assert (code.refs(), git(code.path / ".mustered", "status", "--porcelain")) == ([], "")


def test_a_bare_repository_works_and_takes_pushed_files(tmp_path):
    git(tmp_path, "init", "-q", "--bare", "board.git")
    bare = Clone.init(tmp_path / "board.git")
    bare.new("Filed there")
    laptop = bare.clone(tmp_path / "laptop")
    laptop.write("boards/WEB/idea.md", "# Pushed")
    laptop.commit()
    laptop.git("push", "-q")
    bare.tick()
    assert [item["title"] for item in bare.do("list_items")["items"]] == ["Filed there", "Pushed"]


def test_a_separate_git_directory_keeps_its_checkout_current(tmp_path):
    git(tmp_path, "init", "-q", f"--separate-git-dir={tmp_path}/elsewhere", "ws")
    ws = Clone.init(tmp_path / "ws")
    assert ws.file(ws.new()).exists()
    assert ws.git("status", "--porcelain") == ""


def test_every_command_works_where_folders_were_empty(ws, tmp_path):
    ws.git("rm", "-rq", "skills", "guidelines", "boards/WEB/values.md")
    ws.commit()
    fresh = ws.clone(tmp_path / "fresh")
    for command in ("list", "log", "inbox", "check", "tick", "skill list", "value list", "guidelines show", "search x"):
        fresh.cli(*command.split())
    fresh.cli("value", "set", "a", "b")
    assert fresh.get(fresh.new())["assignee"] == "pm"


def test_a_folder_without_a_workspace_says_how_to_start_one(tmp_path):
    with pytest.raises(NotFound) as caught:
        Clone(tmp_path).refs()
    assert "mustered init" in caught.value.hint


@pytest.mark.parametrize("is_packed", [False, True])
def test_a_remotes_copy_of_a_branch_is_found_as_git_stores_it_and_origins_comes_first(ws, is_packed):
    for name in ("fork/a/b", "origin/a/b", "other/c", "fork/c", "origin/x/d"):
        ws.git("update-ref", f"refs/remotes/{name}", "HEAD")
    if is_packed:
        ws.git("pack-refs", "--all")
    found = [remote_branch(ws.workspace.git_dir, branch) for branch in ("a/b", "c", "d", "a", "../../heads/main")]
    assert found == ["origin/a/b", "fork/c", None, None, None]
