"""The board's set-up in a task's clone."""

from dataclasses import replace

import pytest

from mustered.code.task_clones import clone_setup, dependency_files, setup_leftovers
from mustered.code.task_clones.clone_folders import Spot
from mustered.machines.machine import Here
from mustered.model.errors import Busy
from mustered.model.runtimes import Runtime
from mustered.store.state import state
from mustered.store.state.records import CONNECTIONS
from tests.support.attachments import needs_lfs
from tests.support.checks import set_commands
from tests.support.clone import eventually
from tests.support.sandboxes import needs_bubblewrap

pytestmark = needs_bubblewrap


def transcript(dev):
    return dev.ws.cli("run", "show", dev.run.id).stdout


def test_it_runs_once_and_again_when_the_command_or_a_dependency_changes(project):
    ref = project.task()

    def times():
        with project.run("dev", ref) as dev:
            return (dev.clone.path / "times").read_text().count("x")

    set_commands(project, setup="echo x >> times")
    assert times() == 1
    project.push_by_hand("develop", "app.js", "code\n")
    assert times() == 1
    project.push_by_hand("develop", "web/package-lock.json", "{}\n")
    assert times() == 2
    set_commands(project, setup="echo x >>times")
    assert times() == 3


@pytest.mark.parametrize(
    ("path", "counts"),
    [
        ("uv.lock", True),
        ("a/go.mod", True),
        ("requirements/dev.txt", True),
        ("bin/prepare", True),
        ("a/main.go", False),
    ],
)
def test_which_files_a_set_up_may_read(path, counts):
    before, after = (dependency_files.digest("./bin/prepare&&make", f"100644 blob {blob}\t{path}\0") for blob in "ab")
    assert (before != after) == counts


def test_what_it_leaves_is_not_committed_and_does_not_keep_the_clone(project):
    with project.run("dev", ref := project.task()) as dev:
        dev.write_file(path="pkg/mine.py", text="mine\n")
    made = (
        "mkdir -p vendor/a pkg/deps; touch vendor/a/b pkg/deps/c 'pkg/[m]ine.*' '#odd ' $'\\xff'; echo churn >> README"
    )
    set_commands(project, setup=made)
    with project.run("dev", ref) as dev:
        assert "pkg/deps/, vendor/" in dev.set_up
        assert (dev.clone.path / "vendor/a/b").exists()
        dev.run_command(command="touch vendor/later pkg/mine.txt")
        dev.commit_changes(message="Work"), dev.push_branch()
    assert project.origin.git("diff", "--name-only", "develop", f"task/{ref}").split() == [
        "pkg/mine.py",
        "pkg/mine.txt",
    ]
    project.ws.do("delete_item", ref=ref)
    project.look()
    assert not dev.clone.path.exists()


def test_the_agents_uncommitted_changes_outlast_it(project):
    with project.run("dev", ref := project.task()) as dev:
        dev.write_file(path="README", text="mine\n")
    set_commands(project, setup="true")
    with project.run("dev", ref) as dev:
        assert dev.read_file(path="README")["text"] == "mine\n"


@needs_lfs
def test_a_large_file_that_it_changes_gets_its_content_back(project):
    project.person.git("lfs", "install", "--local")
    project.push_by_hand("develop", ".gitattributes", "*.db filter=lfs\n")
    project.push_by_hand("develop", "seed.db", "Rows")
    set_commands(project, setup="echo Migrated >> seed.db")
    with project.run("dev", project.task()) as dev:
        assert (dev.clone.path / "seed.db").read_text() == "Rows"


def test_one_that_was_cut_off_is_cleared_up_by_the_next_run(project):
    with project.run("dev", ref := project.task()) as dev, Here.open(project.ws.workspace) as here:
        setup_leftovers.note_before(here, Spot(f"clones/{dev.clone.path.name}", ref, True))
        dev.clone.write("half/installed", "")
    with project.run("dev", ref) as dev:
        assert dev.clone.git("status", "--porcelain") == ""


def test_it_writes_through_no_link_that_an_agent_has_left(project, tmp_path):
    (outside := tmp_path / "outside").mkdir()
    set_commands(project, setup=f"touch new; rm -rf .git/info; ln -s {outside} .git/info")
    with project.run("dev", project.task()) as dev:
        assert "could not be run" in dev.set_up
    assert not list(outside.iterdir())


def test_a_failure_is_told_and_it_is_tried_again_at_the_next_run(project):
    set_commands(project, setup="test -f ready || { echo 'npm error getaddrinfo EAI_AGAIN'; exit 1; }")
    with project.run("dev", ref := project.task()) as dev:
        for told in (dev.set_up, transcript(dev)):
            assert all(words in told for words in ("set-up failed", "EAI_AGAIN", "mustered sandbox set --network"))
        dev.write_file(path="ready", text="")
    with project.run("dev", ref) as dev:
        assert "has prepared your clone" in dev.set_up


def test_without_a_sandbox_it_takes_consent(project):
    project.ws.do("set_sandbox", engine="off")
    set_commands(project, setup="touch made")
    with project.run("dev", ref := project.task()) as dev:
        assert ("no operator has agreed" in dev.set_up, (dev.clone.path / "made").exists()) == (True, False)
    set_commands(project, unsandboxed=True)
    with project.run("dev", ref) as dev:
        assert (dev.clone.path / "made").exists()


def test_the_tools_of_a_run_elsewhere_wait_for_it(project, monkeypatch, home):
    set_commands(project, setup="touch begun; until test -f go; do sleep 0.02; done; echo Broken; false")
    with project.run("dev", project.task(), Runtime.MCP) as dev:
        with state.opened(project.ws.workspace) as db:
            CONNECTIONS.put(db, dev.run.agent_id, replace(CONNECTIONS.get(db, dev.run.agent_id), by_operator=True))
        with monkeypatch.context() as patch:
            patch.setattr(clone_setup, "PATIENCE_SECONDS", 0)
            with pytest.raises(Busy, match="still running"):
                dev.write_file(path="early", text="")
        eventually(lambda: next(home.rglob("begun"), None)).with_name("go").touch()
        assert "Broken" in dev.run_command(command="true")["note"]
        assert dev.run_command(command="true")["note"] is None


def test_a_coding_cli_hears_of_it_and_shares_its_cache(project, hosted):
    set_commands(project, setup="echo A package > $PIP_CACHE_DIR; echo No luck; false")
    script = 'echo "Heard $(grep -c "^    No luck") and found $(cat $PIP_CACHE_DIR)"'
    project.ws.do("connect_agent", handle="dev", runtime="command", command=["sh", "-c", script])
    project.task()
    run = eventually(lambda: project.ws.runs("completed"))[0]
    assert "Heard 1 and found A package" in project.ws.transcript(run)
