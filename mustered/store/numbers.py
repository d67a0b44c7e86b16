"""Item numbers. None is given twice, and all branches and worktrees of a clone share one counter."""

import json

from mustered.store.disk import read_text, replace_durably
from mustered.store.snapshot import Snapshot
from mustered.store.workspace import Workspace

_TABLES = ("items", "files", "trail")


class Counter:
    """Use it under the write lock, with the trail followed."""

    def __init__(self, workspace: Workspace, view: Snapshot) -> None:
        self._file = workspace.private / "numbers.json"
        self._view = view
        self._highest: dict[str, int] = json.loads(read_text(self._file) or "{}")

    def take(self, board: str) -> int:
        in_use = (
            self._view.db.execute(f"SELECT max(number) FROM {table} WHERE board = ?", (board,)).fetchone()[0] or 0
            for table in _TABLES
        )
        self._highest[board] = max(self._highest.get(board, 0), *in_use) + 1
        return self._highest[board]

    def is_free(self, board: str, number: int, but_for: str) -> bool:
        """Whether no file but this one has, or had, the number."""
        queries = [f"SELECT 1 FROM {table} WHERE board = ?1 AND number = ?2 AND path != ?3" for table in _TABLES]
        queries[1] += " AND kind != 'loose_item'"
        return not self._view.db.execute(" UNION ALL ".join(queries), (board, number, but_for)).fetchone()

    def save(self) -> None:
        replace_durably(self._file, json.dumps(self._highest).encode(), self._file.with_name("scratch"))
