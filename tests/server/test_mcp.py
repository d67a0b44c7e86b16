import asyncio
import base64
import json
import os
import subprocess
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec
from pathlib import Path

import mcp
import pytest
from tokenizers import Tokenizer

from tests.support.clone import MUSTERED, eventually
from tests.support.coroutines import run
from tests.support.emulator import FOLDER
from tests.support.served import BearerAuth, Tools


def test_a_committed_file_becomes_planned_built_reviewed_and_closed_work(served, ws, tmp_path):
    async def story():
        async with served.mcp("pm") as pm, served.mcp("dev") as dev, served.mcp("lead") as lead:
            waiting = asyncio.create_task(pm.wait_for_work())
            ws.write("boards/WEB/reset.md", "# Password reset\n\n- [ ] A link is mailed\n")
            ws.commit("Ask for password reset")
            work = await waiting
            assert (work["item"]["ref"], work["item"]["assignee"]) == ("WEB-1", "pm")
            assert "A link is mailed" in work["briefing"]
            await pm.update_item(ref="WEB-1", status="In progress")
            await pm.create_task(parent="WEB-1", title="Add tokens table", skill="db")
            await pm.create_task(parent="WEB-1", title="Mail the link", skill="backend", blocked_by=["WEB-2"])
            await pm.end_run()

            for ref in ("WEB-2", "WEB-3"):
                assert (await dev.wait_for_work())["item"]["ref"] == ref
                await dev.update_item(ref=ref, status="Review")
                assert (await dev.wait_for_work(timeout=0))["run"] is None
                assert (await pm.wait_for_work(timeout=0))["run"] is None
                assert (await lead.wait_for_work())["item"]["ref"] == ref
                await lead.update_item(ref=ref, status="Done")

            work = await pm.wait_for_work()
            assert [reason["why"] for reason in work["run"]["reasons"]] == ["definition_of_done"]
            await pm.update_item(ref="WEB-1", status="Done")

    start = ws.head
    run(story())
    assert ws.git("log", "--reverse", "--format=%an: %s", f"{start}..").split("\n") == [
        "Ana Silva: Ask for password reset",
        "Mustered: WEB-1: adopt “Password reset” from ana, route to pm",
        "PM: WEB-1: move to In progress",
        "PM: WEB-2: file “Add tokens table”, route to dev",
        "PM: WEB-3: file “Mail the link”, route to dev",
        "Dev: WEB-2: move to Review, hand to lead",
        "Lead: WEB-2: move to Done, return to dev",
        "Dev: WEB-3: move to Review, hand to lead",
        "Lead: WEB-3: move to Done, return to dev",
        "PM: WEB-1: move to Done",
    ]
    fresh = ws.clone(tmp_path / "fresh")
    assert not (fresh.path / ".git/mustered").exists()
    for command in (("list", "--all"), ("log",), ("show", "WEB-1")):
        assert fresh.json(*command) == ws.json(*command)


def test_the_tool_list_is_complete_and_under_2800_tokens(served):
    async def listed():
        async with served.mcp("dev") as dev:
            return (await dev.client.list_tools()).tools

    tools = run(listed())
    assert {tool.name for tool in tools} >= {
        *("get_inbox", "wait_for_work", "get_item", "create_issue", "create_task", "update_item", "comment"),
        *("link_items", "list_members", "project_timeline", "search", "ask", "claim", "end_run"),
    }
    wire = json.dumps([tool.model_dump(by_alias=True, exclude_none=True) for tool in tools], separators=(",", ":"))
    bundled = next(Path(find_spec("litellm").origin).parent.rglob("anthropic_tokenizer.json"))
    assert len(Tokenizer.from_file(str(bundled)).encode(wire)) < 2800


def test_tools_page_their_replies_and_explain_their_refusals(served, ws):
    async def calls():
        async with served.mcp("dev") as dev:
            first = await dev.list_items(limit=2)
            assert (len(first["items"]), len((await dev.list_items(cursor=first["next"]))["items"])) == (2, 1)
            assert (await dev.update_item(ref="WEB-1", add_labels=["x"], title=None))["title"] == "An item"
            assert ws.last_diff() == ["-labels: []", "+labels: [x]"]
            assert "Review" in (await dev.update_item(ref="WEB-1", status="reveiw"))["error"]["hint"]
            assert "field required" in (await dev.comment(ref="WEB-1"))["error"]["message"]
            with pytest.raises(mcp.MCPError, match="there is no tool “delete_item”"):
                await dev.delete_item(ref="WEB-1")

    ws.new(), ws.new(), ws.new()
    run(calls())


@pytest.mark.parametrize("version", ["2025-11-25", "2026-07-28"])
def test_a_result_is_the_same_as_text_and_as_structured_content_whatever_it_says(served, ws, version):
    def call(tool, **arguments):
        about = {"protocolVersion": version, "clientCapabilities": {}}
        meta = {f"io.modelcontextprotocol/{key}": value for key, value in about.items() if version > "2026"}
        params = {"name": tool, "arguments": arguments, "_meta": meta}
        headers = {"MCP-Protocol-Version": version, "Mcp-Method": "tools/call", "Mcp-Name": tool}
        message = {"jsonrpc": "2.0", "id": awkward, "method": "tools/call", "params": params}
        reply = dev.post("/mcp", json=message, headers=headers).json()
        assert reply["id"] == awkward
        assert json.loads(reply["result"]["content"][0]["text"]) == reply["result"]["structuredContent"]
        return reply["result"]["structuredContent"]

    dev, awkward = served.http("dev"), '"quoted" \\ {} Łódź 🙂'
    ref = ws.new(awkward, description=awkward * 2000)
    assert call("get_item", ref=ref) == dev.get(f"/api/items/{ref}").json()
    assert call("list_items")["items"][0]["title"] == awkward
    assert call("get_item", ref=awkward)["error"]["message"] == f"“{awkward}” is not a reference"


def test_a_client_that_asks_for_text_gets_its_briefing_unescaped(served, ws):
    async def pulled():
        async with mcp.Client(f"{served.url}/mcp?results=text", auth=BearerAuth(served.key("pm"))) as pm:
            return await pm.call_tool("wait_for_work", {})

    ws.new(description='Say "hi"\n\nand go')
    result = run(pulled())
    facts, _, briefing = result.content[0].text.partition("\n")
    assert (json.loads(facts)["item"]["ref"], result.structured_content) == ("WEB-1", None)
    assert 'Say "hi"\n\nand go' in briefing


def test_an_image_comes_without_structured_content_which_some_clients_would_show_instead(served, ws):
    async def read(path):
        async with served.mcp("dev") as dev:
            return await dev.client.call_tool("read_attachment", {"path": path})

    data = base64.b64encode(b"\xff\xd8\0").decode()
    result = run(read(ws.do("attach", ref=ws.new(), name="a.jpg", content=data)["path"]))
    assert (result.content[1].data, result.content[1].mime_type) == (data, "image/jpeg")
    assert result.structured_content is None


@pytest.mark.skipif(
    not (FOLDER / "mcp-client").exists(),
    reason="needs the MCP TypeScript client: install Node.js 20 or newer with npm, and run `make peers`",
)
def test_the_typescript_client_is_served_in_each_version_of_the_protocol(served, ws, home):
    versions = ["2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25", "2026-07-28"]
    ws.new("Über")
    program = Path(__file__).with_name("mcp_client.mjs").read_text()
    command = [FOLDER / "node", "--input-type=module", "-e", program, f"{served.url}/mcp", served.key("dev"), *versions]
    seen = subprocess.check_output(command, cwd=FOLDER, env={"HOME": str(home)})
    expected = {"required": ["ref"], "titles": ["Über"] * 2, "refusal": [True, "invalid"], "unknown": -32602}
    assert json.loads(seen) == dict.fromkeys(versions, expected | {"stranger": 401})


def test_a_client_can_cancel_its_own_wait_and_no_other_agents(served, ws):
    def send(http, method, params, **more):
        message = {"jsonrpc": "2.0", "method": method, "params": params, **more}
        return http.post("/mcp", json=message, headers={"Accept": "application/json"})

    dev, qa = served.http("dev"), served.http("qa")
    wait = {"name": "wait_for_work", "arguments": {"timeout": 50}}
    with ThreadPoolExecutor() as pool:
        devs, qas = (pool.submit(send, http, "tools/call", wait, id=7) for http in (dev, qa))
        eventually(lambda: sum(bool(agent["connection"]) for agent in ws.do("list_agents")["items"]) == 2)
        send(dev, "notifications/cancelled", {"requestId": 7})
        assert devs.result().json()["error"]["code"] == -32800
        ws.new(skill="db"), ws.new(skill="qa")
        assert qas.result().json()["result"]["structuredContent"]["item"]["ref"] == "WEB-2"
    assert ws.queued() == [("dev", "WEB-1")]


@pytest.mark.parametrize("door", ["as", "token", "server"])
def test_stdio_serves_the_same_tools(ws, door, request):
    ws.do("update_settings", quiet_period=0)
    env = {"HOME": os.environ["HOME"], "PATH": os.environ["PATH"]}
    env |= {} if door == "as" else {"MUSTERED_TOKEN": ws.do("create_key", handle="pm")["key"]}
    env |= {"MUSTERED_URL": request.getfixturevalue("served").url} if door == "server" else {}
    args = ["-C", str(ws.path), "mcp", *(["--as", "pm"] if door == "as" else [])]

    async def session():
        async with mcp.Client(
            mcp.stdio_client(mcp.StdioServerParameters(command=MUSTERED, args=args, env=env))
        ) as client:
            pm = Tools(client)
            waiting = asyncio.create_task(pm.wait_for_work())
            ws.write("boards/WEB/a.md", "# Über")
            ws.commit()
            assert (await waiting)["item"]["title"] == "Über"
            await pm.comment(ref="WEB-1", body="Mine")
            return await pm.get_item(ref="WEB-1")

    assert run(session())["comments"][0]["author"] == "pm"


def test_stdio_never_acts_as_a_person_by_default(ws):
    assert "--as HANDLE" in ws.cli("mcp", code=2).stderr


def test_long_comments_do_not_flood_a_reply(served, ws):
    async def calls():
        async with served.mcp("dev") as dev:
            assert "comments" not in await dev.update_item(ref="WEB-1", priority="low")
            item = await dev.get_item(ref="WEB-1")
            assert (item["comment_count"], [comment["body"][0] for comment in item["comments"]]) == (4, ["2", "3"])
            assert (await dev.list_comments(ref="WEB-1", limit=1))["next"] == "1"

    ws.new()
    for n in range(4):
        ws.say("WEB-1", str(n) * 9000)
    run(calls())
