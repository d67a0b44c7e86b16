"""A CLI's conversation lies in its folder only while it runs. Mustered keeps it for that agent and item."""

import asyncio
import os
import re
import shutil
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from mustered.machines.file_operations import opened_below
from mustered.model.errors import MusteredError
from mustered.runs import conversations
from mustered.runs.job import Job
from mustered.runtimes.coding_clis import confinement, vendors

_MOST_NEW_BYTES = 16 * 1024**2
_ID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")


@dataclass
class SessionFiles:
    job: Job
    below: str
    """The part of the CLI's folder that holds them."""
    name: str
    """A path in there at which the CLI finds the session `{id}`."""
    _users_own: set[Path] = field(default_factory=set)
    _followed: Path | None = None
    _read_bytes: int = 0

    @property
    def _home(self) -> Path:
        vendor = vendors.of(self.job.connection)
        assert vendor
        return (confinement.lent_folder(self.job) if self.job.connection.confined else vendor.source("")).resolve()

    async def lay_out(self) -> None:
        """Before the CLI starts. Without the file, it fails at once and is started afresh."""
        self._users_own = await asyncio.to_thread(lambda: set((self._home / self.below).rglob("*.jsonl")))
        earlier = self.job.earlier
        if earlier and _ID.fullmatch(earlier.handle) and (text := await self.job.ask(conversations.kept_text)):
            file = self._home / self.below / self.name.format(id=earlier.handle)
            file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            file.touch(mode=0o600)
            file.write_text(text, encoding="utf-8")
            self._users_own.discard(file)
            self._read_bytes = file.stat().st_size

    def find(self, session_id: str) -> Path | None:
        """Once the CLI has ended. A confined one may have left a link to a file that it could not read itself."""
        folder = self._home / self.below
        folder = folder if self.job.connection.confined else folder.resolve()
        found = folder.rglob(f"*{session_id}.jsonl") if _ID.fullmatch(session_id) and not folder.is_symlink() else ()
        own = {file.name for file in self._users_own}
        return next(
            (file for file in found if file.name not in own and file.resolve() == file and file.is_file()), None
        )

    def new_lines(self, session_id: str) -> list[bytes]:
        """The whole lines that the CLI has added in this run since the last look. It runs, and may swap in a link."""
        self._followed = file = self._followed or self.find(session_id)
        if not file:
            return []
        with suppress(MusteredError), opened_below(Path(file.anchor), file.parts[1:], os.O_RDONLY) as opened:
            opened.seek(self._read_bytes)
            whole, end, _ = opened.read(_MOST_NEW_BYTES).rpartition(b"\n")
            self._read_bytes += len(whole + end)
            return whole.split(b"\n")
        return []


def read(file: Path) -> str:
    """Empty where it is too long to keep."""
    with suppress(OSError):
        if file.stat().st_size <= conversations.MOST_CHARS:
            text = file.read_text(encoding="utf-8", errors="replace")
            return text[: text.rfind("\n") + 1]  # A CLI that was stopped may have written half a line.
    return ""


def remove(file: Path) -> None:
    file.unlink(missing_ok=True)
    shutil.rmtree(file.with_suffix(""), ignore_errors=True)  # Claude Code keeps its subagents' there.
