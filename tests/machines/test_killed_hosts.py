"""What a run started ends with a server that is killed outright, and needs no later command to clear it away."""

import httpx
import pytest

from tests.support.commands import shell, written
from tests.support.processes import DETACHING, descendants, kill_outright
from tests.support.sandboxes import errand, needs_bubblewrap, site
from tests.support.served import Served


def start_app(server):
    command = "echo up > started; exec python3 -m http.server --bind 127.0.0.1 8000"
    server.http("dev").post("/api/work/app", json={"command": command, "port": 8000}).raise_for_status()


@pytest.mark.parametrize("unconfined", [True, pytest.param(False, marks=needs_bubblewrap)])
def test_a_command_ends_with_the_server_and_its_private_folder_goes(ws, home, unconfined):
    ws.do("update_settings", quiet_period=0), shell(ws, DETACHING, unconfined=unconfined), ws.new(skill="db")
    with Served(ws) as server:
        written(home, "started")
        kill_outright(server.process)
    assert not list(ws.workspace.private_path("runs").iterdir())


@needs_bubblewrap
@pytest.mark.usefixtures("installed")
def test_an_app_and_a_browser_end_with_the_server(led):
    with site({"/": "Hello"}) as staging, Served(led) as server:
        led.do("allow_address", address=staging.url), led.do("update_member", handle="dev", add_skills=["qa"])
        errand(led), start_app(server)
        server.http("dev").post("/api/work/browser/open", json={"url": staging.url}).raise_for_status()
        assert descendants(lambda each: "chrom" in each.name(), server.process.pid)
        kill_outright(server.process)


@pytest.mark.parametrize("engine", ["podman"])
@pytest.mark.parametrize("what", ["command", "run_command"])
def test_a_container_is_killed_with_the_server(led, calls, home, what):
    with Served(led) as server:
        if what == "command":
            shell(led, "echo up > started; sleep 99", unconfined=False), led.new(skill="db")
        else:
            errand(led)
            with pytest.raises(httpx.TimeoutException):
                call = {"command": "echo up > started; sleep 99"}
                server.http("dev").post("/api/work/commands", json=call, timeout=0.5)
        written(home, "started")
        assert ["kill", "c0ffee"] not in calls()
        kill_outright(server.process, lambda: ["kill", "c0ffee"] in calls())
