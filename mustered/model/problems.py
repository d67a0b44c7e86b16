"""Something wrong in the workspace's files."""

from enum import StrEnum

from mustered.model.frozen import frozen


class Fault(StrEnum):
    UNREADABLE = "unreadable"
    BAD_VALUE = "bad_value"
    UNKNOWN_STATUS = "unknown_status"
    UNKNOWN_ASSIGNEE = "unknown_assignee"
    BAD_LINK = "bad_link"
    CYCLE = "cycle"
    DUPLICATE_NUMBER = "duplicate_number"
    DUPLICATE_ID = "duplicate_id"
    WRONG_BOARD = "wrong_board"
    ORPHAN_COMMENT = "orphan_comment"
    TEAM = "team"
    UNFILED = "unfiled"


REPAIR_HINT = "the daemon repairs this, or run: mustered check --fix"


@frozen
class Problem:
    path: str
    line: int
    code: Fault
    message: str
    fix: str

    def __str__(self) -> str:
        return f"{self.path}:{self.line}: {self.message} ({self.fix})"
