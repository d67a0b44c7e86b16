"""Item numbers. None is given twice, and all branches and worktrees of a clone share one counter."""

import json
from contextlib import suppress

from mustered.model.errors import Invalid
from mustered.store.disk.locks import read_text, replace_durably
from mustered.store.index import used_numbers
from mustered.store.index.snapshot import Snapshot
from mustered.store.workspace import Workspace

_LARGEST = 999_999_999
_NEAR = 100


class Counter:
    """Use it under the write lock, with the trail followed."""

    def __init__(self, workspace: Workspace, view: Snapshot) -> None:
        self._file = workspace.private / "numbers.json"
        self._view = view
        self.highest: dict[str, int] = {}
        # It only spares a repair, so a damaged counter starts again from the files.
        with suppress(ValueError):
            self.highest = json.loads(read_text(self._file) or "{}")
        self._saved = dict(self.highest)

    def take(self, board: str) -> int:
        number = self._highest_in_use(board) + 1
        while not used_numbers.is_free(self._view, board, number, but_for="", loose_too=True):
            number += 1
        if number > _LARGEST:
            raise Invalid(f"the board {board} has run out of numbers", hint="add another board")
        self.highest[board] = number
        return number

    def save(self) -> None:
        """This never fails an action that is done."""
        if self.highest != self._saved:
            with suppress(OSError):
                replace_durably(self._file, json.dumps(self.highest).encode(), self._file.with_name("scratch"))

    def can_keep(self, board: str, number: int, path: str) -> bool:
        """Whether a file can have the number in its name. One far ahead is more likely a date or a year."""
        is_near = number <= self._highest_in_use(board) + _NEAR
        return is_near and used_numbers.is_free(self._view, board, number, path, loose_too=False)

    def _highest_in_use(self, board: str) -> int:
        return max(self.highest.get(board, 0), used_numbers.highest(self._view, board))
