"""Codex: how to call it, and how to read what it prints.

It is steered through hooks. Its app server has `turn/steer`, but refuses --profile, and ignores --model and
CODEX_API_KEY."""

import asyncio
import json
import os
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from typing import Any

from propcache.api import cached_property
from pydantic.alias_generators import to_snake

from mustered.model.steps import Edit
from mustered.runtimes.call_reports import pictures_in, text_in
from mustered.runtimes.coding_clis import codex_edits, codex_usage, hooks, logins, processes
from mustered.runtimes.coding_clis.complaints import failure_in
from mustered.runtimes.coding_clis.hooks import Dialect, Hook
from mustered.runtimes.coding_clis.presets import TOOL_SECONDS, Events, load_prices
from mustered.store.state.runs import Said

_DELETE_SECONDS = 10
_CONTEXT_TOKENS = 10_000
"""Codex counts one for every four bytes, and would cut a text in another script at its usual 2,500."""


class Codex(Events):
    # No PostToolUse follows a call that fails, or a command that is left running.
    dialect = Dialect(
        ("PreToolUse", "PostToolUse"), lambda text: {"decision": "block", "reason": text}, "PreModelRequest"
    )
    sessions_folder, session_file = "sessions", "rollout-2000-01-01T00-00-00-{id}.jsonl"

    _counted = codex_usage.Used()
    _edited: tuple[str, list[str]] | None = None
    """A call that has just changed these files."""

    @cached_property
    def _begun(self) -> set[str]:
        return set()

    @cached_property
    def _edits(self) -> codex_edits.Edits | None:
        return codex_edits.Edits(self.files) if self.files else None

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
            self.first_tokens, self.last_tokens = self._meter.first_tokens, self._meter.last_tokens
            self.count(used.tokens, used.cost, used.cached)

    async def arguments(self, _private: Path, hook: Hook | None) -> list[str]:
        await load_prices()
        settings = {
            "url": json.dumps(f"{self.job.url}/mcp"),
            "bearer_token_env_var": '"MUSTERED_TOKEN"',
            "required": "true",
            "default_tools_approval_mode": '"approve"',
            "tool_timeout_sec": str(TOOL_SECONDS),
        }
        return [
            # Codex's own sandbox has no network, and lets it write neither to .git nor to a package manager's cache.
            # It is in Mustered's, or an operator agreed that it is in none.
            *("exec", "--json", "--sandbox", "danger-full-access", "--skip-git-repo-check"),
            *(() if self.keeps_its_session else ("--ephemeral",)),
            *(part for setting in (self._hook_settings(hook) if hook else ()) for part in ("-c", setting)),
            *("-c", 'approval_policy="never"'),
            # It would wait for a provider that is out of reach until the run expires, and no fallback would be tried.
            *("-c", "features.unbounded_connection_retries=false"),
            # The briefing has AGENTS.md. Codex would read it again, wherever a link of that name leads.
            *("-c", "project_doc_max_bytes=0"),
            *(part for key, value in settings.items() for part in ("-c", f"mcp_servers.mustered.{key}={value}")),
            *(("--model", self.job.connection.model) if self.job.connection.model else ()),
            *(("resume", self.job.earlier.handle) if self.job.earlier else ()),
            "-",
        ]

    def _hook_settings(self, hook: Hook) -> list[str]:
        """Codex runs a hook once its digest is listed as trusted. Its option to skip that would trust all others."""
        settings, trusted = {}, {}
        for event in self.dialect.events:
            handler = {"type": "command", "command": hook.command, "timeout": hooks.SECONDS, "async": False}
            handler |= {"additionalContextLimit": _CONTEXT_TOKENS} if event in self.dialect.with_results else {}
            settings[event], name = [{"hooks": [handler]}], to_snake(event)
            identity = {"event_name": name, "hooks": [handler]}
            digest = sha256(json.dumps(identity, sort_keys=True, separators=(",", ":"), ensure_ascii=False).encode())
            trusted[f"/<session-flags>/config.toml:{name}:0:0"] = {"trusted_hash": f"sha256:{digest.hexdigest()}"}
        return [f"hooks.{key}={logins.toml(value)}" for key, value in {**settings, "state": trusted}.items()]

    async def forget(self, file: Path) -> None:
        """Its databases hold the conversation too."""
        argv = [*self.job.connection.command, "delete", "--force", self.session_id]
        try:
            with suppress(TimeoutError):
                async with processes.spawned(self.job, argv, {}) as process:
                    await asyncio.wait_for(process.communicate(b"\n"), _DELETE_SECONDS)
        finally:
            await super().forget(file)

    def on_event(self, kind: str, event: dict[str, Any]) -> None:
        item = event.get("item", {})
        if kind == "thread.started":
            self.session_id = str(event["thread_id"])
        elif kind == "item.completed" and item["type"] == "agent_message":
            self.job.record(Said.MESSAGE, item["text"])
            self.tail = [item["text"]]
        elif kind.startswith("item."):
            self._on_item(item, is_over=kind == "item.completed", is_new=kind == "item.started")
        elif kind == "turn.completed":
            self.succeeded = True
            if not self.job.earlier:  # Its totals are then the whole thread's, with the earlier runs.
                self._meter.finish(event["usage"])
            self._count()
            self.job.report(reply=self.job.current.reply or "".join(self.tail[-1:]) or None)
        elif kind in ("turn.failed", "error"):
            said = event.get("error", event)["message"]
            self.job.record(Said.OUTPUT, said)
            self.succeeded, self.error = False, failure_in(self.job, said)

    def _on_item(self, item: dict[str, Any], *, is_over: bool, is_new: bool) -> None:
        call_id, failed = str(item["id"]), item.get("status") in ("failed", "declined")
        if item["type"] == "todo_list" and not is_over:
            plan = [f"{each['text']}{' (done)' * each['completed']}" for each in item["items"]]
            self.call(call_id, "plan", {"steps": plan})
            self.result(call_id, "", failed=False)
        elif item["type"] == "web_search" and is_over:
            self.call(call_id, "web_search", {"query": item.get("query")})
            self.result(call_id, "", failed=failed)
        elif call := _call_in(item):
            if is_new or call_id not in self._begun:  # Some versions report an edit only when it is made.
                self._begun.add(call_id)
                self.step(call_id, *call)
            if is_over and item["type"] == "file_change" and not failed:
                self._edited = call_id, [change["path"] for change in item["changes"]]
            elif is_over:
                content = (item.get("result") or {}).get("content")
                text = text_in(item.get("aggregated_output") or content or (item.get("error") or {}).get("message"))
                self.result(
                    call_id, text, failed=failed, exit_code=item.get("exit_code"), pictures=pictures_in(content)
                )

    async def catch_up(self) -> None:
        if self._edited:
            (call_id, paths), self._edited = self._edited, None
            edits = await self._edits.of(self.session_id, paths) if self._edits else None
            self.result(call_id, "", failed=False, edits=edits or [Edit.of(path, "") for path in paths])


def _call_in(item: dict[str, Any]) -> tuple[str, Any] | None:
    match item["type"]:
        case "mcp_tool_call":
            server = item.get("server", "mustered")
            return item["tool"] if server == "mustered" else f"{server}__{item['tool']}", item.get("arguments")
        case "command_execution":
            return "shell", {"command": item["command"]}
        case "file_change":
            kinds, paths = (
                {change["kind"] for change in item["changes"]},
                [change["path"] for change in item["changes"]],
            )
            return "write" if kinds == {"add"} else "delete" if kinds == {"delete"} else "edit", {"path": paths}
    return None
