"""A fresh checkout of one commit, as the checks get it."""

import os
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from mustered.code.task_clones import clone_removal, file_transfer, large_files
from mustered.machines.machine import WorkerLost
from mustered.store.session import DAEMON, Session
from tests.support.attachments import needs_lfs
from tests.support.machines import Machines
from tests.support.project import clean_checkout


def test_it_holds_the_commit_and_nothing_else_of_its_tasks_clone(project):
    with project.run("dev", project.task()) as dev:
        dev.write_file(path="app.py", text="Committed"), dev.write_file(path=".gitignore", text="built")
        dev.write_file(path="built", text=""), dev.commit_changes(message="Work")
        commit = dev.push_branch()["commit"]
        dev.write_file(path="app.py", text="Later"), dev.clone.git("config", "core.editor", "planted")
    with clean_checkout(project, commit) as fresh:
        assert (fresh.head, fresh.git("status", "--porcelain", "--ignored")) == (commit, "")
        assert ((fresh.path / "app.py").read_text(), "planted" in fresh.git("config", "--list")) == ("Committed", False)
        Session.run(project.ws.workspace, DAEMON, clone_removal.sweep)
        assert fresh.git("fsck", "--no-progress") == ""
    assert not fresh.path.exists()


@pytest.mark.parametrize("worker", [None, "one"])
def test_several_threads_each_get_their_own(project, tmp_path, worker):
    machines, together = Machines(tmp_path), threading.Barrier(3, timeout=120)
    machines.connect(project.ws, "one"), project.ws.do("set_sandbox", engine="off")
    for number in range(3):
        project.push_by_hand(f"try/{number}", "README", str(number))
    project.ws.do("fetch_repository", board="WEB")

    def read(number):
        with clean_checkout(project, project.tip(f"try/{number}"), worker, machines) as fresh:
            together.wait()
            return (fresh.path / "README").read_text()

    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(read, range(3))) == ["0", "1", "2"]


def test_one_that_a_killed_process_left_is_swept_up(project):
    tip = project.tip("develop")
    if not (child := os.fork()):
        try:
            with clean_checkout(project, tip):
                os._exit(0)
        finally:
            os._exit(1)
    assert os.waitpid(child, 0)[1] == 0
    with project.run("dev", project.task()) as dev:
        (left,) = dev.clone.path.parent.glob("*.check")
    Session.run(project.ws.workspace, DAEMON, clone_removal.sweep)
    assert (left.exists(), dev.clone.git("show", "HEAD:README")) == (False, "An app")


def test_one_on_a_worker_that_was_lost_goes_with_the_next_check_there(project, tmp_path):
    (machines := Machines(tmp_path)).connect(project.ws, "one")
    with clean_checkout(project, project.tip("develop"), "one", machines) as left:
        project.ws.workers.clear()
    with pytest.raises(WorkerLost), clean_checkout(project, left.head, "one", machines):
        pass
    machines.connect(project.ws, "one")
    with clean_checkout(project, left.head, "one", machines):
        assert not left.path.exists()


@needs_lfs
def test_it_gets_every_large_file_and_a_worker_is_sent_each_once(project, tmp_path, monkeypatch):
    machines, sent, send = Machines(tmp_path), [], file_transfer.send
    machines.connect(project.ws, "one"), monkeypatch.setattr(large_files, "MOST_BYTES", 1)
    monkeypatch.setattr(file_transfer, "send", lambda *args: (sent.append(args[2]), send(*args)))
    project.person.git("lfs", "install", "--local")
    project.push_by_hand("develop", ".gitattributes", "*.png filter=lfs\n")
    project.push_by_hand("develop", "logo.png", "Pixels"), project.ws.do("fetch_repository", board="WEB")
    for _ in range(2):
        with clean_checkout(project, project.tip("develop"), "one", machines) as fresh:
            assert (fresh.path / "logo.png").read_text() == "Pixels"
    assert len([name for name in sent if "/lfs/" in name]) == 1
