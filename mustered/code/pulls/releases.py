"""A release is a pull request from development into production, and a task that asks a person to merge it."""

from contextlib import suppress
from typing import Annotated

from mustered.code import tool_offers
from mustered.code.mirrors import missing_branches, released_commits
from mustered.code.mirrors.mirror import MergeConflict, Mirror
from mustered.code.pulls import (
    approvers,
    pull_requests,
    release_branches,
    release_contents,
    release_lists,
    repository_refresh,
)
from mustered.code.pulls.pull_requests import PullShape, Ref
from mustered.code.pulls.release_contents import Contents
from mustered.model.code import Pull
from mustered.model.errors import Conflict, MusteredError, Refused
from mustered.model.frozen import frozen
from mustered.model.items import Item, ItemType, LinkKind
from mustered.model.members import Member
from mustered.registry.action import Doc, action
from mustered.rules.board_queries import children
from mustered.rules.change_descriptions import shorten
from mustered.rules.merge_rights import approver_for, check_hand_over, check_release
from mustered.rules.permissions import Permission
from mustered.store.disk.sqlite import atomic
from mustered.store.session import Session
from mustered.store.state import repositories
from mustered.store.transaction import Transaction
from mustered.tracker import unseen_words
from mustered.tracker.items import edits, links
from mustered.tracker.plans import holds


@frozen
class Release(PullShape):
    approval: str
    approver: str | None
    ships: Contents | None


@action(Permission.WORK, "POST /items/{ref}/release 201", offered=tool_offers.releases)
def open_release(
    session: Session,
    ref: Ref = None,
    notes: Annotated[str, Doc("What ships, and what was checked on staging.")] = "",
    approver: Annotated[
        str | None, Doc("Another person to approve it. For its approver or an admin.", tool=False)
    ] = None,
) -> Release:
    """Ask whoever filed an issue to merge development into production, then end your run. Their merge wakes you."""
    db, issue = session.state, tool_offers.own_item(session, ref)
    mirror = Mirror.of(session, issue.board)
    repository = mirror.repository
    if not repository.has_releases:
        raise Refused(f"{issue.board} works directly on {repository.production}, so it has no release step")
    asked = [task for task in children(session.view, issue) if repositories.is_approval(db, task.id)]
    check_release(session.view, session.actor, issue, {task.id for task in asked})
    pull_requests.check_body(notes)
    unseen_words.check_seen(session, f"ask for the release of {issue.ref}", issue)
    with mirror.held():
        _catch_up(mirror)
        person = _approver(mirror, issue, approver)
        pull = _pull(mirror, f"Release {issue.ref}: {issue.title}", notes)
        with atomic(db):
            repositories.link(db, pull, issue.id)
            approvers.appoint(session, pull, issue, person)
            release_contents.note_asked(mirror, issue)
        ships = release_contents.of_release(mirror, pull)
        details = release_lists.with_list(notes, release_lists.as_markdown(ships)) if ships else notes
        # Still held, so that neither a merge nor a second call comes between the pull request and its task.
        approval = Transaction.run(
            session.workspace,
            session.caller,
            lambda tx: _ask(tx, tx.view.item(str(issue.name)), pull, details, person, mirror.forge.name),
        )
        if ships:
            with suppress(MusteredError):  # The release is open, and the next look writes the list otherwise.
                release_lists.write(mirror, pull, ships)
    return Release(
        **vars(pull_requests.shape(session, pull)), approval=approval.ref, approver=person.handle, ships=ships
    )


def _catch_up(mirror: Mirror) -> None:
    """The last release may have been merged only just now."""
    if known := release_branches.open_release_of(mirror, mirror.repository):
        repository_refresh.refreshed(mirror, known)
    else:
        mirror.fetch()
    missing_branches.refuse(mirror)
    repository_refresh.take_in(mirror)
    released_commits.complete_records(mirror)


def _approver(mirror: Mirror, issue: Item, named: str | None) -> Member:
    session, pull = mirror.session, release_branches.open_release_of(mirror, mirror.repository)
    person = approvers.of_issue(mirror, pull, issue) or approver_for(session.view, issue)
    if person is None:
        raise Refused("there is no person to approve it", hint="make someone an owner")
    if named:
        check_hand_over(session.actor, issue, person, session.view.member(named))
    return session.view.member(named) if named else person


def _pull(mirror: Mirror, title: str, notes: str) -> Pull:
    """The open release, made if there is none."""
    repository = mirror.repository
    try:
        release_branches.follow(mirror, repository)
        if known := release_branches.open_release_of(mirror, repository):
            return known
        live, tip = mirror.require(repository.production), mirror.require(repository.development)
        was_squashed = released_commits.base(mirror, live, tip) != mirror.objects.merge_base(live, tip)
        pull_requests.check_news(mirror, repository.development, repository.production, by_content=was_squashed)
        return pull_requests.opened(
            mirror, release_branches.new_head(mirror, repository), repository.production, title, notes
        )
    except MergeConflict as clash:
        text = f"{repository.development} conflicts with {repository.production}: {clash}"
        raise Conflict(f"{text}. {release_branches.how_to_resolve(repository.production)}") from None


def _ask(tx: Transaction, issue: Item, pull: Pull, details: str, person: Member, forge: str) -> Item:
    board, waiting = tx.view.board(issue.board), repositories.items_of(tx.state, pull, approves=True)
    if asked := next((task for task in children(tx.view, issue) if task.is_open and task.id in waiting), None):
        return asked if asked.assignee == person.handle else edits.change(tx, asked, {"assignee": person.handle})
    fields = {"status": board.start.id, "assignee": person.handle, "parent": str(issue.name), "type": ItemType.TASK}
    how = f"[on {forge}]({pull.url})" if pull.url else "from the Code section of this page"
    text = f"Read and merge {pull.name}, from `{pull.head}` into `{pull.base}`, {how}. Merging closes this task."
    title = shorten(f"Approve the release of {issue.ref}: {issue.title}", 200)
    task = edits.file_item(tx, board, title, fields, f"{text}\n\n{tx.mask(details)}")
    holds.exempt(tx, task)
    links.add_link(tx, issue, LinkKind.BLOCKED_BY, task)
    # Before the commit, so that no crash leaves a task which the merge would not close. A spare link is harmless.
    repositories.link(tx.state, pull, task.id, approves=True)
    return task
