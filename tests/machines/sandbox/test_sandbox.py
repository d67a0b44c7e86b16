"""run_command, in real bubblewrap."""

import json
import shutil
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest
from platformdirs import user_state_path

from mustered.code.tools import shell_tools
from mustered.machines import run_cleanup
from mustered.machines.network.inbound_traffic import Inlet
from mustered.machines.sandbox import command_line
from mustered.model.errors import Forbidden, Refused
from mustered.runs.start import Addresses
from mustered.server.app import App
from mustered.store.session import Caller
from mustered.store.state import state, vault
from tests.support.clone import Clone, eventually
from tests.support.features import ACTIONS
from tests.support.processes import is_gone, servers, sleepers
from tests.support.sandboxes import (
    FETCH,
    SHORTAGES,
    errand,
    exhausting,
    needs_bubblewrap,
    on_path,
    only_loopback,
    send,
    site,
    timed_out,
)
from tests.support.served import Served
from tests.support.services import KEY, Reply, http_service

pytestmark = needs_bubblewrap


def run(ws, command, **options):
    return ws.do("run_command", by="dev", command=command, **options)


def test_a_command_cannot_read_a_planted_secret_even_where_the_folder_around_it_is_shared(tmp_path, home, monkeypatch):
    ws, other = Clone.init(tmp_path / "srv/ws"), Clone.init(tmp_path / "srv/other")
    monkeypatch.setenv("SERVER_PASSWORD", "planted")
    ws.do("add_provider", name="llm", kind="openai", key=KEY)
    ws.do("set_sandbox", add_folders=[str(tmp_path)])
    planted = [ws.workspace.private / "s", other.workspace.private / "s", ws.path / "s", home / ".ssh/id"]
    planted += [vault.key_file().with_name("s"), user_state_path("mustered") / "another-task/s"]
    for file in (*planted, shared := tmp_path / "srv/shared"):
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text("shared" if file == shared else "planted")
    errand(ws)
    addresses = Addresses("http://127.0.0.1:1", "http://127.0.0.1:1")
    served = App([ws.workspace, other.workspace], addresses).organizations.workspaces()[0]
    command = f"cat {' '.join(map(str, planted))} {shared} /proc/*/environ; ls /etc/shadow /run"
    seen = ACTIONS["run_command"].perform(served, Caller("dev"), {"command": command})["output"]
    assert ("planted" in seen, "shared" in seen, seen.count("No such file")) == (False, True, len(planted) + 2)
    for secret in (home, ws.path / "boards", vault.key_file()):
        with pytest.raises(Refused, match="cannot be shared"):
            ws.do("set_sandbox", add_folders=[str(secret)])


def test_only_its_folder_is_written_and_toolchains_in_the_home_folder_work(led, home, monkeypatch):
    on_path(monkeypatch, home / ".tool/shims/tool", "cat ~/.tool/versions/1; cat ~/.tool/credentials")
    for name in ("versions/1", "credentials"):
        led.write(home / ".tool" / name, f"the {name}\n")
    errand(led)
    ran = run(led, "tool; git init -q . && echo kept > file; touch ~/gone ~/.tool/shims/x; exit 3")
    assert (ran["status"], "the versions/1" in ran["output"], "the credentials" in ran["output"]) == (3, True, False)
    assert ("Read-only" in ran["output"], (home / "gone").exists()) == (True, False)
    assert run(led, "cat file") == {"status": 0, "output": "kept\n", "note": None}


def test_a_tool_that_pipx_installed_works_and_no_other_link_opens_a_folder(led, home, monkeypatch):
    on_path(monkeypatch, home / ".local/bin/other", "true")
    for folder, marker in (("pipx/poetry", "pyvenv.cfg"), ("project", "README")):
        led.write(home / folder / marker, "")
        led.write(home / folder / "lib/code", f"the code of {folder}\n")
        led.write(program := home / folder / "bin/tool", f"#!/bin/sh\ncat ~/{folder}/lib/code\n")
        program.chmod(0o755)
        (home / ".local/bin" / Path(folder).name).symlink_to(program)
    errand(led)
    output = run(led, "poetry; cat ~/project/lib/code")["output"]
    assert ("the code of pipx/poetry" in output, "the code of project" in output) == (True, False)


def test_the_prefix_passes_input_through_in_a_folder_behind_a_link(led, tmp_path):
    (tmp_path / "real/é x").mkdir(parents=True), (tmp_path / "link").symlink_to("real")
    with closing(state.connect(led.workspace)) as db:
        argv = command_line.prefix(led.workspace, db, tmp_path / "link/é x")
        subprocess.run([*argv, "tee", "out"], input=b"text", check=True, capture_output=True)
        led.do("set_sandbox", engine="off")
        assert ((tmp_path / "real/é x/out").read_text(), command_line.prefix(led.workspace, db, tmp_path)) == (
            "text",
            [],
        )


def test_time_and_output_are_limited_and_secrets_masked(led, monkeypatch):
    led.do("add_provider", name="llm", kind="openai", key=KEY)
    errand(led)
    late = timed_out(led, monkeypatch, "echo begun; setsid sleep 99 & sleep 99")
    assert (late["status"], late["output"], "ran for 90 seconds" in late["note"]) == (None, "begun\n", True)
    assert "more than 64 MB" in run(led, "cat /dev/zero")["note"]
    long = run(led, f"printf %05990d 0; echo {KEY}; seq 200000 # {'x' * 200_000}")["output"]
    assert ("0[secret]" in long, long.endswith("\n200000\n"), len(long) < 25_000) == (True, True, True)
    assert run(led, "sleep 99 & echo done")["output"] == "done\n"


def test_a_command_has_a_limit_on_processes_and_is_the_first_to_go_when_memory_runs_out(led):
    errand(led)
    assert run(led, "cat /proc/self/oom_score_adj; ulimit -Hu")["output"] == "1000\n4096\n"


@pytest.mark.parametrize("kind", SHORTAGES)
def test_a_command_that_would_exhaust_the_machine_is_stopped(led, monkeypatch, kind):
    command, cause = exhausting(monkeypatch, kind)
    errand(led)
    assert run(led, "true")["status"] == 0
    assert f"It was stopped: {cause}" in run(led, command, timeout=30)["note"]
    eventually(lambda: not sleepers())


def test_a_command_does_not_stop_that_of_the_same_agent_in_a_copied_workspace(led, tmp_path, monkeypatch):
    other = Clone(shutil.copytree(led.path, tmp_path / "other"))
    other.tick(take_over=True)
    monkeypatch.setattr(shell_tools, "PATIENCE_SECONDS", 0.01)
    started = errand(led)
    errand(other), run(led, "sleep 99")
    (sleeper,) = eventually(sleepers)
    eventually(lambda: run(other, "true")["status"] == 0)
    assert sleepers() == [sleeper]
    led.do("cancel_run", id=started["id"])
    eventually(lambda: not sleepers())


def test_what_a_killed_server_left_in_the_temporary_folder_goes(ws, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    with run_cleanup.scratch() as live:
        left = ws.write(f"{live.parent}dead/socket", "").parent
        run_cleanup.clear(ws.workspace, lambda _: True)
        assert (left.exists(), Path(live).exists()) == (False, True)


def test_a_long_command_is_asked_for_again_and_dies_with_its_run(led, monkeypatch, home):
    monkeypatch.setattr(shell_tools, "PATIENCE_SECONDS", 0.1)
    started = errand(led)
    waits = "echo once >> log; until test -e go; do sleep 0.05; done; cat log"
    assert "still running" in run(led, waits)["note"]
    eventually(lambda: list(home.rglob("log")))[0].with_name("go").touch()
    assert eventually(lambda: (ran := run(led, waits))["status"] == 0 and ran)["output"] == "once\n"
    monkeypatch.setattr(shell_tools, "PATIENCE_SECONDS", 20)
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(run, led, "sleep 99")
        (sleeper,) = eventually(sleepers)
        led.do("cancel_run", id=started["id"])
        assert "stopped" in waiting.result()["note"]
    eventually(lambda: is_gone(sleeper.pid))


def test_the_network_is_off_until_allowed_and_then_leads_only_where_the_browser_may_go(led, stack, monkeypatch):
    only_loopback(monkeypatch)
    mirror, private = (stack.enter_context(site({"/": "packages"})) for _ in range(2))
    led.do("allow_address", address=f"mirror.test:{mirror.server_port}")
    errand(led)
    assert "no network" in run(led, f"{FETCH} {mirror.url}")["note"]
    led.cli("sandbox", "set", "--network")
    assert "packages" in run(led, f"{FETCH} http://mirror.test:{mirror.server_port}")["output"]
    assert "private address" in run(led, f"{FETCH} http://mirror.test:{private.server_port}")["note"]
    assert "Connection refused" in run(led, f"{FETCH} {private.url}")["output"]
    assert "Connection refused" in run(led, f"{FETCH} http://0.0.0.0:{private.server_port}")["output"]
    assert (mirror.got, private.got) == (["/"], [])


def test_the_shell_takes_a_sandbox_a_run_with_files_and_an_operators_connection(led):
    def tools():
        return set(led.do("list_run_tools", by="dev")["tools"]) & {"run_command", "read_page"}

    with pytest.raises(Refused, match="during a run"):
        run(led, "true")
    errand(led, connect=False)
    with pytest.raises(Forbidden, match="operator"):
        run(led, "true")
    assert tools() == set()
    led.do("end_run", by="dev"), errand(led, sandboxed=False)
    assert tools() == {"read_page"}
    led.do("end_run", by="dev"), errand(led)
    assert tools() == {"read_page", "run_command"}
    led.do("set_sandbox", engine="off")
    assert (tools(), "builtin agents have no shell" in json.dumps(led.do("doctor"))) == ({"read_page"}, True)


def test_an_agents_key_does_not_borrow_the_shell_of_a_run_that_it_did_not_pull(led, hosted, stack):
    hook = stack.enter_context(http_service(lambda _: Reply()))
    led.do("connect_agent", handle="dev", runtime="webhook", url=hook.url)
    send(led)
    token = eventually(lambda: hook.requests)[0].json["data"]["token"]
    answers = [
        hosted.http().post("/api/work/commands", json={"command": "true"}, headers={"Authorization": f"Bearer {key}"})
        for key in (hosted.key("dev"), token)
    ]
    assert [answer.status_code for answer in answers] == [403, 200]


def test_a_long_temporary_folder_leaves_room_for_a_sockets_path(tmp_path, monkeypatch):
    (long := tmp_path / ("x" * 100)).mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(long))
    with closing(Inlet()) as inlet:
        assert inlet.path.is_socket()


def test_an_organization_that_is_made_later_is_hidden_from_the_first(ws, tmp_path):
    with Served(ws, "--organizations", tmp_path / "more") as server, server.http("ana") as http:
        http.post("/api/organizations", json={"name": "Beta"}).raise_for_status()
        refusal = http.patch("/api/sandbox", json={"add_folders": [str(next((tmp_path / "more").iterdir()))]})
    assert "cannot be shared" in refusal.json()["error"]["message"]


def test_a_command_reaches_the_app_of_its_own_run_and_no_other_loopback(led):
    def fetched(port, by="dev"):
        return led.do("run_command", by=by, command=f"{FETCH} http://localhost:{port} 2> /dev/null")

    with site({"/": "The machine"}) as same_port, site({"/": "The machine"}) as other_port:
        port = same_port.server_port
        errand(led)
        serve = "echo The app > index.html; python3 -m http.server --bind 127.0.0.1"
        started = led.do("start_app", by="dev", command=f"{serve} {port}", port=port)
        assert f"run_command can reach http://localhost:{port}." in started["note"]
        assert fetched(port) == {"status": 0, "output": "b'The app\\n'\n", "note": None}
        assert fetched(other_port.server_port) == {"status": 1, "output": "", "note": None}
        through_the_proxy = led.do("run_command", by="dev", command=f"no_proxy= NO_PROXY= {FETCH} {other_port.url}")
        assert "403" in through_the_proxy["output"]

        led.do("connect_agent", handle="qa", runtime="mcp")
        send(led, errand="routine y", agent="qa"), led.work("qa")
        assert fetched(port, by="qa") == {"status": 1, "output": "", "note": "The sandbox has no network."}
        led.do("end_run", by="dev")
        assert same_port.got == other_port.got == []
    eventually(lambda: not servers(port))
