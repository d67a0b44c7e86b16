"""Agents that run elsewhere work in their task's clone on the server, once an operator has connected them."""

import asyncio
import re

import mcp
import pytest

from mustered.model.errors import Forbidden, Refused
from tests.support.clone import eventually
from tests.support.hosted import Hosted
from tests.support.remote_sessions import FIRED
from tests.support.sandboxes import needs_bubblewrap
from tests.support.served import BearerAuth, Tools
from tests.support.services import Reply, http_service

pytestmark = needs_bubblewrap


async def build(dev):
    ran = await dev.run_command(command="cat README; echo 'print(1)' > app.py")
    assert (ran["status"], ran["output"]) == (0, "An app\n")
    await dev.commit_changes(message="Add the app")
    await dev.push_branch()
    return await dev.open_pull_request()


def test_a_client_that_pulls_work_builds_and_pushes_with_the_tools_that_it_listed_before_its_run(project):
    async def work():
        async with server.mcp("dev") as dev:
            listed = {tool.name for tool in (await dev.client.list_tools()).tools}
            assert {"run_command", "read_file", "commit_changes", "push_branch"} <= listed
            ref = project.task()
            assert "`run_command`" in (await dev.wait_for_work())["briefing"]
            return ref, await build(dev)

    project.ws.cli("agent", "connect", "dev", "mcp")
    with Hosted(project.ws) as server:
        ref, pull = asyncio.run(work())
    assert project.origin.git("log", "-1", "--format=%H %ce", f"task/{ref}").startswith(f"{pull['commit']} dev@")


@pytest.mark.parametrize(("runtime", "reply"), [("webhook", Reply(202)), ("claude-routine", FIRED)])
def test_a_run_that_was_handed_over_builds_with_its_token_and_no_other_key_does(project, runtime, reply):
    async def work(token):
        async with mcp.Client(f"{server.url}/mcp", auth=BearerAuth(token)) as client:
            assert "run_command" in {tool.name for tool in (await client.list_tools()).tools}
            return await build(Tools(client))

    with Hosted(ws := project.ws) as server, http_service(lambda _: reply) as service:
        url = f"{service.url}/v1/claude_code/routines/trig_01/fire"
        ws.do("connect_agent", handle="dev", runtime=runtime, url=url, token="sk-ant-oat01-0123456789")
        ref = project.task()
        (request,) = eventually(lambda: service.requests)
        assert server.http("dev").post("/api/work/commands", json={"command": "true"}).status_code == 403
        assert "no clone" in server.http("dev").post("/api/work/push", json={}).text
        pull = asyncio.run(work(re.search(r"tsk_[\w-]+", str(request.json))[0]))
    assert project.tip(f"task/{ref}") == pull["commit"]


def test_a_run_finds_what_was_pushed_from_its_agents_own_checkout(project):
    ws, ref = project.ws, project.task()
    ws.do("connect_agent", handle="dev", runtime="mcp"), ws.work("dev")
    ws.do("list_files", by="dev"), ws.do("end_run", by="dev")
    project.push_by_hand(f"task/{ref}", "own.txt", "From my laptop\n")
    ws.say(ref), ws.work("dev")
    assert ws.do("run_command", by="dev", command="cat own.txt")["output"] == "From my laptop\n"


def test_a_client_that_connected_itself_gets_no_clone(project):
    project.task(), project.ws.work("dev")
    assert not {"run_command", "commit_changes"} & {*project.ws.do("list_run_tools", by="dev")["tools"]}
    with pytest.raises(Forbidden):
        project.ws.do("run_command", by="dev", command="true")
    with pytest.raises(Refused):
        project.ws.do("commit_changes", by="dev", message="Mine")
