"""A release is a pull request from development into production, and a task that asks a person to merge it."""

from typing import Annotated

from mustered.actions import comments, items, links
from mustered.actions.registry import Doc, action
from mustered.model.code import Pull
from mustered.model.errors import Refused
from mustered.model.frozen import frozen
from mustered.model.items import Item, ItemType, LinkKind
from mustered.model.members import SYSTEM
from mustered.rules.describe import shorten
from mustered.rules.permissions import Permission
from mustered.rules.shipping import check_release
from mustered.rules.view import tasks_of
from mustered.shipping import offers, pulls
from mustered.shipping.mirror import Mirror
from mustered.shipping.pulls import PullShape, Ref
from mustered.store import code
from mustered.store.session import Session
from mustered.store.transaction import Transaction


@frozen
class Release(PullShape):
    approval: str
    approver: str | None


@action(Permission.WORK, "POST /items/{ref}/release 201", offered=offers.releases)
def open_release(
    session: Session, ref: Ref = None, notes: Annotated[str, Doc("What ships, and what was checked on staging.")] = ""
) -> Release:
    """Ask whoever filed an issue to merge development into production, then end your run. Their merge wakes you."""
    db, issue = session.state, offers.own_item(session, ref)
    mirror = Mirror.of(session, issue.board)
    repository = mirror.repository
    if not repository.has_releases:
        raise Refused(f"{issue.board} works directly on {repository.production}, so it has no release step")
    asked = [task for task in tasks_of(session.view, issue) if code.is_approval(db, task.id)]
    check_release(session.view, session.actor, issue, {task.id for task in asked})
    with mirror.held():
        pull = pulls.opened(
            mirror, repository.development, repository.production, f"Release {issue.ref}: {issue.title}", notes
        )
        code.link(db, pull, issue.id)
        # Still held, so that neither a merge nor a second call comes between the pull request and its task.
        approval = Transaction.run(
            session.workspace, session.caller, lambda tx: _ask(tx, tx.view.item(str(issue.name)), pull, notes)
        )
    return Release(**vars(pulls.shape(session, pull)), approval=approval.ref, approver=approval.assignee)


def _ask(tx: Transaction, issue: Item, pull: Pull, notes: str) -> Item:
    board, waiting = tx.view.board(issue.board), code.items_of(tx.state, pull, approves=True)
    if asked := next((task for task in tasks_of(tx.view, issue) if task.is_open and task.id in waiting), None):
        return asked
    fields = {
        "status": board.start.id,
        "assignee": comments.person_to_ask(tx.view, SYSTEM, issue, issue).handle,
        "parent": str(issue.name),
        "type": ItemType.TASK,
    }
    how = f"[on GitHub]({pull.url})" if pull.url else "from the Code section of this page"
    text = f"Read and merge {pull.name}, from `{pull.head}` into `{pull.base}`, {how}. Merging closes this task."
    title = shorten(f"Approve the release of {issue.ref}: {issue.title}", 200)
    task = items.file_item(tx, board, title, fields, f"{text}\n\n{tx.mask(notes)}")
    links.add_link(tx, issue, LinkKind.BLOCKED_BY, task)
    # Before the commit, so that no crash leaves a task which the merge would not close. A spare link is harmless.
    code.link(tx.state, pull, task.id, approves=True)
    return task
