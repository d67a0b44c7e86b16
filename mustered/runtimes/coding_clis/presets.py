"""The coding CLIs that Mustered knows: how to call each, and how to read what it prints."""

import asyncio
import json
import os
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from mustered.model.runs import REPLY_CHARS, Failure, RunFailed
from mustered.runs.job import Job, OutOfSteps, OverBudget
from mustered.runtimes.coding_clis import codex_usage
from mustered.runtimes.models import error_signs
from mustered.store.state.runs import Said

_TOOL_SECONDS = 360
"""Both CLIs would give a tool a minute, and a connector's may take five."""


async def load_prices() -> None:
    """litellm, which has them, takes seconds to import, and other runs share this thread."""

    def load() -> object:
        from mustered.runtimes.models import prices

        return prices

    await asyncio.to_thread(load)


def failure_in(job: Job, text: str) -> RunFailed:
    return job.failure(error_signs.failure_of_a_cli(text), text)


@dataclass
class Plain:
    """Any command. Its output is the transcript, and its exit status the outcome."""

    job: Job
    steps: int = 0
    tail: list[str] = field(default_factory=list)
    complaints: list[str] = field(default_factory=list)
    output: str = ""
    """An errand's reply is all that the command printed, or the end of that."""

    def __post_init__(self) -> None:
        self._before = self.job.current
        """It may have been started once already in this run, to renew its login."""

    async def arguments(self, _private: Path) -> list[str]:
        return []

    def variables(self) -> dict[str, str]:
        return {}

    def count(self, tokens: int, cost: float | None) -> None:
        """What this start of the command has used so far, so that a run which is killed still counts."""
        before = self._before
        self.job.count((before.tokens or 0) + tokens, (before.cost or 0) + (cost or 0) or None)

    def read(self, line: str) -> None:
        masked = self.job.record(Said.OUTPUT, line)
        self.tail = [*self.tail[-19:], masked[:2000]]
        if self.job.run.errand:
            self.output = f"{self.output}\n{masked}"[-REPLY_CHARS:]

    def read_error(self, line: str) -> None:
        self.complaints = [*self.complaints[-4:], self.job.record(Said.OUTPUT, line)[:2000]]

    def conclude(self, status: int) -> None:
        if status:
            said = " ".join(self.complaints or self.tail[-3:])
            raise self.job.failure(Failure.ERROR, f"The command exited with status {status}. {said}")
        self.job.report(reply=self.job.current.reply or (self.output or "\n".join(self.tail)).strip() or None)

    def step(self, name: str, arguments: Any) -> None:
        self.steps += 1
        if self.steps > (self.job.connection.steps or self.steps):
            raise OutOfSteps
        self.job.record(
            Said.TOOL_CALL, f"{name.removeprefix('mcp__mustered__')} {json.dumps(arguments, ensure_ascii=False)}"
        )
        self.job.report(steps=self.steps)


@dataclass
class _Events(Plain):
    """A CLI that prints one JSON event a line."""

    error: RunFailed | None = None
    succeeded: bool = False

    def read(self, line: str) -> None:
        try:
            event = json.loads(line)
            self.on_event(event["type"], event)
        except (ValueError, KeyError, TypeError, AttributeError):
            super().read(line)

    def on_event(self, kind: str, event: dict[str, Any]) -> None: ...

    def conclude(self, status: int) -> None:
        if not self.succeeded:
            said = " ".join(self.complaints or self.tail[-3:])
            raise self.error or failure_in(self.job, f"The command ended with status {status} and no result. {said}")


@dataclass
class Claude(_Events):
    resets_in: float | None = None
    tokens: dict[str, int] = field(default_factory=dict)
    costs: dict[str, float] = field(default_factory=dict)
    begun: dict[str, Any] | None = None
    """The message that is being streamed. A subagent's are not."""

    async def arguments(self, private: Path) -> list[str]:
        await load_prices()
        job = self.job
        server = {"type": "http", "url": f"{job.url}/mcp", "headers": {"Authorization": f"Bearer {job.token}"}}
        options = {"alwaysLoad": True, "timeout": _TOOL_SECONDS * 1000}
        (private / "mcp.json").write_text(json.dumps({"mcpServers": {"mustered": server | options}}))
        return [
            *("-p", "--output-format", "stream-json", "--verbose", "--no-session-persistence"),
            # A message is printed before its `output_tokens` are known. Only the stream's events have them.
            "--include-partial-messages",
            *("--mcp-config", str(private / "mcp.json"), "--strict-mcp-config"),
            # Settings in the working folder are the agent's own writing. Its CLAUDE.md comes in the briefing.
            *("--setting-sources", "user", "--permission-mode", "acceptEdits"),
            *("--allowedTools", "mcp__mustered__*,Bash", "--disallowedTools", "AskUserQuestion"),
            *("--max-budget-usd", f"{job.dollars_left:.2f}"),
            *(("--model", job.connection.model) if job.connection.model else ()),
        ]

    def on_event(self, kind: str, event: dict[str, Any]) -> None:
        if kind == "system" and event.get("subtype") == "init":
            status = next((s["status"] for s in event.get("mcp_servers", ()) if s["name"] == "mustered"), "missing")
            if status not in ("connected", "pending"):
                raise RunFailed(Failure.ERROR, f"Claude Code did not connect to Mustered's MCP server ({status}).")
        elif kind == "system" and event.get("error") in ("billing_error", "authentication_failed"):
            raise failure_in(self.job, f"Claude Code reports {event['error']}.")
        elif kind == "rate_limit_event" and event["rate_limit_info"].get("status") == "rejected":
            resets = event["rate_limit_info"].get("resetsAt")
            self.resets_in = resets - self.job.workspace.clock().timestamp() if resets else 0
        elif kind == "stream_event":
            self._on_stream(event["event"])
        elif kind in ("assistant", "user"):
            self._on_message(event["message"])
        elif kind == "result":
            self._on_result(event)

    def _on_stream(self, event: dict[str, Any]) -> None:
        if event["type"] == "message_start":
            self.begun = event["message"]
        elif event["type"] == "message_delta" and (message := self.begun):
            self._count_message(message, message["usage"] | {key: n for key, n in event["usage"].items() if n})

    def _count_message(self, message: dict[str, Any], usage: dict[str, Any]) -> None:
        from mustered.runtimes.models import prices

        tokens = sum(n for key, n in usage.items() if key.endswith("_tokens") and n)
        if tokens > self.tokens.get(message["id"], 0):
            self.tokens[message["id"]] = tokens
            self.costs[message["id"]] = prices.of_claude_message(message.get("model", ""), usage) or 0
            self.count(sum(self.tokens.values()), sum(self.costs.values()))

    def _on_message(self, message: dict[str, Any]) -> None:
        if usage := message.get("usage"):
            self._count_message(message, usage)
        for block in message["content"] if isinstance(message["content"], list) else ():
            if block["type"] == "text":
                self.job.record(Said.MESSAGE, block["text"])
            elif block["type"] == "tool_use":
                self.step(block["name"], block["input"])
            elif block["type"] == "tool_result":
                self.job.record(Said.TOOL_RESULT, _text_in(block.get("content")))

    def _on_result(self, event: dict[str, Any]) -> None:
        kinds = ("inputTokens", "outputTokens", "cacheReadInputTokens", "cacheCreationInputTokens")
        tokens = sum(usage.get(kind, 0) for usage in event.get("modelUsage", {}).values() for kind in kinds)
        self.count(tokens or sum(self.tokens.values()), event.get("total_cost_usd") or sum(self.costs.values()))
        said = str(event.get("result") or " ".join(event.get("errors", ())) or event["subtype"])
        if event["subtype"] == "error_max_turns":
            raise OutOfSteps
        if event["subtype"] == "error_max_budget_usd":
            raise OverBudget("it used what was left of the daily cap on money")
        self.succeeded = not event.get("is_error")
        if self.succeeded:
            self.job.report(reply=self.job.current.reply or event.get("result") or None)
        elif self.resets_in is not None:
            self.error = self.job.failure(Failure.SUBSCRIPTION, said, self.resets_in)
        else:
            self.error = failure_in(self.job, said)


class Codex(_Events):
    _counted: codex_usage.Used = (0, None)

    @cached_property
    def _meter(self) -> codex_usage.Meter:
        return codex_usage.Meter(self.job.connection)

    def variables(self) -> dict[str, str]:
        chosen = os.environ.get("RUST_LOG") if "RUST_LOG" in self.job.connection.env else None
        return {"RUST_LOG": codex_usage.log_filter(chosen)}

    def read_error(self, line: str) -> None:
        if self._meter.read(line):
            self._count()
        else:
            super().read_error(line)

    def _count(self) -> None:
        if (used := self._meter.used) != self._counted:
            self._counted = used
            self.count(*used)

    async def arguments(self, _private: Path) -> list[str]:
        await load_prices()
        settings = {
            "url": json.dumps(f"{self.job.url}/mcp"),
            "bearer_token_env_var": '"MUSTERED_TOKEN"',
            "required": "true",
            "default_tools_approval_mode": '"approve"',
            "tool_timeout_sec": str(_TOOL_SECONDS),
        }
        return [
            # Codex's own sandbox has no network, and lets it write neither to .git nor to a package manager's cache.
            # It is in Mustered's, or an operator agreed that it is in none.
            *("exec", "--json", "--sandbox", "danger-full-access", "--skip-git-repo-check", "--ephemeral"),
            *("-c", 'approval_policy="never"'),
            # The briefing has AGENTS.md. Codex would read it again, wherever a link of that name leads.
            *("-c", "project_doc_max_bytes=0"),
            *(part for key, value in settings.items() for part in ("-c", f"mcp_servers.mustered.{key}={value}")),
            *(("--model", self.job.connection.model) if self.job.connection.model else ()),
            "-",
        ]

    def on_event(self, kind: str, event: dict[str, Any]) -> None:
        item = event.get("item", {})
        if kind == "item.started" and item["type"] == "mcp_tool_call":
            self.step(item["tool"], item.get("arguments"))
        elif kind == "item.started" and item["type"] == "command_execution":
            self.step("shell", item["command"])
        elif kind == "item.completed" and item["type"] == "agent_message":
            self.job.record(Said.MESSAGE, item["text"])
            self.tail = [item["text"]]
        elif kind == "item.completed" and item["type"] in ("mcp_tool_call", "command_execution"):
            result = item.get("aggregated_output") or (item.get("result") or {}).get("content") or item.get("error")
            self.job.record(Said.TOOL_RESULT, _text_in(result))
        elif kind == "item.completed" and item["type"] == "file_change":
            self.step("edit", item.get("changes"))
        elif kind == "turn.completed":
            self.succeeded = True
            self._meter.finish(event["usage"])
            self._count()
            self.job.report(reply=self.job.current.reply or "".join(self.tail[-1:]) or None)
        elif kind in ("turn.failed", "error"):
            said = event.get("error", event)["message"]
            self.job.record(Said.OUTPUT, said)
            self.succeeded, self.error = False, failure_in(self.job, said)


def _text_in(content: Any) -> str:
    if isinstance(content, list):
        return "\n".join(part.get("text", f"({part.get('type')})") for part in content)
    return content if isinstance(content, str) else json.dumps(content or "")
