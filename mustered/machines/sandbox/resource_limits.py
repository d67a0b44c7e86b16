"""What a command must leave of the machine, so that the server goes on.

A fixed limit would be too low for one machine's builds and too high for another's memory, and a quota takes root."""

import shutil
from contextlib import suppress
from pathlib import Path

import psutil

MOST_PROCESSES = 4096
_DISK_BYTES = 1024**3
_MEMORY_SHARE = 0.05


class Reserves:
    """Where little is free at the start, a command may still take half of that, as it needs to clear up."""

    def __init__(self, folder: Path) -> None:
        memory = psutil.virtual_memory()
        self._folder = folder
        self._disk = min(_DISK_BYTES, shutil.disk_usage(folder).free // 2)
        self._available = memory.available
        self._memory = min(memory.total * _MEMORY_SHARE, memory.available // 2)
        # A sandbox's /tmp and ~ are kept in memory, which Linux counts as shared.
        self._shared = getattr(memory, "shared", 0)

    def breach(self, pid: int) -> str | None:
        """Why the process has to be stopped, with its descendants."""
        with suppress(OSError):  # An unconfined command can delete its folder.
            if shutil.disk_usage(self._folder).free < self._disk:
                return "the disk was nearly full"
        if (memory := psutil.virtual_memory()).available < self._memory:
            held = sum(_sizes(pid)) + max(getattr(memory, "shared", 0) - self._shared, 0)
            if held > (self._available - memory.available) / 2:  # Otherwise others took it.
                return "it took nearly all the free memory"
        # The kernel's own limit does not bind root.
        if len(psutil.pids()) > MOST_PROCESSES and len(_sizes(pid)) > MOST_PROCESSES:
            return f"it had more than {MOST_PROCESSES:,} processes"
        return None


def _sizes(pid: int) -> list[int]:
    """The resident bytes of the process, and of each descendant."""
    family, sizes = [], []
    with suppress(psutil.Error):
        family = [root := psutil.Process(pid), *root.children(recursive=True)]
    for process in family:
        with suppress(psutil.Error):
            sizes.append(process.memory_info().rss)
    return sizes
