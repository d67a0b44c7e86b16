"""A task's branch follows it from machine to machine. The workers here are folders, with no socket between."""

import random
import shutil
from contextlib import contextmanager
from functools import partial

import pytest

from mustered import features
from mustered.code.task_clones import clone_removal, task_folders
from mustered.machines import machine, run_folders
from mustered.store.session import DAEMON, Session
from mustered.store.state import state
from mustered.store.workspace import Workspace
from tests.support.clone import Clone

SERVER = None


@pytest.fixture
def on(project, tmp_path):
    """Plays a run of one task on a machine, and yields its clone there. A killed run's commits are not saved."""
    ws, ref, roots = project.ws, project.task(), {}
    ws.do("set_sandbox", engine="off")
    for name in ("one", "two"):
        (tmp_path / name).mkdir()
        with state.opened(home := Workspace(tmp_path / name, "")) as db:
            roots[name] = run_folders.root(db)
        ws.workers[name] = partial(machine.operate, features.operations(), home)

    @contextmanager
    def play(machine, *, killed=False):
        with project.run("dev", ref, worker=machine) as dev:
            assert dev.note is None
            yield Clone(roots[machine] / "clones" / dev.clone.path.name) if machine else dev.clone
            if not killed:
                Session.run(ws.workspace, DAEMON, lambda session: task_folders.save(session, dev.run))

    return play


def commit(clone, subject):
    clone.write("README", subject), clone.commit(subject)


def log(clone, *revisions):
    return clone.git("log", "--format=%s", *revisions).split()


@pytest.mark.parametrize("first", [SERVER, "one"])
def test_a_commit_that_was_dropped_elsewhere_does_not_come_back(on, first):
    with on("two") as clone:
        commit(clone, "Good"), commit(clone, "Bad")
    with on(first, killed=True):
        pass
    with on("two") as clone:
        clone.git("reset", "-q", "--hard", "HEAD~")
    with on(first) as clone:
        assert log(clone) == ["Good", "Start"]


def test_commits_that_never_left_are_taken_up_again_or_put_aside(on):
    with on("one") as clone:
        commit(clone, "Saved")
    with on("one", killed=True) as clone:
        commit(clone, "Unsaved")
    with on("two") as clone:
        assert log(clone) == ["Saved", "Start"]
    with on("one", killed=True) as clone:
        assert log(clone) == ["Unsaved", "Saved", "Start"]
    with on("two") as clone:
        commit(clone, "Other")
    with on("one") as clone:
        assert (clone.subject, log(clone, "--branches=left/*", "--not", "HEAD")) == ("Other", ["Unsaved"])


def test_a_worker_keeps_the_commits_that_a_server_put_back_to_a_snapshot_has_lost(on, project, tmp_path):
    with on("one") as clone:
        commit(clone, "Early")
    snapshot = shutil.copytree(mirrors := project.ws.workspace.private / "code", tmp_path / "snapshot")
    with on("one") as clone:
        commit(clone, "Late")
    shutil.rmtree(mirrors), shutil.copytree(snapshot, mirrors)
    with on("one") as clone:
        assert log(clone) == ["Late", "Early", "Start"]


def test_a_task_that_is_reopened_starts_from_the_development_branch(on, project):
    with on("one") as clone:
        commit(clone, "Abandoned")
        (run,) = project.ws.runs("running")
        project.ws.do("push_branch", by="dev", caller={"run_id": run["id"]})
    project.origin.git("branch", "-D", f"task/{run['ref']}"), project.push_by_hand("develop", "more", "", "Later")
    project.ws.move(run["ref"], "done"), Session.run(project.ws.workspace, DAEMON, clone_removal.sweep)
    project.ws.move(run["ref"], "todo")
    with on("one") as clone:
        assert log(clone) == ["Later", "Start"]


@pytest.mark.parametrize("operation", [("rebase",), ("rebase", "--apply"), ("cherry-pick",)])
def test_what_git_had_begun_here_cannot_be_aborted_over_newer_commits(on, project, operation):
    with on("one") as clone:
        commit(clone, "Mine")
    project.push_by_hand("develop", "README", "Theirs"), project.push_by_hand("develop", "more", "Theirs")
    with on("one", killed=True) as clone:
        clone.git(*operation, "HEAD..origin/develop" if "cherry-pick" in operation else "origin/develop", check=False)
        assert "UU README" in clone.git("status", "--porcelain")
    with on("two") as clone:
        commit(clone, "Newer")
    with on("one") as clone:
        assert "--abort" not in clone.git("status")
        clone.git(operation[0], "--abort", check=False)
        assert log(clone) == ["Newer", "Mine", "Start"]


@pytest.mark.parametrize("seed", range(2))
def test_each_run_starts_where_the_last_one_ended_even_on_a_worker_put_back_to_a_snapshot(on, tmp_path, seed):
    rng, expected, snapshots = random.Random(seed), ["Start"], {}
    for turn in range(12):
        with on(machine := rng.choice([SERVER, "one", "one", "two"])) as clone:
            assert log(clone) == expected
            if len(expected) > 1 and rng.random() < 0.4:
                clone.git("reset", "-q", "--hard", "HEAD~"), expected.pop(0)
            if rng.random() < 0.7:
                commit(clone, f"Turn{turn}"), expected.insert(0, f"Turn{turn}")
        if machine in snapshots and rng.random() < 0.6:
            shutil.rmtree(clone.path), shutil.copytree(snapshots[machine], clone.path)
        elif machine:
            snapshots[machine] = shutil.copytree(clone.path, tmp_path / f"snapshot-{turn}")
