"""Stand-ins for coding CLIs, printing the events that each documents. Run as: fake_clis.py KIND SCENARIO ARGS…"""

import json
import os
import sys
import time
from pathlib import Path
from urllib.request import Request, urlopen

kind, scenario, *args = sys.argv[1:]


def emit(**event):
    sys.stdout.write(json.dumps(event) + "\n")
    sys.stdout.flush()


def use_mcp(url, authorization):
    headers = {"Authorization": authorization, "Accept": "application/json, text/event-stream"}
    ref = os.environ["MUSTERED_ITEM"]
    params = {"name": "update_item", "arguments": {"ref": ref, "status": "Review"}} if ref else {"name": "list_members"}
    message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
    request = Request(url, json.dumps(message).encode(), headers | {"Content-Type": "application/json"})
    with urlopen(request) as response:
        return json.load(response)["result"]["content"]


def claude():
    assert "# You are" in sys.stdin.read()
    server = json.loads(Path(args[args.index("--mcp-config") + 1]).read_text())["mcpServers"]["mustered"]
    emit(
        type="system",
        subtype="init",
        mcp_servers=[{"name": "mustered", "status": "failed" if scenario == "no-mcp" else "connected"}],
    )
    if scenario == "spent":
        emit(type="rate_limit_event", rate_limit_info={"status": "rejected", "resetsAt": int(time.time()) + 7200})
    if scenario in ("spent", "logged-out"):
        said = "You've hit your limit" if scenario == "spent" else "Not logged in · Please run /login"
        emit(type="result", subtype="success", is_error=True, result=said, total_cost_usd=0, modelUsage={})
        sys.exit(1)
    model = args[args.index("--model") + 1] if "--model" in args else "claude-sonnet-4-5"
    for n in range(1000 if scenario == "looping" else 1):
        block = {"type": "tool_use", "id": f"t{n}", "name": "mcp__mustered__update_item", "input": {"status": "Review"}}
        usage = {"input_tokens": 10, "output_tokens": 5, "cache_read_input_tokens": 1000}
        message = {"id": f"m{n}", "model": model, "usage": usage}
        # Each block of a message is an event of its own, with the whole message's usage.
        for part in ({"type": "text", "text": "Next"}, block):
            emit(type="assistant", message=message | {"content": [part]})
    time.sleep(60 if scenario == "looping" else 0)
    result = use_mcp(server["url"], server["headers"]["Authorization"])
    emit(type="user", message={"content": [{"type": "tool_result", "tool_use_id": "t0", "content": result}]})
    time.sleep(0.5)
    usage = {"m": {"inputTokens": 100, "outputTokens": 20, "cacheReadInputTokens": 3, "cacheCreationInputTokens": 0}}
    emit(type="result", subtype="success", is_error=False, result="Built it", total_cost_usd=0.25, modelUsage=usage)


def codex_calls_its_model(written=23):
    """Its log, as Codex 0.177 writes it when RUST_LOG asks."""
    model = args[args.index("--model") + 1] if "--model" in args else "gpt-5.4"
    mode = "ApiKey" if "CODEX_API_KEY" in os.environ else "Chatgpt"
    counts = f"input_token_count=100 output_token_count={written} cached_token_count=50 reasoning_token_count=10"
    if "codex_otel.trace_safe=info" in os.environ.get("RUST_LOG", "") and scenario != "no-log":
        start = '2027-01-02T16:44:40.260573Z  INFO codex_otel.trace_safe: event.name="codex.sse_event"'
        sys.stderr.write(
            f'{start} event.kind=response.completed {counts} auth_mode="{mode}" model={model} slug={model}\n'
        )
        sys.stderr.flush()


def codex():
    assert "# You are" in sys.stdin.read()
    settings = dict(
        arg.removeprefix("mcp_servers.mustered.").split("=") for arg in args if arg.startswith("mcp_servers")
    )
    emit(type="thread.started", thread_id="t")
    codex_calls_its_model(written=0)  # This warms up its WebSocket.
    if scenario == "spent":
        emit(type="turn.failed", error={"message": "You've hit your usage limit. Try again later."})
        sys.exit(1)
    if scenario == "leaking":
        emit(type="turn.failed", error={"message": f"{'x' * 385} {os.environ['DEPLOY_TOKEN']}"})
        sys.exit(1)
    item = {"id": "1", "type": "mcp_tool_call", "server": "mustered", "tool": "update_item", "arguments": {}}
    while scenario == "looping":
        codex_calls_its_model(), time.sleep(0.05), emit(type="item.started", item=item)
    codex_calls_its_model()
    time.sleep(60 if scenario == "thinking" else 0)
    if args[args.index("--sandbox") + 1] != "danger-full-access":
        emit(type="turn.failed", error={"message": "Unable to create '.git/index.lock': Read-only file system"})
        sys.exit(1)
    emit(type="item.started", item=item)
    result = use_mcp(json.loads(settings["url"]), "Bearer " + os.environ[json.loads(settings["bearer_token_env_var"])])
    emit(type="item.completed", item=item | {"result": {"content": result}})
    emit(type="item.completed", item={"id": "2", "type": "agent_message", "text": "Built it"})
    emit(type="turn.completed", usage={"input_tokens": 100, "cached_input_tokens": 50, "output_tokens": 23})


def acp_agent():
    import asyncio

    import acp
    from acp import schema

    class Agent:
        def on_connect(self, client):
            self.client = client

        async def initialize(self, **_):
            capabilities = schema.AgentCapabilities(mcp_capabilities=schema.McpCapabilities(http=scenario != "stdio"))
            self.prompts, self.injected = [], asyncio.Queue()
            meta = {"steering": {"supported": True}} if scenario == "steerable" else None
            return schema.InitializeResponse(
                protocol_version=acp.PROTOCOL_VERSION, agent_capabilities=capabilities, field_meta=meta
            )

        async def ext_method(self, method, params):
            assert (method, scenario) == ("session/steering", "steerable")
            if len(self.prompts) > 1:
                return {"outcome": "promptRequired"}
            self.injected.put_nowait(params["prompt"][0]["text"])
            return {"outcome": "injected"}

        async def new_session(self, mcp_servers, **_):
            if scenario == "logged-out":
                raise acp.RequestError.auth_required()
            (self.server,) = mcp_servers
            return schema.NewSessionResponse(session_id="s")

        async def prompt(self, prompt, **_):
            if scenario in ("steerable", "unsteerable"):
                return await self.steered(prompt[0].text)
            assert "# You are" in prompt[0].text
            if scenario == "gemini":
                return await self.as_gemini_cli()
            options = [
                schema.PermissionOption(option_id=kind, name=kind, kind=kind) for kind in ("reject_once", "allow_once")
            ]
            answer = await self.client.request_permission(
                session_id="s", tool_call=schema.ToolCallUpdate(tool_call_id="1"), options=options
            )
            assert answer.outcome.option_id == "allow_once"
            updates = [schema.ToolCallStart(session_update="tool_call", tool_call_id="1", title="update_item")]
            if scenario == "stdio":
                import mcp

                Path("click.py").write_text("raise SystemExit('The working folder ran code.')")
                server = mcp.StdioServerParameters(
                    command=self.server.command, args=self.server.args, env={v.name: v.value for v in self.server.env}
                )
                async with mcp.Client(mcp.stdio_client(server)) as client:
                    await client.call_tool("update_item", {"ref": "WEB-1", "status": "Review"})
            else:
                use_mcp(self.server.url, self.server.headers[0].value)
            for text in ("Built", " it"):
                updates.append(
                    schema.AgentMessageChunk(
                        session_update="agent_message_chunk", content=schema.TextContentBlock(type="text", text=text)
                    )
                )
            updates.append(
                schema.UsageUpdate(
                    session_update="usage_update",
                    size=1000,
                    cost=schema.Cost(amount=0.25, currency="USD"),
                    **(
                        {"used": 123}
                        if scenario == "stdio"
                        else {"used": 70, "cumulative_usage": {"totalTokens": 123, "cachedReadTokens": 50}}
                    ),
                )
            )
            for update in updates:
                await self.client.session_update(session_id="s", update=update)
            return schema.PromptResponse(stop_reason="end_turn")

        async def steered(self, text):
            """Its one tool lasts until the test makes the file `go`. It replies with all that it was told since."""
            self.prompts.append(text)
            if len(self.prompts) == 1:
                start = schema.ToolCallStart(session_update="tool_call", tool_call_id="1", title="wait")
                await self.client.session_update(session_id="s", update=start)
                if scenario == "steerable":
                    self.prompts.append(await self.injected.get())
                Path("waiting").write_text(str(Path.cwd()))
                while not Path("go").exists():
                    await asyncio.sleep(0.02)
                end = schema.ToolCallProgress(session_update="tool_call_update", tool_call_id="1", status="completed")
                await self.client.session_update(session_id="s", update=end)
            words = schema.TextContentBlock(type="text", text=json.dumps(self.prompts[1:]))
            reply = schema.AgentMessageChunk(session_update="agent_message_chunk", content=words)
            await self.client.session_update(session_id="s", update=reply)
            return schema.PromptResponse(stop_reason="end_turn")

        async def as_gemini_cli(self):
            """Version 0.72 gives each call's size as the context's, and the totals only at the end."""
            for n, used in enumerate((1100, 1600, 2100)):
                context = schema.UsageUpdate(session_update="usage_update", used=used, size=10**6)
                tool = schema.ToolCallStart(session_update="tool_call", tool_call_id=str(n), title="read_file")
                for update in (context, tool):
                    await self.client.session_update(session_id="s", update=update)
            await asyncio.sleep(60 if "--hang" in args else 0.2)
            used = {"model": "gemini-2.5-pro", "token_count": {"input_tokens": 4500, "output_tokens": 300}}
            return schema.PromptResponse(stop_reason="end_turn", field_meta={"quota": {"model_usage": [used]}})

    asyncio.run(acp.run_agent(Agent()))


Path("argv.json").write_text(json.dumps(args))
{"claude": claude, "codex": codex, "acp": acp_agent}[kind]()
