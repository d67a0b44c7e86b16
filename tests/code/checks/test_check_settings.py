"""A board's set-up and checks, as an operator sets and tries them."""

import os
import pty
import shlex
import signal
import subprocess

import pytest

from mustered.model.errors import Invalid, MusteredError, NotFound, Refused
from tests.support.clone import MUSTERED, eventually
from tests.support.project import code_repository

NODE = {"package.json": '{"scripts": {"test": "node --test"}}', "package-lock.json": "{}"}


def shown(ws):
    return ws.do("list_repositories")["items"][0]


def finding(ws):
    return next(each for each in ws.do("doctor")["items"] if each["topic"] == "checks of WEB")


def ended(ws):
    return eventually(lambda: (trial := ws.do("get_check_trial", board="WEB"))["is_over"] and trial)


def in_terminal(folder, keys, *arguments):
    screen, terminal = pty.openpty()
    os.write(screen, keys)
    subprocess.run([MUSTERED, *arguments], cwd=folder, stdin=terminal, stdout=terminal, stderr=terminal, check=True)
    os.close(screen), os.close(terminal)


@pytest.fixture(autouse=True)
def without_a_sandbox(project):
    project.ws.do("set_sandbox", engine="off")


def test_what_is_not_given_stays(ws):
    assert "\tunchecked\t" in ws.cli("board", "repo").stdout
    options = ("--setup", "make deps", "--check", "make a,b", "--check", "[ -f x ]", "--minutes", "5")
    assert ws.cli("board", "repo", "WEB", *options).stdout.endswith("\tmake a,b && [ -f x ]\tmake deps\n")
    found = ws.do("set_checks", board="WEB", unsandboxed=True)
    assert (found["setup"], found["checks"], found["check_minutes"]) == ("make deps", ["make a,b", "[ -f x ]"], 5)
    found = ws.json("board", "repo", "WEB", "--check", "")
    assert (found["setup"], found["checks"], found["unsandboxed"]) == ("make deps", [], True)


def test_the_commands_follow_a_board_to_another_address_and_consent_does_not(project, ws, tmp_path):
    ws.do("set_checks", board="WEB", setup="make", checks=["make test"], minutes=7, unsandboxed=True)
    assert ws.do("set_repository", board="WEB", url=str(project.origin.path), development="next")["unsandboxed"]
    other = str(code_repository(tmp_path / "other")[0].path)
    moved = ws.do("set_repository", board="WEB", url=other)
    assert [moved[name] for name in ("setup", "checks", "check_minutes")] == ["make", ["make test"], 7]
    assert (moved["unsandboxed"], moved["needs_consent"]) == (False, True)
    ws.do("remove_repository", board="WEB")
    assert ws.do("set_repository", board="WEB", url=other)["checks"] == []


def test_a_bad_command_is_refused_and_changes_nothing(ws):
    ws.do("set_checks", board="WEB", checks=[" make test\r", "", "make test"])
    key = ws.do("create_key", handle="dev")["key"]
    for error, cause, given in [
        (Refused, "a check holds", {"checks": ["true", f"TOKEN={key} make"]}),
        (Refused, "the set-up holds", {"setup": f"login {key}"}),
        (Invalid, "more than one line", {"checks": ["false\ntrue"]}),
        (Invalid, r"U\+202E", {"setup": "make \u202etest"}),
        (Invalid, "longer than 2000", {"setup": "x" * 2001}),
        (Invalid, "at most 20 checks", {"checks": [f"make {n}" for n in range(21)]}),
        (Invalid, "time limit", {"minutes": 0}),
    ]:
        with pytest.raises(error, match=cause):
            ws.do("set_checks", board="WEB", unsandboxed=True, **given)
    assert (shown(ws)["checks"], shown(ws)["setup"], shown(ws)["unsandboxed"]) == (["make test"], "", False)


def test_the_doctor_says_what_stands_between_a_board_and_checked_merges(ws):
    assert (finding(ws)["level"], finding(ws)["text"][:9]) == ("note", "unchecked")
    ws.do("set_checks", board="WEB", checks=["make test"])
    assert ((found := finding(ws))["level"], "board repo WEB --unsandboxed" in found["fix"]) == ("fault", True)
    with pytest.raises(MusteredError, match="no sandbox"):
        ws.do("try_checks", board="WEB")
    ws.do("set_checks", board="WEB", unsandboxed=True)
    assert finding(ws)["text"] == "`make test`, also without a sandbox"


def test_a_script_is_only_told_the_command_that_takes_the_proposal(ws, tmp_path):
    origin, _ = code_repository(tmp_path / "node", **NODE)
    offer = ws.cli("board", "repo", "WEB", str(origin.path)).stderr.splitlines()[-1]
    assert (shown(ws)["setup"], shown(ws)["checks"]) == ("", [])
    ws.cli(*shlex.split(offer)[1:])
    assert (shown(ws)["setup"], shown(ws)["checks"]) == ("npm ci", ["npm test"])


def test_a_terminal_is_asked_about_the_proposal_and_for_consent(ws, tmp_path):
    attach = ("board", "repo", "WEB", str(code_repository(tmp_path / "node", **NODE)[0].path))
    for keys, checks, unsandboxed in [
        (b"n\n", [], False),
        (b"\n\n", ["npm test"], False),
        (b"y\n", ["npm test"], True),
    ]:
        in_terminal(ws.path, keys, *attach)
        assert (shown(ws)["checks"], shown(ws)["unsandboxed"]) == (checks, unsandboxed)


def test_init_in_a_code_repository_proposes_its_commands(tmp_path):
    _, person = code_repository(tmp_path / "node", **NODE)
    in_terminal(person.path, b"y\n\ny\nn\n", "init", "--board", "WEB", "--no-agents")
    assert person.json("board", "repo")["items"][0]["checks"] == ["npm test"]


def test_a_trial_prints_each_result_and_the_log_of_a_failure(project, ws):
    checks = ["test -f made", "cat verdict; grep -q good verdict", "true"]
    ws.do("set_checks", board="WEB", setup="touch made", checks=checks, unsandboxed=True)
    project.push_by_hand("develop", "verdict", "It is bad\n")
    printed = ws.cli("board", "repo", "WEB", "--try", code=1).stdout
    assert [row.partition("\t")[0] for row in printed.splitlines()[:4]] == ["passed", "passed", "failed", "not run"]
    assert "It is bad" in printed
    project.push_by_hand("develop", "verdict", "It is good\n")
    assert ws.json("board", "repo", "WEB", "--try")["commit"] == project.tip("develop")
    ws.do("set_checks", board="WEB", setup="")
    with pytest.raises(NotFound, match="changed since"):
        ws.do("get_check_trial", board="WEB")


@pytest.mark.parametrize("how", ["stopped", "interrupted", "killed"])
def test_a_trial_that_ends_early_says_so_and_leaves_nothing_running(ws, tmp_path, how):
    pid = tmp_path / "pid"
    ws.do("set_checks", board="WEB", checks=[f"echo $$ > {pid}; exec sleep 600"], unsandboxed=True)
    process = ws.spawn("board", "repo", "WEB", "--try")
    running = eventually(lambda: pid.exists() and pid.read_text().strip())
    assert not ws.do("get_check_trial", board="WEB")["is_over"]
    if how == "stopped":
        ws.do("stop_check_trial", board="WEB")
    else:
        process.send_signal(signal.SIGINT if how == "interrupted" else signal.SIGKILL)
    process.communicate(timeout=60)
    assert process.returncode != 0
    assert ("cut off" if how == "killed" else "ana stopped it") in ended(ws)["trouble"]
    eventually(lambda: subprocess.run(["kill", "-0", running], capture_output=True, check=False).returncode)
