"""What Codex changed in files. Its events name only the paths, and its session's file has the diffs."""

import asyncio
import json
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from mustered.model.steps import Edit
from mustered.runtimes.call_reports import edit_between
from mustered.runtimes.coding_clis.session_files import SessionFiles

_LOOKS, _LOOK_SECONDS = 100, 0.05
"""It writes the file beside its work, so that may lag behind the event."""


@dataclass
class Edits:
    files: SessionFiles
    _unclaimed: list[dict[str, Any]] = field(default_factory=list)
    _looks: int = _LOOKS

    async def of(self, session_id: str, paths: list[str]) -> list[Edit] | None:
        for _ in range(self._looks):
            for line in await asyncio.to_thread(self.files.new_lines, session_id):
                with suppress(ValueError, LookupError, TypeError):
                    if (
                        b'"FileChange"' in line
                        and (item := json.loads(line)["payload"]["item"])["status"] == "completed"
                    ):
                        self._unclaimed.append(dict(item["changes"]))
            if changes := next((each for each in self._unclaimed if each.keys() == set(paths)), None):
                self._unclaimed.remove(changes)
                with suppress(LookupError, TypeError, AttributeError):
                    return [_edit(path, changes[path]) for path in paths]
                return None
            await asyncio.sleep(_LOOK_SECONDS)
        self._looks = 1  # This version of Codex may keep no diffs.
        return None


def _edit(path: str, change: dict[str, Any]) -> Edit:
    if change["type"] == "update":
        return Edit.of(change.get("move_path") or path, change["unified_diff"])
    sides = (None, change["content"]) if change["type"] == "add" else (change["content"], None)
    return edit_between(path, *sides)
