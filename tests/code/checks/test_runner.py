"""Running a board's set-up and checks."""

import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from threading import Event
from types import SimpleNamespace

import pytest

from mustered.code.checks import passes, runner
from mustered.code.mirrors.mirror import Mirror
from mustered.machines import command_series, shell_operations
from mustered.machines.command_series import Cache, Plan
from mustered.machines.machine import Here
from mustered.model.checks import CheckReport
from mustered.store.session import DAEMON, Session
from tests.support.checks import checked, hanging, pushed, results, set_commands, sleepers
from tests.support.clone import eventually
from tests.support.sandboxes import FETCH, needs_bubblewrap, only_loopback, site

pytestmark = needs_bubblewrap


def test_the_commands_run_in_order_on_the_commit_until_one_fails(project):
    set_commands(project, "test -f built && grep good app", "echo Oh no; exit 3", "true", setup="touch built")
    report = checked(project, commit := pushed(project, "task/x", "app", "good\n"))
    assert results(report) == ["passed", "passed", "failed"]
    assert (report.tree, report.sandboxed) == (project.origin.git("rev-parse", f"{commit}^{{tree}}"), True)
    assert report.failure.log == "Oh no\n\nIt ended with status 3."


class Tries(list):
    def __init__(self):
        self.files = {}


@pytest.fixture
def tries(monkeypatch):
    """The folder of each clean checkout. `tries.files` names the files to add to one, by its number."""
    folders, real = Tries(), command_series.run

    def run(machine, plan, is_wanted):
        if plan.cache is Cache.THROWN_AWAY:
            folders.append(folder := machine.here.path(plan.folder))
            for name in folders.files.get(len(folders), "").split():
                (folder / name).touch()
        return real(machine, plan, is_wanted)

    monkeypatch.setattr(command_series, "run", run)
    return folders


def test_a_pass_is_remembered_by_its_tree_and_its_commands(project, tries):
    set_commands(project, "test ! -f bad")
    first = checked(project, pushed(project, "task/x", "app", "good\n"))
    project.person.git("commit", "--amend", "-qm", "The same tree")
    project.person.git("push", "-q", "origin", "HEAD:refs/heads/task/y")
    pushed(project, "task/z", "other", "")
    assert (checked(project, project.tip("task/y")), len(tries)) == (first, 1)
    set_commands(project, "test ! -e bad")
    checked(project, project.tip("task/y"))
    assert len(tries) == 2
    tries.files = {3: "bad", 4: "bad"}
    assert checked(project, project.tip("task/y"), afresh=True).failure
    with Session.open(project.ws.workspace, DAEMON) as session:
        assert runner.remembered(Mirror.of(session, "WEB"), first.tree) is None
    assert not any(folder.exists() for folder in tries)


def test_only_so_many_passes_are_kept(project, monkeypatch):
    monkeypatch.setattr(passes, "MOST", 4)
    with Session.open(project.ws.workspace, DAEMON) as session:
        repository = Mirror.of(session, "WEB").repository
        for number in "1234567":
            passes.note(session.state, repository, CheckReport(number, finished=number))
        assert [number for number in "1234567" if passes.get(session.state, repository, number)] == ["5", "6", "7"]


def test_each_command_that_fails_once_is_flaky(project, tries):
    set_commands(project, "! ls one", "! ls two", "true")
    tries.files = {1: "two", 2: "one"}
    report = checked(project)
    assert (results(report), report.failure) == (["flaky", "flaky", "passed"], None)
    assert report.results[1].log.startswith("two")


def test_what_a_first_try_leaves_cannot_make_the_second_pass(project, tries):
    places = "seen .git/seen ~/seen /tmp/seen $XDG_CACHE_HOME/seen"
    set_commands(project, f"for place in {places}; do test -f $place && exit 0; touch $place || exit 0; done; false")
    assert (results(checked(project)), len(tries)) == (["failed"], 2)


def test_a_command_cannot_change_what_a_later_check_tests(project):
    mend = "echo good > app; git -c user.name=a -c user.email=a@example.com commit -qam Mend; echo good >> app"
    set_commands(project, mend, "grep good app")
    assert results(checked(project, pushed(project, "task/x", "app", "bad\n"))) == ["passed", "failed"]
    set_commands(project, "rm -rf .git", "true")
    assert "damaged the checkout" in checked(project).failure.log


@pytest.mark.parametrize("engine", ["auto", "off"])
def test_a_check_that_hangs_is_stopped_with_its_processes_and_not_tried_again(project, tries, monkeypatch, engine):
    project.ws.do("set_sandbox", engine=engine)
    set_commands(project, hang := hanging(), unsandboxed=True)
    late = SimpleNamespace(monotonic=lambda: time.monotonic() + 3600 * (len(sleepers(hang)) == 2))
    monkeypatch.setattr(shell_operations, "time", late)
    report = checked(project)
    assert (results(report), len(tries)) == (["stopped"], 1)
    assert report.failure.log == "Waiting\n\nIt was stopped: it ran for 30 minutes."
    eventually(lambda: not sleepers(hang))


@pytest.mark.parametrize("engine", ["auto", "off"])
def test_a_background_process_ends_with_its_check(project, engine):
    project.ws.do("set_sandbox", engine=engine)
    set_commands(project, f"{(hang := hanging())} &", unsandboxed=True)
    assert results(checked(project)) == ["passed"]
    eventually(lambda: not sleepers(hang))


def test_one_that_is_no_longer_wanted_is_stopped_and_blames_nobody(project, tries):
    set_commands(project, hang := hanging())
    with pytest.raises(runner.CannotCheck, match="no longer wanted"):
        checked(project, is_wanted=lambda: not sleepers(hang))
    eventually(lambda: not sleepers(hang))
    assert not tries[0].exists()


def test_a_machine_stops_what_its_server_no_longer_asks_about(project, monkeypatch):
    plan = Plan("left", "app", (hang := hanging(),), 600, Cache.THROWN_AWAY, False)
    with Here.open(project.ws.workspace) as here:
        here.path("left").mkdir(parents=True)
        command_series.begin(here, "series", plan)
        eventually(lambda: sleepers(hang))
        monkeypatch.setattr(command_series, "LEASE_SECONDS", 0)
        eventually(lambda: not (sleepers(hang) or here.path("left").exists()))


@pytest.mark.parametrize("engine", ["auto", "off"])
def test_nothing_is_left_when_the_process_is_killed(project, engine):
    project.ws.do("set_sandbox", engine=engine)
    set_commands(project, hang := hanging(), unsandboxed=True)
    script = "import sys; from tests.support import checks; checks.main(sys.argv[1])"
    with subprocess.Popen([sys.executable, "-c", script, project.ws.path]) as process:
        try:
            eventually(lambda: len(sleepers(hang)) == 2)
        finally:
            process.kill()
    with Here.open(project.ws.workspace) as here:
        eventually(lambda: not (sleepers(hang) or [*here.path("").rglob("README"), *here.path("caches").glob(".*")]))


WAITING = "until test -f go; do sleep 0.02; done"


def test_callers_share_one_run_of_a_tree_also_when_the_first_loses_interest(project, tries):
    set_commands(project, WAITING)
    gone, asked = Event(), Event()
    with ThreadPoolExecutor() as pool:
        first = pool.submit(checked, project, is_wanted=lambda: not gone.is_set())
        eventually(lambda: tries)
        second = pool.submit(checked, project, is_wanted=lambda: asked.set() or True)
        asked.wait(), gone.set(), asked.clear(), asked.wait(), asked.clear(), asked.wait()
        (tries[0] / "go").touch()
        assert (first.result(), len(tries)) == (second.result(), 1)


def test_no_more_run_at_once_than_the_limit(project, tries):
    project.ws.do("set_limits", limits=["concurrent_checks=2"])
    set_commands(project, WAITING)
    commits, looks = [pushed(project, f"task/{name}", "app", name) for name in "abc"], []
    with ThreadPoolExecutor() as pool:
        reports = [pool.submit(checked, project, commit) for commit in commits[:2]]
        eventually(lambda: len(tries) == 2)
        reports.append(pool.submit(checked, project, commits[2], is_wanted=lambda: looks.append(len(tries)) or True))
        eventually(lambda: len(looks) > 4)
        before, tries.files = len(tries), {3: "go"}
        for folder in tries[:]:
            (folder / "go").touch()
        assert (before, [results(each.result()) for each in reports]) == (2, [["passed"]] * 3)


def test_without_a_sandbox_it_takes_consent_and_gets_none_of_the_servers_secrets(project, monkeypatch, home):
    project.ws.do("set_sandbox", engine="off")
    monkeypatch.setenv("DEPLOY_PASSPHRASE", "open sesame")
    set_commands(project, "env | grep -i 'sesame\\|^HOME'; cat README; false")
    with Session.open(project.ws.workspace, DAEMON) as session:
        assert "board repo WEB --unsandboxed" in runner.obstacle(Mirror.of(session, "WEB")).hint
    with pytest.raises(runner.CannotCheck, match="no sandbox"):
        checked(project)
    set_commands(project, "env | grep -i 'sesame\\|^HOME'; cat README; false", unsandboxed=True)
    report = checked(project)
    assert not report.sandboxed
    assert [text in report.failure.log for text in ("An app", "sesame", f"HOME={home}\n")] == [True, False, False]


def test_a_sandbox_that_does_not_start_blames_nobody(project, monkeypatch):
    set_commands(project, "true")
    broken = SimpleNamespace(argv=lambda *_: ["sh", "-c", "echo No more namespaces; exit 1"])
    monkeypatch.setattr(shell_operations, "command_line", broken)
    with pytest.raises(runner.CannotCheck, match="No more namespaces"):
        checked(project)


def test_a_set_up_downloads_by_the_sandboxs_rules(project, monkeypatch):
    only_loopback(monkeypatch)
    with site({"/": "A package"}) as mirror:
        set_commands(project, "grep package got", setup=f"no_proxy= NO_PROXY= {FETCH} {mirror.url} > got")
        report = checked(project)
        assert (results(report), report.results) == (["failed"], ())
        assert "mustered sandbox set --network" in report.failure.log
        project.ws.do("set_sandbox", network=True)
        project.ws.cli("browser", "allow", mirror.place)
        assert results(checked(project)) == ["passed", "passed"]


def test_a_failure_says_what_the_sandbox_may_have_kept_from_it(project):
    set_commands(project, "true", setup="no-such-tool install")
    assert checked(project).failure.log.endswith("mustered sandbox set --add-folder FOLDER")
    project.ws.do("set_sandbox", network=True)
    set_commands(project, "echo ssh: Could not resolve hostname; false", setup="")
    assert "ignores HTTPS_PROXY" in checked(project).failure.log


def test_tools_are_told_of_the_proxy_and_install_where_a_check_finds_it(project):
    project.ws.do("set_sandbox", network=True)
    for_java = '[[ $MAVEN_OPTS = *"https.proxyPort=${HTTPS_PROXY##*:} "* && $GRADLE_OPTS = "$MAVEN_OPTS" ]]'
    installed = 'test -d "$GEM_HOME/rake" && test "$PIPENV_VENV_IN_PROJECT"'
    set_commands(project, for_java, installed, setup='mkdir -p "${GEM_HOME:?}/rake"')
    assert results(checked(project)) == ["passed"] * 3


def test_a_long_log_keeps_its_first_error_and_its_end_and_no_secret(project, monkeypatch):
    monkeypatch.setenv("NPM_TOKEN", secret := "npm-0123456789abcdef")
    set_commands(project, f"seq 2000; echo 'error: {secret} is refused'; seq 300000; echo 1 failed; false")
    log = checked(project).failure.log
    assert "\nerror: [secret] is refused\n" in log
    assert (log.endswith("300000\n1 failed\n\nIt ended with status 1."), len(log) <= 5000) == (True, True)


def test_a_log_names_files_as_the_repository_does(project):
    set_commands(project, 'echo "$PWD/src/app.py:3: wrong"; false')
    assert checked(project).failure.log.startswith("src/app.py:3: wrong")
