"""What differs between versions of git, and between its users' settings."""

import shutil

import pytest

from mustered.code.task_clones import clone_folders
from mustered.machines.machine import Here
from mustered.model.errors import MusteredError, Unreachable
from mustered.store import workspace_discovery
from mustered.store.git import remotes
from tests.support.clone import Clone, git
from tests.support.project import Project, code_repository
from tests.support.sandboxes import on_path


def test_a_tasks_clone_works_where_git_finds_no_bare_repository_and_prefers_other_formats(led, tmp_path, home):
    project = Project(led, *code_repository(tmp_path))
    with (home / ".gitconfig").open("a") as config:
        config.write("[safe]\nbareRepository = explicit\n[init]\ndefaultObjectFormat = sha256\n")
    led.do("set_repository", board="WEB", url=str(project.origin.path))
    with project.run("dev", project.task()) as dev:
        dev.write_file(path="app.py", text="print()\n"), dev.commit_changes(message="Print"), dev.push_branch()
        assert dev.note is None
    assert "task/WEB-2" in git(tmp_path, "ls-remote", "app.git")


def test_a_stash_takes_untracked_files_away_without_a_sandbox_too(ws, tmp_path, monkeypatch):
    ws.do("set_sandbox", engine="off")
    monkeypatch.setattr(Here, "path", lambda *_: ws.path)
    loose = ws.write("loose", "text")
    with Here.open(ws.workspace) as here:
        clone_folders.git_in(here, clone_folders.Spot("", "WEB-1", False), "stash", "--include-untracked")
    assert not loose.exists()


def test_a_code_repository_with_sha256_ids_is_refused_as_such(ws, tmp_path):
    git(tmp_path, "init", "-q", "--object-format=sha256", "app")
    git(tmp_path / "app", "commit", "-q", "--allow-empty", "-m", "Start")
    with pytest.raises(Unreachable, match="has SHA-256 object ids"):
        ws.do("set_repository", board="WEB", url=str(tmp_path / "app"))


@pytest.mark.parametrize("reason", ["failed to update ref", "incorrect old value provided", "reference already exists"])
def test_a_push_that_the_remote_lost_to_another_is_a_race_in_every_gits_words(reason):
    report = f"To origin\n!\tabc:refs/heads/main\t[remote rejected] ({reason})\nDone\n"
    assert remotes.push_outcome(1, report, "")[0] is remotes.Outcome.RACED


def test_a_warning_is_not_taken_for_the_cause():
    said = "Warning: Permanently added 'host' to the list of known hosts.\r\n** WARNING: old\r\ngit@host: Denied.\r\n"
    assert remotes.cause_in(f"{said}fatal: Could not read from remote repository.") == "git@host: Denied."


def test_a_board_starts_and_syncs_whatever_formats_and_hooks_the_config_names(tmp_path, home):
    git(tmp_path, "init", "-q", "--bare", "origin.git")
    with (home / ".gitconfig").open("a") as config:
        config.write("[init]\ndefaultObjectFormat = sha256\ndefaultRefFormat = reftable\n")
        config.write('[hook "tests"]\nevent = pre-push\nevent = post-index-change\ncommand = touch ran && false\n')
    ws = Clone.init(tmp_path / "board", agents=False)
    ws.git("remote", "add", "origin", str(tmp_path / "origin.git"))
    ws.new(), ws.cli("sync", "--yes")
    assert (git(tmp_path / "origin.git", "rev-parse", "main"), (ws.path / "ran").exists()) == (ws.head, False)


def test_a_git_that_is_too_old_is_refused_as_such(ws, tmp_path, monkeypatch):
    on_path(monkeypatch, tmp_path / "bin/git", f'echo --path-format=absolute; exec {shutil.which("git")} "$@"')
    with pytest.raises(MusteredError, match=r"older than 2\.31"):
        workspace_discovery.find(ws.path)


def test_where_git_finds_no_bare_repository_a_clone_syncs_and_a_bare_board_is_refused_as_such(ws, tmp_path, home):
    git(tmp_path, "clone", "-q", "--bare", str(ws.path), "origin.git")
    ws.git("remote", "add", "origin", str(tmp_path / "origin.git"))
    with (home / ".gitconfig").open("a") as config:
        config.write("[safe]\nbareRepository = explicit\n")
    ws.new(), ws.cli("sync", "--yes"), ws.tick()
    assert git(tmp_path, "--git-dir=origin.git", "rev-parse", "main") in ws.git("rev-list", "HEAD", "-2")
    git(tmp_path, "--git-dir=origin.git", "worktree", "add", "-q", "linked", "main")
    for folder in ("origin.git", "linked"):
        with pytest.raises(MusteredError, match="is a bare repository, which git is set not to use"):
            workspace_discovery.find(tmp_path / folder)
