"""The merge queue's state. Only an approval here makes a merge happen, and no commit to the board can write one."""

import sqlite3
from dataclasses import replace

from mustered.model.code import Pull, Repository
from mustered.model.items import Item
from mustered.model.merge_queue import Approval, Cause, Landing, PullChecks, RedBranch, Step
from mustered.store.state import code_news, repositories
from mustered.store.state.records import Table
from mustered.store.state.repositories import REPOSITORIES

APPROVALS = Table("merge approval", Approval)
"""By `Pull.key`, while the pull request is open."""
LANDINGS = Table("landing", Landing)
PULL_CHECKS = Table("pull checks", PullChecks)
"""By `Pull.key`."""
RED_BRANCHES = Table("red branch", RedBranch)
"""By board key."""


def queued(db: sqlite3.Connection, pull: Pull) -> Approval | None:
    approval = APPROVALS.get(db, pull.key) if pull.is_open else None
    return approval if approval and approval.is_queued else None


def checks_of(db: sqlite3.Connection, repository: Repository, pull: Pull) -> PullChecks | None:
    """Of its present commit and, while it is open, the present commands."""
    found = PULL_CHECKS.get(db, pull.key)
    is_current = found and found.head == pull.head_commit
    return found if found and is_current and (found.commands == repository.commands_id or not pull.is_open) else None


def is_checked(repository: Repository, pull: Pull) -> bool:
    """Whether the board's checks apply to it."""
    is_ours = pull.repository == repository.id and pull.base in (repository.development, repository.production)
    return bool(repository.checks) and is_ours


def awaiting_checks(db: sqlite3.Connection, item: Item) -> Pull | None:
    """The item's pull request whose checks have yet to end, or to send the item back."""
    repository = REPOSITORIES.get(db, item.board)
    for pull in repositories.pulls_of(db, item.id) if repository and repository.checks else ():
        if repository and pull.is_open and not pull.is_release and is_checked(repository, pull):
            is_due = not (checks_of(db, repository, pull) or queued(db, pull))
            if is_due or code_news.will_send_back(db, item.id, pull.head_commit):
                return pull
    return None


def unseen_since(db: sqlite3.Connection, item: Item, since: str) -> list[Pull]:
    """The item's pull requests whose checks are older. Their authors may have pushed with a git of their own since."""
    repository = REPOSITORIES.get(db, item.board)
    if not (repository and repository.checks):
        return []
    own = (pull for pull in repositories.pulls_of(db, item.id) if pull.is_open and is_checked(repository, pull))
    return [pull for pull in own if (last := checks_of(db, repository, pull)) and last.seen < since]


def is_approved_for(db: sqlite3.Connection, item_id: str, reviewer_id: str) -> bool:
    """Whether someone else's approval has taken the place of this review, up to when the item closes."""
    approvals = (APPROVALS.get(db, pull.key) for pull in repositories.pulls_of(db, item_id))
    is_on_its_way = any(each and each.is_queued and each.approver_id != reviewer_id for each in approvals)
    return is_on_its_way or code_news.has_landed(db, item_id)


def refuse_all(db: sqlite3.Connection, cause: Cause, board: str | None = None) -> None:
    for key, approval in APPROVALS.all(db).items():
        if approval.is_queued and board in (None, approval.board):
            APPROVALS.put(db, key, replace(approval, step=Step.REFUSED, cause=cause))


def queued_of(db: sqlite3.Connection, item_id: str) -> list[Approval]:
    return [approval for pull in repositories.pulls_of(db, item_id) if (approval := queued(db, pull))]
