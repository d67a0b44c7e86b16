"""Driving any agent that speaks the Agent Client Protocol."""

import asyncio
import sys
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

import acp
from acp import schema

from mustered import __version__
from mustered.model.connections import Connection
from mustered.model.runs import Failure, RunFailed
from mustered.runs.job import Job, OutOfSteps
from mustered.runtimes.coding_clis import presets, processes, vendors
from mustered.runtimes.coding_clis.acp_calls import OVER, Calls
from mustered.runtimes.coding_clis.acp_steering import Steering
from mustered.runtimes.coding_clis.complaints import failure_in
from mustered.store.state.runs import Said

_AUTH_REQUIRED = -32000
_QUOTA_EXCEEDED = -32003
_GEMINI_SETTINGS = (".gemini", ".env")


@dataclass
class _Tally:
    """Some agents report only what their context holds. Each call to the model reads all of that again."""

    cost: float | None = None
    total: int | None = None
    cached: int | None = None
    _earlier_calls: int = 0
    _this_call: int = 0
    _context: int = 0

    @property
    def tokens(self) -> int:
        return self.total or self._earlier_calls + self._this_call

    def note(self, update: schema.UsageUpdate) -> None:
        if update.used != self._context:
            self._this_call = self._context = update.used
        if usage := update.cumulative_usage:
            self.total, self.cached = usage.total_tokens, usage.cached_read_tokens
        self.cost = update.cost.amount if update.cost and update.cost.currency == "USD" else self.cost

    def next_call(self) -> None:
        self._earlier_calls, self._this_call = self._earlier_calls + self._this_call, 0


class _Listener:
    """The client's side of the protocol. It offers no files or terminals, so the agent uses its own."""

    def __init__(self, job: Job) -> None:
        self.job = job
        self.output = presets.Plain(job)
        self.calls = Calls(self.output)
        self.out_of_steps = asyncio.Event()
        self.tally = _Tally()
        self.steering = Steering(job)
        self.last_words = ""
        self._message = ""

    async def session_update(self, session_id: str, update: Any, **_: Any) -> None:
        if isinstance(update, schema.AgentMessageChunk):
            self._message += getattr(update.content, "text", "")
            await self.steering.heard_the_model()
        elif isinstance(update, schema.ToolCallStart):
            self.flush()
            self.tally.next_call()
            try:
                self.calls.note(update)
            except OutOfSteps:
                self.out_of_steps.set()
            await self.steering.heard_the_model(None if update.status in OVER else update.tool_call_id)
        elif isinstance(update, schema.ToolCallProgress):
            self.calls.note(update)
            if update.status in OVER:
                self.steering.tool_ended(update.tool_call_id)
        elif isinstance(update, schema.UsageUpdate):
            self.tally.note(update)
            self.output.count(self.tally.tokens, self.tally.cost, self.tally.cached)

    async def request_permission(self, options: list[schema.PermissionOption], **_: Any) -> Any:
        """It is confined, or an operator agreed that it is not. Ask-first tools wait in Mustered's MCP server."""
        allow = min(
            (option for option in options if option.kind.startswith("allow")),
            key=lambda o: o.kind != "allow_once",
            default=None,
        )
        outcome = (
            schema.AllowedOutcome(option_id=allow.option_id, outcome="selected")
            if allow
            else schema.DeniedOutcome(outcome="cancelled")
        )
        return schema.RequestPermissionResponse(outcome=outcome)

    def flush(self) -> None:
        self.last_words, self._message = self._message, ""
        self.job.record(Said.MESSAGE, self.last_words)


async def run(job: Job) -> None:
    listener = _Listener(job)
    async with processes.spawned(job, _command(job.connection, job.folder), {}) as process:
        agent = acp.connect_to_agent(cast(acp.Client, listener), process.stdin, process.stdout)
        turn = asyncio.create_task(_converse(job, agent, listener))
        watched = [turn, asyncio.create_task(listener.out_of_steps.wait())]
        errors = asyncio.create_task(processes.read_all(process.stderr, listener.output.read_error))
        try:
            await asyncio.wait(watched, return_when=asyncio.FIRST_COMPLETED)
            if listener.out_of_steps.is_set():
                raise OutOfSteps
            stop_reason = str(turn.result()[-1].stop_reason)
            reply = listener.last_words
            await _count_by_model(job, listener, turn.result())
        except acp.RequestError as error:
            if error.code == _AUTH_REQUIRED:
                raise job.failure(Failure.AUTHENTICATION, f"The agent is not logged in: {error}") from None
            if error.code == _QUOTA_EXCEEDED:
                raise job.failure(Failure.SUBSCRIPTION, f"The agent's quota is used up: {error}") from None
            raise failure_in(job, f"The agent failed: {error} {error.data or ''}") from None
        except ConnectionError:
            await asyncio.wait([errors], timeout=1)
            raise failure_in(job, f"The agent exited early. {' '.join(listener.output.complaints)}") from None
        finally:
            for task in (*watched, errors):
                task.cancel()
            await agent.close()
            listener.flush()
    if stop_reason == "max_turn_requests":
        raise OutOfSteps
    if stop_reason != "end_turn":
        raise RunFailed(Failure.ERROR, f"The agent stopped: {stop_reason}.")
    job.report(reply=job.current.reply or reply or None)


def _command(connection: Connection, folder: Path) -> list[str]:
    """In a folder that it does not trust, Gemini CLI silently starts no MCP server, not even one that it is handed.
    In one that it trusts, it starts the programs that the folder's settings name, and a commit can write those."""
    command, vendor = list(connection.command), vendors.of(connection)
    if not (vendor and vendor.name == "gemini") or "--skip-trust" in command:
        return command
    if not connection.confined and (found := [name for name in _GEMINI_SETTINGS if (folder / name).exists()]):
        raise RunFailed(
            Failure.ERROR,
            f"Gemini CLI was not started: it would obey {found[0]} in its working folder, outside any sandbox. "
            "Connect it in the sandbox, or add --skip-trust to its command to trust whoever can write there.",
        )
    return [*command, "--skip-trust"] if "--acp" in command else command


async def _count_by_model(job: Job, listener: _Listener, responses: list[schema.PromptResponse]) -> None:
    """Gemini CLI ends a turn with each model's tokens, though not with how many of them were cached."""
    with suppress(LookupError, TypeError):
        counts = [
            (each["model"], each["token_count"]["input_tokens"], each["token_count"]["output_tokens"])
            for response in responses
            for each in (response.field_meta or {})["quota"]["model_usage"]
        ]
        cost = listener.tally.cost
        if cost is None and vendors.is_given_a_key(job.connection):
            await presets.load_prices()
            from mustered.runtimes.models import prices

            cost = sum(prices.of_tokens(*count) or 0 for count in counts)
        tokens = max(listener.tally.tokens, sum(read + written for _, read, written in counts))
        listener.output.count(tokens, cost, listener.tally.cached)


async def _converse(job: Job, agent: Any, listener: _Listener) -> list[schema.PromptResponse]:
    us = schema.Implementation(name="mustered", version=__version__)
    hello = await agent.initialize(protocol_version=acp.PROTOCOL_VERSION, client_info=us)
    if hello.protocol_version != acp.PROTOCOL_VERSION:
        versions = f"version {hello.protocol_version} of ACP, and Mustered version {acp.PROTOCOL_VERSION}"
        raise RunFailed(Failure.ERROR, f"The agent speaks {versions}.")
    server: schema.HttpMcpServer | schema.McpServerStdio
    if (
        hello.agent_capabilities
        and hello.agent_capabilities.mcp_capabilities
        and hello.agent_capabilities.mcp_capabilities.http
    ):
        header = schema.HttpHeader(name="Authorization", value=f"Bearer {job.token}")
        server = schema.HttpMcpServer(type="http", name="mustered", url=f"{job.url}/mcp", headers=[header])
    else:
        env = [
            schema.EnvVariable(name=name, value=value)
            for name, value in (("MUSTERED_URL", job.url), ("MUSTERED_TOKEN", job.token))
        ]
        args = ["-P", "-m", "mustered", "mcp"]  # Without -P, Python would import from the working folder.
        server = schema.McpServerStdio(name="mustered", command=sys.executable, args=args, env=env)
    session = await agent.new_session(cwd=str(job.folder), mcp_servers=[server])
    offer = (hello.field_meta or {}).get("steering")
    is_steerable = isinstance(offer, dict) and offer.get("supported") and not job.is_renewal
    text: str | None = job.briefing
    responses: list[schema.PromptResponse] = []
    while text:
        steering, prompt = listener.steering, [schema.TextContentBlock(type="text", text=text)]
        steerer = asyncio.create_task(steering.during_a_turn(agent, session.session_id)) if is_steerable else None
        try:
            responses.append(await agent.prompt(session_id=session.session_id, prompt=prompt))
            listener.flush()
            may_go_on = responses[-1].stop_reason == "end_turn" and not job.is_renewal
            text = await steering.after_a_turn(listener.last_words, steerer) if may_go_on else None
        finally:
            if steerer:
                steerer.cancel()
    return responses
