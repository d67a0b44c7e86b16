"""A restore keeps the tasks' unpushed work, wherever it was."""

import pytest

from mustered.code.task_clones import clone_removal
from mustered.store.session import DAEMON, Session
from mustered.store.state import state
from tests.support.attachments import needs_lfs
from tests.support.backups import backup, restore
from tests.support.clone import Clone
from tests.support.machines import Machines
from tests.support.project import Project, code_repository


@pytest.fixture
def project(led, tmp_path):
    origin, person = code_repository(tmp_path, **{".gitattributes": "*.png filter=lfs\n"})
    led.do("set_repository", board="WEB", url=str(origin.path), development="develop")
    led.do("set_sandbox", engine="off")
    return Project(led, origin, person)


@pytest.fixture
def machines(project, tmp_path):
    (found := Machines(tmp_path)).connect(project.ws, "one", "two")
    return found


def commit(dev, subject, *options):
    dev.clone.write("README", subject), dev.clone.git("add", "-A"), dev.clone.git("commit", "-qm", subject, *options)


def log(dev, *revisions):
    return dev.clone.git("log", "--format=%s", *revisions).split()


def elsewhere(project, file, machines, *connected):
    restore(server := Clone(project.ws.path.with_name("server")), file, "--take-over")
    machines.connect(server, *connected)
    return Project(server, project.origin, project.person)


@needs_lfs
def test_a_workers_commits_are_in_the_backup(project, machines):
    with machines.run(project, ref := project.task(), "one") as dev:
        dev.clone.write("logo.png", "Pixels"), commit(dev, "Unpushed")
    restored = elsewhere(project, backup(project.ws), machines, "two")
    with machines.run(restored, ref, "two") as dev:
        assert (log(dev), (dev.clone.path / "logo.png").read_text()) == (["Unpushed", "Start"], "Pixels")
        dev.push_branch()


@pytest.mark.parametrize(
    ("where", "had_begun"), [("elsewhere", True), ("elsewhere", False), ("in place", True), ("over damage", False)]
)
def test_what_a_worker_committed_after_the_backup_is_carried_on(project, machines, where, had_begun):
    ws, ref = project.ws, project.task()
    if had_begun:
        with machines.run(project, ref, None) as dev:
            commit(dev, "Draft")
    file = backup(ws)
    with machines.run(project, ref, "one") as dev:
        commit(dev, "Later", *["--amend"] * had_begun)
    if where == "elsewhere":
        project = elsewhere(project, file, machines, "one", "two")
    else:
        if where != "in place":
            state.file(ws.workspace).write_bytes(b"damaged" * 1000)
        restore(ws, file, "--replace", "--take-over"), machines.connect(ws, "two")
    with machines.run(project, ref, "two") as dev:
        assert log(dev) == ["Later", "Start"]
        commit(dev, "Last")
    machines.connect(project.ws, "one")
    with machines.run(project, ref, "one") as dev:
        assert log(dev) == ["Last", "Later", "Start"]


def test_a_commit_that_was_dropped_before_the_backup_stays_dropped(project, machines):
    with machines.run(project, ref := project.task(), "one") as dev:
        commit(dev, "Good"), commit(dev, "Bad")
    with machines.run(project, ref, "two") as dev:
        dev.clone.git("reset", "-q", "--hard", "HEAD~")
    restored = elsewhere(project, backup(project.ws), machines, "one", "two")
    with machines.run(restored, ref, "two") as dev:
        assert log(dev) == ["Good", "Start"]


def test_a_worker_that_was_away_keeps_what_only_it_has(project, machines):
    with machines.run(project, ref := project.task(), "one") as dev:
        commit(dev, "Early")
    file = backup(project.ws)
    with machines.run(project, ref, "one") as away:
        commit(away, "Away")
    restored = elsewhere(project, file, machines, "two")
    with machines.run(restored, ref, "two") as dev:
        commit(dev, "Meanwhile"), dev.push_branch()
        restored.ws.do("merge_pull_request", ref=ref, commit=dev.open_pull_request()["commit"])
    machines.connect(restored.ws, "one", "two"), restored.ws.move(ref, "done")
    Session.run(restored.ws.workspace, DAEMON, clone_removal.sweep)
    assert (dev.clone.path.exists(), log(away)[0]) == (False, "Away")


def test_a_clone_that_a_run_is_at_work_in_is_in_the_backup(project, machines, tmp_path):
    (outside := tmp_path / "outside").mkdir(), (outside / "private").write_text("Private")
    with machines.run(project, ref := project.task(), None) as dev:
        commit(dev, "Unpushed"), dev.clone.write("draft.py", "half\n").chmod(0o755)
        dev.clone.write(f".git/refs/heads/task/{ref}.lock", ""), (dev.clone.path / "link").symlink_to(outside)
        file = backup(project.ws)
    with machines.run(elsewhere(project, file, machines), ref, None) as dev:
        assert (log(dev)[0], dev.clone.git("status", "-s")) == ("Unpushed", "?? draft.py\n?? link")
        assert ((dev.clone.path / "link").readlink(), (dev.clone.path / "draft.py").stat().st_mode & 0o100) == (
            outside,
            0o100,
        )
        dev.commit_changes(message="More")


def test_a_commit_that_was_replaced_and_pushed_after_the_backup_does_not_come_back(project, machines):
    with machines.run(project, ref := project.task(), "one") as dev:
        commit(dev, "Draft")
    file = backup(project.ws)
    with machines.run(project, ref, "one") as dev:
        commit(dev, "Final", "--amend"), dev.push_branch()
    with machines.run(elsewhere(project, file, machines, "one"), ref, "one") as dev:
        assert log(dev) == ["Final", "Start"]
