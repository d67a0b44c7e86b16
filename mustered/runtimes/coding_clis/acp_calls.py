"""An ACP agent's tool calls, for the transcript. Each update may say more of a call than the one before."""

import re
from dataclasses import dataclass, field
from typing import Any

from acp import schema

from mustered.runs.steps.phrases import TITLED
from mustered.runtimes.call_reports import edit_between, text_in
from mustered.runtimes.coding_clis.presets import Plain

OVER = ("completed", "failed")
_FIELDS = ("title", "name", "kind", "content", "locations", "raw_input", "raw_output")
_NEEDS = {
    "read": ("read", "path"),
    "edit": ("edit", "path"),
    "delete": ("delete", "path"),
    "search": ("find", "pattern"),
    "execute": ("shell", "command"),
    "fetch": ("fetch", "url"),
}
"""By a call's kind, the tool that it is recorded as, and the argument without which its own title says more."""
_NAME = re.compile(r"(?:mustered[/._]+)?([\w-]+)(?: \(mustered MCP Server\))?")


@dataclass
class Calls:
    output: Plain
    _open: dict[str, dict[str, Any]] = field(default_factory=dict)

    def note(self, update: schema.ToolCallStart | schema.ToolCallProgress) -> None:
        call_id, is_new = update.tool_call_id, isinstance(update, schema.ToolCallStart)
        before = {} if is_new else self._open.get(call_id, {})
        call = before | {name: value for name in _FIELDS if (value := getattr(update, name))}
        if is_new:
            self.output.step(call_id, *_named(call))
        elif not before:
            return
        elif _named(call) != _named(before):
            self.output.call(call_id, *_named(call))
        self._open[call_id] = call
        if update.status in OVER:
            self._end(call_id, self._open.pop(call_id), failed=update.status == "failed")

    def _end(self, call_id: str, call: dict[str, Any], *, failed: bool) -> None:
        blocks = [part.content for part in call.get("content", ()) if isinstance(part, schema.ContentToolCallContent)]
        raw = call.get("raw_output")
        facts = raw if isinstance(raw, dict) else {}
        printed = next((facts[key] for key in ("aggregated_output", "output") if isinstance(facts.get(key), str)), None)
        text = "\n".join(getattr(block, "text", f"({block.type})") for block in blocks)
        exit_code = facts.get("exit_code", facts.get("exitCode"))
        self.output.result(
            call_id,
            text or (text_in({"result": raw} if isinstance(raw, list) else raw) if printed is None else printed),
            failed=failed,
            exit_code=exit_code if isinstance(exit_code, int) and abs(exit_code) < 2**32 else None,
            edits=[edit_between(diff.path, diff.old_text, diff.new_text) for diff in _diffs(call) if not failed],
            pictures=tuple(block.data for block in blocks if isinstance(block, schema.ImageContentBlock)),
        )


def _diffs(call: dict[str, Any]) -> list[schema.FileEditToolCallContent]:
    return [part for part in call.get("content", ()) if isinstance(part, schema.FileEditToolCallContent)]


def _named(call: dict[str, Any]) -> tuple[str, dict[str, Any]]:
    raw, title = call.get("raw_input"), call.get("title", "")
    arguments = dict(raw) if isinstance(raw, dict) else {"input": raw} if raw else {}
    tool, needed = _NEEDS.get(call.get("kind", ""), ("", ""))
    if needed == "path" and (
        paths := [*dict.fromkeys(each.path for each in _diffs(call) or call.get("locations", ()))]
    ):
        arguments = {key: value for key, value in arguments.items() if value not in paths}
        arguments["path"] = paths[0] if len(paths) == 1 else paths
    if needed == "command":
        arguments.setdefault("command", title)
    if needed in arguments:
        return tool, arguments
    if name := _NAME.fullmatch(call.get("name") or title):
        return name[1], arguments
    return TITLED, arguments | {"title": title}
