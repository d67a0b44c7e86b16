"""Clones read one store of objects, which shows them nothing new and never loses what they need."""

import os
import random
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from mustered.code.mirrors.mirror import Mirror
from mustered.code.task_clones import clone_preparation, clone_removal, file_transfer
from mustered.machines import object_stores
from mustered.store.git import mirror_branches, packs
from mustered.store.session import DAEMON, Session
from tests.support.backups import backup, restore
from tests.support.clone import Clone, eventually, git
from tests.support.machines import Machines
from tests.support.project import Project
from tests.support.sandboxes import needs_bubblewrap

EVERYTHING = "cat-file --batch-all-objects --batch"


def own_objects(clone):
    counts = dict(line.split(": ", 1) for line in clone.git("count-objects", "-v").splitlines())
    return int(counts["count"]) + int(counts["in-pack"])


def can_read(clone, text):
    return text.encode() in subprocess.check_output(["git", "-C", clone.path, *EVERYTHING.split()])


def is_whole(clone):
    return clone.git("fsck", "--full", "--no-dangling", "--no-progress") == ""


def stores(clone):
    return sorted((object_stores.folder(clone.path.parent) / "stores").iterdir())


def sweep(project):
    Session.run(project.ws.workspace, DAEMON, clone_removal.sweep)


@pytest.fixture
def unconfined(project):
    project.ws.do("set_sandbox", engine="off")
    return project


@pytest.mark.parametrize("machine", [None, "one"])
def test_a_clone_has_no_objects_of_its_own_and_a_worker_gets_each_once(unconfined, tmp_path, monkeypatch, machine):
    project, machines, sent, send = unconfined, Machines(tmp_path), [], file_transfer.send
    machines.connect(project.ws, "one")
    monkeypatch.setattr(file_transfer, "send", lambda *args: (sent.append(args[1].stat().st_size), send(*args)))
    project.push_by_hand("develop", "noise", random.Random(1).randbytes(600_000))
    for number in range(3):
        with machines.run(project, project.task(), machine) as dev:
            assert (own_objects(dev.clone), is_whole(dev.clone), dev.clone.head) == (0, True, project.tip("develop"))
        project.push_by_hand("develop", "NEWS", str(number))
    assert (len(stores(dev.clone)), sum(sent) // 600_000) == (1, 1 if machine else 0)


@needs_bubblewrap
def test_a_command_reads_the_store_but_changes_nothing_there_and_finds_no_other_work(project):
    project.push_by_hand("research", "plan", "On another branch")
    with project.run("dev", project.task()) as dev:
        dev.write_file(path="a.py", text="Another task's"), dev.commit_changes(message="Work"), dev.push_branch()
    with project.run("dev", project.task()) as dev:
        (store,) = stores(dev.clone)
        seen = dev.run_command(command=f"git {EVERYTHING} | tr -d '\\0'; ls {store} {store.parents[2]}")["output"]
        assert [text in seen for text in ("An app", "another branch", "Another task", "contents")] == [1, 0, 0, 0]
        before = sorted(store.rglob("*"))
        said = dev.run_command(command=f"rm -rf {store}/objects/pack; git gc --prune=now; git log")["output"]
        assert ("Read-only file system" in said, "Start" in said, sorted(store.rglob("*"))) == (True, True, before)


@needs_bubblewrap
def test_a_commit_stores_no_file_again_that_is_as_old_as_the_index(project):
    with project.run("dev", project.task()) as dev:
        os.utime(dev.clone.path / "README", (1000, 1000)), dev.clone.git("update-index", "--refresh")
        os.utime(dev.clone.path / ".git/index", (1000, 1000))
        dev.write_file(path="a.py", text="a"), dev.commit_changes(message="Work")
        assert own_objects(dev.clone) == len(["commit", "tree", "a.py"])


def test_after_a_purge_new_clones_cannot_read_it_and_the_old_ones_stay_whole(unconfined):
    project, old = unconfined, unconfined.task()
    project.push_by_hand("develop", "key", "A leaked key")
    with project.run("dev", old) as earlier:
        assert can_read(earlier.clone, "A leaked key")
    project.origin.git("branch", "-f", "develop", "main"), project.push_by_hand("develop", "NEWS", "news")
    with project.run("dev", project.task()) as dev:
        assert (can_read(dev.clone, "A leaked key"), is_whole(dev.clone)) == (False, True)
    (mirror,) = project.ws.workspace.private.glob("code/*.git")
    git(mirror, "gc", "--prune=now", "--quiet")
    with project.run("dev", old) as earlier:
        assert (earlier.note, earlier.clone.git("rev-parse", "origin/develop")) == (None, project.tip("develop"))
        assert (is_whole(earlier.clone), len(stores(dev.clone))) == (True, 2)
    shutil.rmtree(earlier.clone.path), project.ws.move(old, "done"), sweep(project)
    assert (len(stores(dev.clone)), is_whole(dev.clone)) == (1, True)


def test_a_board_does_not_read_the_branch_of_another_board_with_the_same_repository(unconfined):
    project, ws = unconfined, unconfined.ws
    ws.do("create_board", key="LAB", name="Lab")
    ws.do("set_repository", board="LAB", url=str(project.origin.path), development="lab")
    with project.run("dev", ws.new("Build", board="WEB")) as web:
        project.push_by_hand("lab", "plan", "Only for the lab")
    with project.run("dev", ws.new("Try", board="LAB")) as lab:
        assert [can_read(each.clone, "Only for the lab") for each in (web, lab)] == [False, True]


def test_merging_the_stores_packs_loses_nothing(unconfined, monkeypatch):
    monkeypatch.setattr(packs, "MOST_PACKS", 2)
    project, ref = unconfined, unconfined.task()
    for number in range(6):
        project.push_by_hand("develop", "NEWS", str(number))
        with project.run("dev", ref) as dev:
            assert (dev.clone.head, is_whole(dev.clone)) == (project.tip("develop"), True)
    assert (own_objects(dev.clone), len(list(stores(dev.clone)[0].glob("objects/pack/*.pack"))) <= 3) == (0, True)


def test_a_clone_outlasts_its_mirror_a_move_of_the_state_folder_and_once_it_is_kept_its_store(project, tmp_path):
    with project.run("dev", ref := project.task()) as dev:
        dev.write_file(path="a.py", text="a"), dev.commit_changes(message="Unpushed")
    project.ws.do("remove_repository", board="WEB"), shutil.rmtree(project.ws.workspace.private / "code")
    moved = (root := dev.clone.path.parents[1]).rename(tmp_path / "moved")
    assert Clone(moved / "clones" / dev.clone.path.name).git("show", "HEAD~:README") == "An app"
    moved.rename(root), project.ws.move(ref, "done"), sweep(project)
    saved = Clone(dev.clone.path.rename(tmp_path / "saved"))
    shutil.rmtree(root)
    assert (is_whole(saved), saved.git("log", "--format=%s").split()) == (True, ["Unpushed", "Start"])


@pytest.mark.parametrize("where", ["elsewhere", "in place"])
def test_a_restored_clone_is_whole_though_the_repository_has_lost_its_base(project, where):
    project.push_by_hand("develop", "base", "Gone later", "Base")
    with project.run("dev", ref := project.task()) as dev:
        dev.write_file(path="a.py", text="a"), dev.commit_changes(message="Unpushed")
    file, server = backup(project.ws), project.ws
    project.origin.git("branch", "-f", "develop", "main"), project.origin.git("gc", "--prune=now", "--quiet")
    if where == "elsewhere":
        shutil.rmtree(dev.clone.path.parent)
        server = Clone(server.path.with_name("server"))
    restore(server, file, "--replace", "--take-over")
    with Project(server, project.origin, project.person).run("dev", ref) as dev:
        assert (dev.note, dev.clone.git("log", "--format=%s").split()) == (None, ["Unpushed", "Base", "Start"])
        assert is_whole(dev.clone)


def test_a_full_clone_of_the_first_release_goes_on(project):
    with project.run("dev", ref := project.task()) as dev:
        dev.clone.git("repack", "-adq"), (dev.clone.path / ".git/objects/info/alternates").unlink()
        shutil.rmtree(object_stores.folder(dev.clone.path.parent))
    project.push_by_hand("develop", "NEWS", "news")
    with project.run("dev", ref) as dev:
        assert (dev.note, dev.clone.head, is_whole(dev.clone)) == (None, project.tip("develop"), True)
        dev.write_file(path="a.py", text="a"), dev.commit_changes(message="Work"), dev.push_branch()


@pytest.mark.parametrize("lost", ["alternates", "store"])
def test_what_was_deleted_by_hand_is_put_back(unconfined, lost):
    with unconfined.run("dev", ref := unconfined.task()) as dev:
        (store,) = stores(dev.clone)
        shutil.rmtree(store if lost == "store" else dev.clone.path / ".git/objects/info")
    with unconfined.run("dev", ref) as dev:
        assert (dev.note, is_whole(dev.clone)) == (None, True)


@pytest.mark.parametrize("machine", [None, "one"])
def test_a_shallow_repository_is_shared_too(unconfined, tmp_path, machine):
    project, machines = unconfined, Machines(tmp_path)
    machines.connect(project.ws, "one"), project.push_by_hand("main", "NEWS", "news", "Later")
    git(tmp_path, "clone", "-q", "--bare", "--depth=1", "--branch=main", project.origin.path.as_uri(), "cut.git")
    project.ws.do("set_repository", board="WEB", url=str(tmp_path / "cut.git"))
    for _ in range(2):
        with machines.run(project, project.task(), machine) as dev:
            assert (own_objects(dev.clone), is_whole(dev.clone)) == (0, True)
            dev.write_file(path="a.py", text="a"), dev.commit_changes(message="Work"), dev.push_branch()
            assert dev.clone.git("log", "--format=%s").split() == ["Work", "Later"]


def test_runs_that_start_together_share_one_fetch(unconfined, monkeypatch):
    project, fetches, waiting, fetch, held = unconfined, [], [], mirror_branches.fetch, Mirror.held
    with project.run("dev", project.task()) as dev, Session.open(project.ws.workspace, DAEMON) as session:
        project.push_by_hand("develop", "NEWS", "news")
        monkeypatch.setattr(mirror_branches, "fetch", lambda *args: fetches.append(args) or fetch(*args))
        monkeypatch.setattr(Mirror, "held", lambda mirror: waiting.append(mirror) or held(mirror))
        with ThreadPoolExecutor(4) as pool, held(Mirror.of(session, "WEB")):
            arguments = (project.ws.workspace, DAEMON, lambda own: clone_preparation.prepare(own, dev.run))
            notes = [pool.submit(Session.run, *arguments) for _ in range(4)]
            eventually(lambda: len(waiting) == 4)
        assert ([note.result() for note in notes], len(fetches)) == ([None] * 4, 1)
        assert dev.clone.head == project.tip("develop")


@needs_bubblewrap
def test_a_commit_keeps_no_second_copy_of_what_is_shared(project):
    with project.run("dev", project.task()) as dev:
        blob = dev.clone.git("rev-parse", "HEAD:README")
        copy = dev.clone.path / ".git/objects" / blob[:2] / blob[2:]
        dev.run_command(command="git hash-object -w README")
        assert copy.exists()
        dev.write_file(path="new.py", text="pass\n"), dev.commit_changes(message="Add a file")
        assert (copy.exists(), dev.clone.git("show", "HEAD:README")) == (False, "An app")
