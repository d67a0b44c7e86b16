"""A kill leaves no temporary file for good."""

import errno
import os
import signal
import tempfile
import time
from pathlib import Path

import pytest

from mustered.admin.backups import backup as saving
from mustered.admin.backups import restore as restoring
from mustered.code.task_clones import clone_removal
from mustered.machines import run_cleanup
from mustered.machines.machine import Here
from mustered.store.disk import temporary_folders
from mustered.store.git import git
from mustered.store.session import DAEMON, Session
from mustered.workers import jobs
from tests.support.backups import backup, restore
from tests.support.clone import Clone
from tests.support.machines import Machines
from tests.support.project import Project, code_repository


@pytest.fixture
def project(led, tmp_path):
    origin, person = code_repository(tmp_path)
    led.do("set_repository", board="WEB", url=str(origin.path), development="develop")
    led.do("set_sandbox", engine="off")
    return Project(led, origin, person)


@pytest.fixture
def temporary(tmp_path, monkeypatch):
    (folder := tmp_path / "tmp").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    return folder


def killed(at, work):
    """Does the work in a process that is killed where it first calls that function."""
    if not (pid := os.fork()):
        try:
            pytest.MonkeyPatch().setattr(at, lambda *_, **__: os.kill(os.getpid(), signal.SIGKILL))
            work()
        finally:
            os._exit(1)
    assert os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) == -signal.SIGKILL


def names(folder):
    return sorted(path.name for path in folder.iterdir() if path.name not in (".locks", ".shared"))


def aged(path):
    os.utime(path, (time.time() - 2 * 24 * 3600,) * 2)
    return path


@pytest.mark.parametrize("machine", [None, "one"])
def test_a_clone_that_was_being_removed_or_made(project, tmp_path, machine):
    ws, machines = project.ws, Machines(tmp_path)
    machines.connect(ws, "one")
    with machines.run(project, ref := project.task(), machine) as dev:
        folder = dev.clone.path.parent
    ws.move(ref, "done")
    killed("shutil.rmtree", lambda: Session.run(ws.workspace, DAEMON, clone_removal.sweep))
    assert len(names(folder)) == 1
    # As the first release named it, and a clone that was never finished.
    for name in ("tmpk3x9qa_1", "0123456789-k3x9qa.new"):
        (folder / name / "cache").mkdir(parents=True), (folder / name / "cache").chmod(0o555), aged(folder / name)
    if machine:
        parcel = aged(Clone(machines.homes[machine].private).write("0123456789-k3x9qa.pack", "Half"))
        with Here.open(machines.homes[machine]) as here:
            jobs.clear_leftovers(here)
        assert not parcel.exists()
    else:
        ws.chore("daemon.cleanup")
    assert names(folder) == []


def test_a_backup_and_a_restore(led, tmp_path, temporary):
    (backups := tmp_path / "backups").mkdir()
    before = names(led.workspace.private)
    killed("tarfile.TarFile.add", lambda: saving.save(led.workspace, backups))
    assert names(backups)
    file = backup(led, folder="backups")
    assert names(backups) == [Path(file).name]
    assert not [name for name in {*names(led.workspace.private)} - {*before} if "tmp" in name]

    server = Clone(tmp_path / "server")
    killed("mustered.admin.backups.restore._resume", lambda: restoring.restore(file, server.path, restoring.Choices()))
    assert names(temporary)
    restore(server, file, "--replace")
    assert (names(temporary), [name for name in names(server.workspace.private) if "tmp" in name]) == ([], [])


def test_a_restore_that_is_killed_while_it_copies_a_clone_leaves_no_half_of_one(project, tmp_path):
    with project.run("dev", ref := project.task()) as dev:
        dev.write_file(path="app.py", text="ok\n"), dev.commit_changes(message="Unpushed")
    file, server = backup(project.ws), Clone(tmp_path / "server")

    def across_disks():
        rename = os.rename

        def within_one_disk(old, new):
            if "/clones/" in str(new) and not str(old).startswith(str(Path(new).parent)):
                raise OSError(errno.EXDEV, "Invalid cross-device link")
            rename(old, new)

        pytest.MonkeyPatch().setattr("os.rename", within_one_disk)
        pytest.MonkeyPatch().setattr("shutil.copytree", lambda old, new, **_: (Path(new).mkdir(), os.getpgrp()))
        restoring.restore(file, server.path, restoring.Choices())

    killed("os.getpgrp", across_disks)
    restore(server, file, "--replace", "--take-over")
    with Project(server, project.origin, project.person).run("dev", ref) as dev:
        assert dev.clone.subject == "Unpushed"


def test_what_a_killed_git_or_run_left(project, temporary):
    ws, private = project.ws, project.ws.workspace.private
    (mirror,) = map(Clone, private.glob("code/*.git"))
    old = [
        aged(mirror.write("objects/pack/tmp_pack_aB3dEf", "Half")),
        aged(mirror.write("objects/tmp_objdir-incoming-aB3dEf/pack", "Half").parent),
        aged(ws.write(".git/objects/pack/tmp_pack_aB3dEf", "Half")),
        aged(ws.write(".git/mustered/runs/forgotten/login.json", "{}").parent),
    ]
    under_way = mirror.write("objects/pack/tmp_pack_Zy9xWv", "Half")
    killed("mustered.store.git.git.attempt", lambda: git.merge_lines("a\n", "b\n", "c\n"))
    killed("os.getpgrp", lambda: (run_cleanup.scratch().__enter__(), os.getpgrp()))
    with temporary_folders.folder() as in_use:
        ws.chore("daemon.cleanup")
        assert names(temporary) == [in_use.parent.name]
    assert ([path for path in old if path.exists()], under_way.exists()) == ([], True)
