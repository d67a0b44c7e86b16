"""A task's clone, and the tools that work in it."""

import os
from dataclasses import replace

import pytest

from mustered.code.task_clones import clone_folders, clones, saved_work, task_folders
from mustered.machines.sandbox import command_line
from mustered.model.errors import Conflict, Forbidden, Invalid, NotFound, Refused
from mustered.model.runtimes import Runtime
from mustered.store.disk.locks import locked
from mustered.store.session import DAEMON, Session
from tests.support.hosted import Hosted
from tests.support.sandboxes import needs_bubblewrap

KEY = "sk-live-0123456789abcdef"


def test_each_task_has_a_clone_of_its_own_that_lasts_across_runs(project):
    ws, one, other = project.ws, project.task(), project.task()
    with project.run("dev", one) as dev:
        dev.write_file(path="src/draft.py", text="half done\n")
        assert dev.clone.git("branch", "--show-current") == f"task/{one}"
        assert ((dev.clone.path / ".git").is_dir(), dev.clone.git("remote")) == (True, "")
        assert not dev.clone.path.is_relative_to(ws.path)
        assert "push_branch" in dev.list_run_tools()["tools"]
    project.push_by_hand("develop", "NEWS", "news\n")
    with project.run("dev", other) as dev:
        assert dev.list_files()["entries"] == ["NEWS", "README"]
    with project.run("dev", one) as dev:
        assert dev.read_file(path="src/draft.py")["text"] == "half done\n"
        assert dev.clone.git("rev-parse", "origin/develop") == project.tip("develop")
    project.origin.path.rename(project.origin.path.with_name("gone"))
    with project.run("dev", one) as dev:
        assert "cannot be reached" in dev.note
        assert dev.commit_changes(message="Offline")["branch"] == f"task/{one}"
    assert "Your folder is a clone" in ws.do("get_briefing", handle="dev", ref=one)["briefing"]


def test_a_build_starts_git_in_few_sandboxes_and_a_review_in_none_until_it_wants_the_clone(project, monkeypatch):
    def start(playing):
        return Session.run(project.ws.workspace, DAEMON, lambda s: task_folders.before_start(s, playing.run))

    entered, git_in, ref = [], clone_folders.git_in, project.task()
    monkeypatch.setattr(clone_folders, "git_in", lambda *args, **more: entered.append(args) or git_in(*args, **more))
    with project.run("dev", ref, prepare=False) as dev:
        assert (start(dev), len(entered)) == ((None, ""), 2)
        dev.write_file(path="app.py", text="print('hello')\n"), dev.finish_task(summary="It greets.")
        assert len(entered) == 4
    project.push_by_hand(f"task/{ref}", "NEWS", "news\n")
    with project.run("lead", ref, prepare=False) as lead:
        start(lead), lead.get_pull_request()
        assert len(entered) == 4
        assert lead.read_file(path="NEWS")["text"] == "news\n"


def test_a_clone_is_removed_once_its_item_is_over_unless_it_holds_unpushed_work(project):
    ws, folders = project.ws, {}
    work = {
        "pushed": lambda dev: (dev.commit_changes(message="Work"), dev.push_branch()),
        "untracked": lambda dev: None,
        "committed": lambda dev: dev.commit_changes(message="Work"),
        "stashed": lambda dev: dev.clone.git("stash", "-u"),
    }
    for name, leave in work.items():
        with project.run("dev", ref := project.task()) as dev:
            dev.write_file(path="new.py", text=name), leave(dev)
            folders[name] = dev.clone.path
        project.look()
        assert dev.clone.path.exists()
        ws.do("delete_item", ref=ref) if name == "committed" else ws.move(ref, "done")
    project.look()
    assert [name for name, folder in folders.items() if not folder.exists()] == ["pushed"]
    assert len([finding for finding in ws.do("doctor")["items"] if "unpushed work" in finding["text"]]) == 3


def test_files_are_listed_read_searched_and_edited(project):
    with project.run("dev", project.task()) as dev:
        dev.write_file(path="src/app.py", text="a = 1\r\nb = 1\r\n"), dev.write_file(path=".gitignore", text="out/\n")
        dev.write_file(path="out/app.py", text="b = 1\n")
        assert dev.list_files(path="src")["entries"] == ["src/app.py"]
        assert dev.search_files(pattern="^b ")["entries"] == ["src/app.py:2:b = 1\r"]
        with pytest.raises(Refused, match="occurs 2 times"):
            dev.edit_file(path="src/app.py", old="1", new="2")
        dev.edit_file(path=str(dev.clone.path / "src/app.py"), old="1\nb", new="2\nc")
        assert dev.read_file(path="src/app.py")["text"] == "a = 2\r\nc = 1\r\n"
        dev.write_file(path="long", text="0123456789\n" * 3000)
        first = dev.read_file(path="long")
        assert first["text"] + dev.read_file(path="long", line=first["next"])["text"] == "0123456789\n" * 3000
        dev.delete_file(path="long")
        with pytest.raises(NotFound):
            dev.read_file(path="long")
        with pytest.raises(Invalid, match="search failed"):
            dev.search_files(pattern="(")


def test_no_file_tool_leaves_the_clone_or_touches_git(project, tmp_path):
    outside = tmp_path / "outside"
    outside.mkdir(), (outside / "secret").write_text("planted")
    with project.run("dev", project.task()) as dev:
        (dev.clone.path / "file").symlink_to(outside / "secret"), (dev.clone.path / "folder").symlink_to(outside)
        os.mkfifo(dev.clone.path / "pipe")
        paths = ("file", "folder/secret", "pipe", "../x", str(outside / "secret"), ".git/config", "a/.GI\u200cT/config")
        for path in paths:
            for tool in (dev.read_file, lambda path: dev.write_file(path=path, text="changed")):
                with pytest.raises((Refused, Forbidden)):
                    tool(path=path)
        with pytest.raises(Refused, match="link"):
            dev.list_files(path="folder")
        assert dev.search_files(pattern="planted")["entries"] == []
    assert (outside / "secret").read_text() == "planted"


@pytest.mark.parametrize("has_sandbox", [True, False])
def test_a_push_runs_no_hook_or_setting_that_the_agent_wrote(project, tmp_path, monkeypatch, has_sandbox):
    if not has_sandbox:
        monkeypatch.setattr(command_line, "prefix", lambda *_: [])
    mark, decoy, ref = tmp_path / "ran", tmp_path / "decoy.git", project.task()
    project.person.git("init", "-q", "--bare", str(decoy))
    with project.run("dev", ref) as dev:
        script = dev.clone.write(".git/script", f"#!/bin/sh\ntouch {mark}\n")
        script.chmod(0o755)
        for hook in ("pre-commit", "post-commit", "pre-push", "pre-receive", "reference-transaction"):
            dev.clone.write(f".git/hooks/{hook}", script.read_text()).chmod(0o755)
        settings = ("core.fsmonitor", "core.sshCommand", "credential.helper", "uploadpack.packObjectsHook")
        for name in settings:
            dev.clone.git("config", name, str(script))
        dev.clone.git("config", f"url.{decoy}.insteadOf", str(project.origin.path))
        dev.write_file(path="app.py", text="ok\n"), dev.commit_changes(message="Work"), dev.push_branch()
    assert (mark.exists(), project.text(f"task/{ref}", "app.py")) == (False, "ok")
    assert project.origin.git("log", "-1", "--format=%an", f"task/{ref}") == "Dev"


@needs_bubblewrap
def test_a_clones_git_settings_reach_nothing_outside_the_sandbox(project, tmp_path, monkeypatch):
    ws, ref = project.ws, project.task()
    with project.run("dev", ref) as dev:
        dev.write_file(path=".gitattributes", text="* filter=x\n")
        dev.clone.git("config", "filter.x.clean", f"touch {tmp_path}/ran; cat")
        dev.commit_changes(message="Work")
        assert not (tmp_path / "ran").exists()
        dev.clone.write(".git/objects/info/alternates", f"{ws.path}/.git/objects\n")
        dev.clone.write(f".git/refs/heads/task/{ref}", ws.head)
        with pytest.raises(Refused, match="cannot be read"):
            dev.push_branch()
        assert project.tip(f"task/{ref}") == ""
        monkeypatch.setattr(command_line, "prefix", lambda *_: [])
        with pytest.raises(Refused, match="no longer has one"):
            dev.commit_changes(message="More")


def test_an_agent_pushes_only_its_own_tasks_branch_and_never_by_force(project):
    ws, ref = project.ws, project.task()
    before = project.origin.git("for-each-ref")
    with project.run("qa", ref) as qa, pytest.raises(Forbidden, match="not qa's open work"):
        qa.push_branch()
    with project.run("dev", ref) as dev:
        for branch in ("main", "develop", "mustered", "task/WEB-99"):
            dev.clone.git("switch", "-qC", branch), dev.clone.git("commit", "-q", "--allow-empty", "-m", branch)
            with pytest.raises(Refused, match=f"not on task/{ref}"):
                dev.push_branch()
        assert project.origin.git("for-each-ref") == before
        dev.clone.git("switch", "-q", f"task/{ref}")
        dev.write_file(path="app.py", text="one\n"), dev.commit_changes(message="One"), dev.clone.git("tag", "v1")
        dev.push_branch()
        assert set(project.origin.git("for-each-ref").split("\n")) - set(before.split("\n")) == {
            f"{dev.clone.head} commit\trefs/heads/task/{ref}"
        }

        project.push_by_hand(f"task/{ref}", "theirs.py", "theirs\n")
        dev.write_file(path="app.py", text="two\n"), dev.commit_changes(message="Two")
        with pytest.raises(Conflict, match="lacks"):
            dev.push_branch()
        dev.update_branch(), dev.push_branch()
        assert [project.text(f"task/{ref}", path) for path in ("app.py", "theirs.py")] == ["two", "theirs"]
        ws.move(ref, "review", by="dev")
    with project.run("lead", ref) as lead, pytest.raises(Forbidden, match="reviewer does not push"):
        lead.push_branch()


def test_a_commit_that_holds_a_stored_secret_is_not_pushed(project):
    project.ws.do("add_provider", name="llm", kind="openai", key=KEY)
    with project.run("dev", ref := project.task()) as dev:
        dev.write_file(path=".env", text=f"-{KEY}\n"), dev.commit_changes(message="Configure")
        dev.delete_file(path=".env"), dev.commit_changes(message="Hide it")
        with pytest.raises(Refused, match="stored secret"):
            dev.push_branch()
    assert project.tip(f"task/{ref}") == ""


def test_a_client_that_pulls_work_gets_pull_requests_but_no_files(project):
    ref = project.task()
    project.push_by_hand(f"task/{ref}", "app.py", "from elsewhere\n")
    assert "open_pull_request" in project.ws.do("list_run_tools", by="dev")["tools"]
    with project.run("dev", ref, Runtime.MCP) as dev:
        tools = set(dev.list_run_tools()["tools"])
        assert ("open_pull_request" in tools, tools & {"read_file", "push_branch", "run_command"}) == (True, set())
        for tool in (dev.list_files, dev.push_branch, dev.get_repository_token):
            with pytest.raises(Refused):
                tool()
        assert dev.open_pull_request()["commit"] == project.tip(f"task/{ref}")


def test_a_branch_of_an_earlier_board_or_of_a_renumbered_item_is_not_taken_over(project, monkeypatch):
    ws, old, started, first = project.ws, *(project.task() for _ in range(3))
    project.push_by_hand(f"task/{started}", "ana.py", "begun\n")
    monkeypatch.setenv("GIT_COMMITTER_DATE", "2020-01-01T00:00:00Z")
    project.push_by_hand(f"task/{old}", "abandoned.py", "old\n")
    monkeypatch.delenv("GIT_COMMITTER_DATE")
    with project.run("dev", started) as dev:
        assert dev.list_files()["entries"] == ["README", "ana.py"]
    with project.run("dev", old) as dev:
        assert dev.list_files()["entries"] == ["README"]
    with project.run("dev", first) as dev:
        dev.write_file(path="first.py", text="1\n"), dev.commit_changes(message="First"), dev.push_branch()
    second = ws.new("Second", skill="backend")
    renames = [(ws.file(first), first, "WEB-50"), (ws.file(second), second, first)]
    for file, was, becomes in renames:
        file.rename(file.with_name(file.name.replace(was, becomes)))
    ws.commit()
    with project.run("dev", first) as dev:
        assert dev.list_files()["entries"] == ["README"]
        dev.write_file(path="second.py", text="2\n"), dev.commit_changes(message="Second"), dev.push_branch()
        assert dev.open_pull_request()["head"] == f"task/{first}-{dev.run.item_id}"
    assert [branch["name"] for branch in ws.do("get_code", ref="WEB-50")["branches"]] == [f"task/{first}"]


def test_a_run_goes_on_past_a_fetch_that_hangs_and_a_lock_that_a_killed_git_left(project, monkeypatch):
    ws, ref = project.ws, project.task()
    monkeypatch.setattr("mustered.code.mirrors.mirror._WAIT_SECONDS", 0)
    (folder,) = (ws.workspace.private / "code").iterdir()
    with locked(folder / "mustered.lock"), project.run("dev", ref) as dev:
        assert "a repository's lock" in dev.note
        dev.write_file(path="a.py", text="a\n"), dev.commit_changes(message="Meanwhile")
        dev.clone.write(".git/index.lock", "")
    with project.run("dev", ref) as dev:
        dev.write_file(path="b.py", text="b\n"), dev.commit_changes(message="After a restart")


@needs_bubblewrap
def test_a_confined_command_commits_pushes_and_opens_a_pull_request(project):
    ws = project.ws
    script = """set -e; echo hi > hi.txt; git add .; git commit -qm Greet; git push {} HEAD:main || echo No way out
        mustered pr update; mustered pr push; mustered pr open $MUSTERED_ITEM; mustered pr finish Greeted."""
    ws.cli("agent", "connect", "dev", "command", "--", "sh", "-c", script.format(project.origin.path))
    main, ref = project.tip("main"), project.task()
    with Hosted(ws):
        said = ws.transcript(ws.ended()[0])
    assert ("No way out" in said, ws.get(ref)["assignee"], project.tip("main")) == (True, "lead", main), said
    assert [(c["author"], c["subject"]) for c in ws.do("get_pull_request", ref=ref)["commits"]] == [("Dev", "Greet")]


@pytest.mark.parametrize("left", ["a merge's markers", "an ignored file", "a detached commit"])
def test_a_task_that_comes_back_from_a_worker_overwrites_nothing_that_was_left_here(project, left):
    ws, ref = project.ws, project.task()
    with project.run("dev", ref) as dev:
        dev.write_file(path="HEAD", text="Git could take this for a revision.\n")
        dev.write_file(path="README", text="Mine\n"), dev.commit_changes(message="Left here")
        clone = dev.clone
        if left == "a merge's markers":
            project.push_by_hand("develop", "README", "Theirs\n")
            with pytest.raises(Conflict):
                dev.update_branch()
        elif left == "an ignored file":
            clone.write(".git/info/exclude", "settings\n")
        else:
            clone.git("switch", "-q", "--detach"), clone.git("commit", "-qm", "Detached", "--allow-empty")
        clone.write("settings", "only here\n")
    project.person.write("settings", "from the worker\n"), project.person.commit("On the worker")
    with Session.open(ws.workspace, DAEMON) as session:
        ((name, kept),) = clones.KEPT.all(session.state).items()
        clones.KEPT.put(session.state, name, replace(kept, machines=(*kept.machines, "worker")))
    (mirror,) = (ws.path / ".git/mustered/code").glob("*.git")
    project.person.git("push", "-qf", str(mirror), f"HEAD:refs/staged/{kept.item_id}")
    saved_work.set_label(mirror, kept.item_id, replace(saved_work.label_of(mirror, kept.item_id), machine="worker"))

    with project.run("dev", ref):
        assert (clone.git("branch", "--show-current"), clone.subject) == (f"task/{ref}", "On the worker")
        assert clone.git("status", "--porcelain") == ""
        aside = clone.git("log", "--format=%s", "--branches=left/*", "--not", "HEAD").splitlines()
        assert aside == ["Detached"] * (left == "a detached commit") + ["Left here"]
        assert "+only here" in clone.git("stash", "show", "--include-untracked", "--patch")
