"""Podman and Docker, against a stand-in that takes the options which both document for `run`. It confines nothing.

As on a Mac, where containers live in a virtual machine, it mounts no socket (docker/for-mac#483)."""

import csv
import json
import os
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import psutil
import pytest

from mustered.machines import shell_operations
from mustered.machines.machine import Here
from mustered.machines.sandbox import command_line
from mustered.model.errors import Unconfirmed
from mustered.store.state import state
from tests.support.checks import checked, results, set_commands
from tests.support.clone import eventually
from tests.support.commands import written
from tests.support.processes import servers
from tests.support.project import Project, code_repository
from tests.support.sandboxes import errand, needs_bubblewrap, site, timed_out


@pytest.mark.parametrize("engine", ["podman", "docker"])
def test_a_container_gets_its_folder_and_no_network_and_is_killed_at_the_limit(led, calls, engine, home, monkeypatch):
    led.do("set_sandbox", add_folders=[str(shared := led.write('../a,"b"/file', "").parent.resolve())])
    errand(led)
    assert timed_out(led, monkeypatch, "echo hi; exec sleep 99")["output"] == "hi\n"
    _, run, killed = calls()
    assert [run[key] for key in ("network", "cap_drop", "read_only", "image")] == ["none", "ALL", True, "python:3"]
    assert 0 < int(run["memory"]) < psutil.virtual_memory().total
    folder = run["workdir"]
    assert list(csv.reader(run["mount"])) == [
        ["type=bind", f"source={shared}", "readonly", f"target={shared}"],
        ["type=bind", f"source={folder}", f"target={folder}"],
    ]
    assert (killed, run["http_proxy"]) == (["kill", "c0ffee"], "false" if engine == "podman" else None)
    led.do("set_sandbox", image="absent")
    assert "No such image) → start Podman or Docker, and pull the image absent" in led.cli("doctor").stdout


@pytest.mark.parametrize(
    ("engine", "info"),
    [
        ("podman", {}),
        ("docker", {"host": {"buildahVersion": "1.43"}}),
        ("docker", {"SecurityOptions": ["name=rootless"]}),
    ],
)
def test_an_engine_adds_nothing_of_the_machines_and_the_user_owns_the_folder(led, calls, info, tmp_path, monkeypatch):
    monkeypatch.setattr(os, "getuid", lambda: 1000)
    led.do("set_sandbox", add_folders=[str(tmp_path)])
    with closing(state.connect(led.workspace)) as db:
        words = command_line.prefix(led.workspace, db, tmp_path / "bin")
    is_docker = "SecurityOptions" in info
    cover = next(csv.reader(word.removeprefix("--mount=") for word in words if f'target={led.path}"' in word))
    assert cover == ["type=tmpfs", *["notmpcopyup"] * (not is_docker), f"target={led.path}"]
    wanted = ("--user=0:0", "--env=https_proxy=") if is_docker else ("--userns=keep-id", "--http-proxy=false")
    assert {"--log-driver=none", *wanted} <= {*words}


@pytest.mark.parametrize("engine", ["podman"])
def test_a_container_reads_the_objects_that_its_clone_shares(led, calls, tmp_path):
    project = Project(led, *code_repository(tmp_path))
    led.do("set_repository", board="WEB", url=str(project.origin.path))
    with project.run("dev", project.task()) as dev:
        shared = (dev.clone.path / ".git/objects/info/alternates").read_text().splitlines()[-1]
        assert dev.note is None
        assert list(csv.reader(calls()[-1]["mount"])) == [
            ["type=bind", f"source={shared}", "readonly", f"target={shared}"],
            ["type=bind", f"source={dev.clone.path}", f"target={dev.clone.path}"],
        ]


@pytest.mark.parametrize("engine", ["podman"])
def test_a_container_for_git_ends_by_itself(led, calls, tmp_path):
    with closing(state.connect(led.workspace)) as db:
        assert subprocess.run(
            [*command_line.prefix(led.workspace, db, tmp_path, 0), "sleep", "99"], timeout=20
        ).returncode


@needs_bubblewrap
@pytest.mark.parametrize("engine", ["podman"])
def test_a_command_runtime_comes_from_the_image_and_its_token_is_no_argument(led, hosted, calls, home):
    with pytest.raises(Unconfirmed, match=r"does not have agent\.sh"):
        (program := led.write("../agent.sh", "")).chmod(0o755)
        led.do("connect_agent", handle="dev", runtime="command", command=[str(program)])
    led.do("connect_agent", handle="dev", runtime="command", command=["sh", "-c", "echo $MUSTERED_TOKEN > t; sleep 9"])
    ref = led.new(skill="db")
    token = written(home, "t")
    assert (token[:4], token in json.dumps(calls())) == ("tsk_", False)
    led.cli("run", "cancel", ref)
    eventually(lambda: calls()[-2:] == [["kill", "c0ffee"], ["rm", "--force", "c0ffee"]])


FETCH = "import sys, urllib.request; print(urllib.request.urlopen(sys.argv[1]).read().decode())"


@needs_bubblewrap
@pytest.mark.parametrize("engine", ["podman"])
def test_a_container_reaches_the_proxy_and_is_reached_though_no_socket_can_be_mounted(led, calls, stack):
    mirror, other = (stack.enter_context(site({"/": "A package"})) for _ in range(2))
    led.do("set_sandbox", network=True), led.do("allow_address", address=mirror.url)
    run = errand(led)
    fetch = f"no_proxy= NO_PROXY= {sys.executable} -c '{FETCH}'"
    ran = led.do("run_command", by="dev", command=f"{fetch} {mirror.url}; {fetch} {other.url} 2> /dev/null; exit 7")
    assert (ran["status"], ran["output"], other.got) == (7, "A package\n", [])
    assert "is a private address" in ran["note"]
    serve = f"echo An app > index.html; {sys.executable} -m http.server --bind 127.0.0.1 8124"
    with Here.open(led.workspace) as here:
        assert shell_operations.execute(here, run["id"], "app", serve, None, 60, 8124).is_listening
    with shell_operations.inlet_of(led.workspace, run["id"]).connect(8124) as app:
        app.sendall(b"GET / HTTP/1.0\r\n\r\n")
        assert app.makefile().read().endswith("An app\n")
    led.do("end_run", by="dev")
    eventually(lambda: not servers(8124))


@needs_bubblewrap
@pytest.mark.parametrize("engine", ["docker"])
def test_the_doctor_starts_a_container_and_says_what_went_wrong(led, calls, monkeypatch):
    led.do("set_sandbox", network=True)
    assert "docker, with network" in led.cli("doctor").stdout
    monkeypatch.setenv("ENGINE_FAULT", "Mounts denied: the path is not shared from the host")
    assert "a command does not work in it (Mounts denied" in led.cli("doctor", code=1).stdout


@pytest.mark.parametrize("engine", ["podman"])
def test_a_check_in_a_container_gets_a_copy_of_the_cache(led, calls, tmp_path):
    origin, person = code_repository(tmp_path)
    led.do("set_repository", board="WEB", url=str(origin.path), development="develop")
    set_commands(project := Project(led, origin, person), "grep app README")
    assert results(checked(project)) == ["passed"]
    (run,) = (call for call in calls() if isinstance(call, dict) and call["cidfile"])
    place = dict(each.split("=", 1) for each in run["env"])["XDG_CACHE_HOME"]
    (source,) = (mount[1].removeprefix("source=") for mount in csv.reader(run["mount"]) if f"target={place}" in mount)
    assert not Path(source).exists()
