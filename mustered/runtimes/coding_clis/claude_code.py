"""Claude Code: how to call it, and how to read what it prints."""

import json
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from mustered.model.runs import Failure, RunFailed
from mustered.model.steps import Edit
from mustered.model.words import counted
from mustered.runs import refusals
from mustered.runs.job import OutOfSteps, OverBudget
from mustered.runtimes.call_reports import edit_between, pictures_in, text_in
from mustered.runtimes.coding_clis import hooks
from mustered.runtimes.coding_clis.complaints import failure_in
from mustered.runtimes.coding_clis.hooks import Dialect, Hook
from mustered.runtimes.coding_clis.presets import TOOL_SECONDS, Events, load_prices
from mustered.runtimes.models import wait_requests
from mustered.store.state.runs import Said

_CHOOSING_A_SESSION = frozenset(
    ("-c", "--continue", "-r", "--resume", "--session-id", "--from-pr", "--no-session-persistence")
)
_COUNTS = ("inputTokens", "outputTokens", "cacheReadInputTokens", "cacheCreationInputTokens")


@dataclass
class Claude(Events):
    # Stop could also be answered with a "block", whose reason the model would be shown twice.
    dialect = Dialect(("PostToolBatch",), partial(hooks.as_context, "Stop"))
    sessions_folder, session_file = "projects", "mustered/{id}.jsonl"

    resets_in: float | None = None
    tokens: dict[str, int] = field(default_factory=dict)
    costs: dict[str, float] = field(default_factory=dict)
    cached: dict[str, int] = field(default_factory=dict)
    totals: list[dict[str, Any]] = field(default_factory=list)
    """What it says that each model has used in this run."""
    begun: dict[str, Any] | None = None
    """The message that is being streamed. A subagent's are not."""
    _retry: RunFailed | None = None
    _waited: float | None = None
    """Since the model last answered."""
    _is_answered: bool = False

    @property
    def keeps_its_session(self) -> bool:
        options = {word.partition("=")[0] for word in self.job.connection.command}
        return super().keeps_its_session and not options & _CHOOSING_A_SESSION

    def variables(self) -> dict[str, str]:
        # It files its notes by folder, and a task's builder and reviewer share one.
        return {"CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1"}

    async def arguments(self, private: Path, hook: Hook | None) -> list[str]:
        await load_prices()
        job = self.job
        server = {"type": "http", "url": f"{job.url}/mcp", "headers": {"Authorization": f"Bearer {job.token}"}}
        options = {"alwaysLoad": True, "timeout": TOOL_SECONDS * 1000}
        (private / "mcp.json").write_text(json.dumps({"mcpServers": {"mustered": server | options}}))
        return [
            *("-p", "--output-format", "stream-json", "--verbose"),
            *(() if self.keeps_its_session else ("--no-session-persistence",)),
            *(("--resume", job.earlier.handle) if job.earlier else ()),
            *(("--plugin-dir", str(self._plugin(hook))) if hook else ()),
            # A message is printed before its `output_tokens` are known. Only the stream's events have them.
            "--include-partial-messages",
            *("--mcp-config", str(private / "mcp.json"), "--strict-mcp-config"),
            # Settings in the working folder are the agent's own writing. Its CLAUDE.md comes in the briefing.
            *("--setting-sources", "user", "--permission-mode", "acceptEdits"),
            *("--allowedTools", "mcp__mustered__*,Bash", "--disallowedTools", "AskUserQuestion"),
            *("--max-budget-usd", f"{job.dollars_left:.2f}"),
            *(("--model", job.connection.model) if job.connection.model else ()),
        ]

    def _plugin(self, hook: Hook) -> Path:
        """Unlike --settings, a plugin leaves room for the operator's own."""
        handlers = [{"hooks": [{"type": "command", "command": hook.command, "timeout": hooks.SECONDS}]}]
        (file := hook.folder / "mustered/hooks/hooks.json").parent.mkdir(parents=True)
        file.write_text(json.dumps({"hooks": dict.fromkeys(self.dialect.events, handlers)}))
        return file.parents[1]

    def on_event(self, kind: str, event: dict[str, Any]) -> None:
        if kind == "system" and event.get("subtype") == "init":
            self.session_id = str(event.get("session_id", ""))
            status = next((s["status"] for s in event.get("mcp_servers", ()) if s["name"] == "mustered"), "missing")
            if status not in ("connected", "pending"):
                raise RunFailed(Failure.ERROR, f"Claude Code did not connect to Mustered's MCP server ({status}).")
        elif kind == "system" and event.get("error") in ("billing_error", "authentication_failed"):
            raise failure_in(self.job, f"Claude Code reports {event['error']}.")
        elif kind == "system" and event.get("subtype") == "api_retry":
            self._on_retry(event)
        elif kind == "rate_limit_event" and event["rate_limit_info"].get("status") == "rejected":
            resets = event["rate_limit_info"].get("resetsAt")
            self.resets_in = resets - self.job.workspace.clock().timestamp() if resets else 0
        elif kind == "stream_event":
            self._on_stream(event["event"])
        elif kind in ("assistant", "user"):
            self._on_message(event["message"], event.get("tool_use_result"))
        elif kind == "result":
            self._on_result(event)

    def _on_retry(self, event: dict[str, Any]) -> None:
        kind = Failure.RATE_LIMIT if event["error"] == "rate_limit" else Failure.OVERLOADED
        said = f"Claude Code reports {event['error']} ({event.get('error_status') or 'no answer'})."
        self._retry = self.job.failure(kind, said, event["retry_delay_ms"] / 1000)

    async def catch_up(self) -> None:
        """It retries by itself. The run shows that, and gives way where one of the builtin runtime would."""
        job, retry, self._retry = self.job, self._retry, None
        if retry:
            seconds = retry.wait_seconds or 0
            self._waited, self._is_answered = (self._waited or 0) + seconds, False
            text = f"{job.connection.source} {refusals.STATES[retry.failure]}"
            if not await job.ask(wait_requests.begin_wait, text, seconds, self._waited):
                raise retry
            job.record(Said.NOTE, f"{text}. Trying again in {counted(max(round(seconds), 1), 'second')}.")
        elif self._is_answered and self._waited is not None:
            self._waited = None
            await job.ask(wait_requests.end_wait)

    def _on_stream(self, event: dict[str, Any]) -> None:
        if event["type"] == "message_start":
            self.begun, self._is_answered = event["message"], True
        elif event["type"] == "message_delta" and (message := self.begun):
            self._count_message(message, message["usage"] | {key: n for key, n in event["usage"].items() if n})
            self.last_tokens = self.tokens.get(message["id"], self.last_tokens)
            self.first_tokens = self.first_tokens or self.last_tokens - event["usage"].get("output_tokens", 0)

    def _count_message(self, message: dict[str, Any], usage: dict[str, Any]) -> None:
        from mustered.runtimes.models import prices

        tokens = sum(n for key, n in usage.items() if key.endswith("_tokens") and n)
        if tokens > self.tokens.get(message["id"], 0):
            self.tokens[message["id"]] = tokens
            self.costs[message["id"]] = prices.of_claude_message(message.get("model", ""), usage) or 0
            self.cached[message["id"]] = usage.get("cache_read_input_tokens") or 0
            self.count(sum(self.tokens.values()), sum(self.costs.values()), sum(self.cached.values()))

    def _on_message(self, message: dict[str, Any], effect: Any) -> None:
        if usage := message.get("usage"):
            self._is_answered = True
            self._count_message(message, usage)
        for block in message["content"] if isinstance(message["content"], list) else ():
            if block["type"] == "text":
                self.job.record(Said.MESSAGE, block["text"])
            elif block["type"] == "tool_use":
                self.step(block["id"], block["name"], block["input"])
            elif block["type"] == "tool_result":
                content, failed = block.get("content"), bool(block.get("is_error"))
                edits, pictures = _edits_in(effect), pictures_in(content)
                self.result(block["tool_use_id"], text_in(content), failed=failed, edits=edits, pictures=pictures)

    def _on_result(self, event: dict[str, Any]) -> None:
        self._count_result(event)
        said = str(event.get("result") or " ".join(event.get("errors", ())) or event["subtype"])
        if event["subtype"] == "error_max_turns":
            raise OutOfSteps
        if event["subtype"] == "error_max_budget_usd":
            raise OverBudget("it used what was left of the daily cap on money")
        self.succeeded = not event.get("is_error")
        if self.succeeded:
            self.job.report(reply=self.job.current.reply or event.get("result") or None)
            return
        self.error = failure_in(self.job, said)
        if self.resets_in is not None and self.error.failure in (Failure.SUBSCRIPTION, Failure.ERROR):
            self.error = self.job.failure(Failure.SUBSCRIPTION, said, self.resets_in)

    def _count_result(self, event: dict[str, Any]) -> None:
        if self.job.earlier:  # Its totals are then the whole session's, with the earlier runs.
            self.totals += event.get("model_usage_since_last_result", {}).values()
            cost = sum(usage.get("costUSD", 0) for usage in self.totals)
        else:
            self.totals, cost = list(event.get("modelUsage", {}).values()), event.get("total_cost_usd", 0)
        tokens = sum(usage.get(kind, 0) for usage in self.totals for kind in _COUNTS)
        cached = sum(usage.get("cacheReadInputTokens", 0) for usage in self.totals)
        if not tokens:
            tokens, cached = sum(self.tokens.values()), sum(self.cached.values())
        self.count(tokens, cost or sum(self.costs.values()), cached)


def _edits_in(effect: Any) -> list[Edit]:
    """Beside a result, its own tools say what they did."""
    match effect:
        case {"type": "create", "filePath": str(path), "content": str(content)}:
            return [edit_between(path, None, content)]
        case {"filePath": str(path), "structuredPatch": list(hunks)}:
            head = "@@ -{oldStart},{oldLines} +{newStart},{newLines} @@"
            return [Edit.of(path, "".join(f"{line}\n" for h in hunks for line in (head.format_map(h), *h["lines"])))]
    return []
