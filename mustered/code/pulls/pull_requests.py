"""Opening, reading and closing pull requests, through the repository's forge."""

import math
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from typing import Annotated

from mustered.code import tool_offers
from mustered.code.checks import weakened_checks
from mustered.code.diffs import changes
from mustered.code.diffs.changes import FileKind, FileStatus
from mustered.code.mirrors import missing_branches, released_commits
from mustered.code.mirrors.mirror import MergeConflict, Mirror, refuse_kept_elsewhere, summary
from mustered.code.pulls import (
    approvers,
    own_checks,
    pull_items,
    release_contents,
    repository_events,
    repository_refresh,
)
from mustered.code.pulls.release_contents import Contents
from mustered.code.task_clones.clones import KEPT, Kept
from mustered.model.checks import ReviewWarning
from mustered.model.code import TASK_BRANCHES, Commit, Pull
from mustered.model.errors import Invalid, NotFound, Refused
from mustered.model.forges import Check, PullState
from mustered.model.frozen import frozen
from mustered.model.items import Item
from mustered.model.merge_queue import Step
from mustered.model.review_gates import ReviewStanding
from mustered.model.times import stamp
from mustered.registry.action import Doc, action
from mustered.rules import merge_rights
from mustered.rules.permissions import Permission
from mustered.runs import merge_waits
from mustered.runs.reviews import standings
from mustered.store.session import Session
from mustered.store.state import repositories
from mustered.store.state.merge_queue import APPROVALS
from mustered.store.state.repositories import MISSING, REPOSITORIES
from mustered.tracker import inputs, shapes, unseen_words
from mustered.tracker.boards import removed_boards
from mustered.tracker.shapes import BoardKey, Page

Ref = Annotated[str | None, Doc("The item. Your run's, unless given.")]
Number = Annotated[int | None, Doc("Which of the item's pull requests. Its newest open one, unless given.", tool=False)]
_BODY_CHARS = 60_000
_AGENTS_DIFF_CHARS = 20_000
_PEOPLES_DIFF_CHARS = 500_000
MOST_LISTED = 100


@frozen
class QueuePlace:
    step: Step
    approver: str
    approved: str
    why: str | None
    """It is held, or was refused."""
    fix: str | None


@frozen
class PullShape:
    number: int
    title: str
    state: PullState
    head: str
    base: str
    commit: str
    author: str
    opened: str
    is_release: bool
    refs: Sequence[str]
    url: str | None
    merged_by: str | None
    checks: Sequence[Check]
    """The forge's, and then the board's own."""
    checks_note: str | None
    """It is `unchecked` where the board has no checks, or why they did not run or do not count."""
    queue: QueuePlace | None
    review: ReviewStanding


@frozen
class ChangedFile:
    path: str
    added: int
    removed: int
    status: FileStatus
    kind: FileKind
    old_path: str | None
    """Set where it was renamed."""
    is_generated: bool


@frozen
class PullDetail(PullShape):
    body: str
    warnings: Sequence[ReviewWarning]
    """Where it removes tests or alters how the checks run. Passing checks say less about such a change."""
    commits: Sequence[Commit]
    commit_count: int
    since: str | None
    """The commit after which the files and the diff begin, where one was asked for."""
    files: Sequence[ChangedFile]
    diff: str
    is_cut: bool
    """The diff goes on. Ask for one `path` at a time."""
    conflict: str | None
    approvers: Sequence[str]
    """Who has yet to approve an open release that Mustered keeps. An admin's approval stands for all."""
    ships: Contents | None
    """Everything that an open release would ship."""
    stale: str | None = None
    """Why its repository could not be asked. All of this is then as it was last seen."""


@action(Permission.READ, "GET /pulls")
def list_pull_requests(session: Session, board: BoardKey = None) -> Page[PullShape]:
    """List the open pull requests."""
    removed_boards.catch_up(session)
    wanted = [session.view.board(board).key] if board else session.view.boards
    ids = {repository.id for key, repository in REPOSITORIES.all(session.state).items() if key in wanted}
    found = [pull for repository in sorted(ids) for pull in repositories.open_pulls(session.state, repository)]
    return shapes.page(session.view, [shown for pull in found if (shown := shape(session, pull)).refs])


@action(Permission.WORK, "POST /items/{ref}/pull 201", offered=tool_offers.pulls)
def open_pull_request(
    session: Session,
    ref: Ref = None,
    title: Annotated[str | None, Doc("The item's, unless given.")] = None,
    body: Annotated[str, Doc("What changed, and how you tested it.")] = "",
) -> PullShape:
    """Open a pull request from a task's pushed branch into the development branch. Later pushes update it."""
    item = tool_offers.own_item(session, ref)
    if session.actor.is_agent:
        merge_rights.check_push(session.actor, item)
    with (mirror := Mirror.of(session, item.board)).held():
        catch_up(mirror, item)
        pull = open_for(mirror, item, title, body)
    return shape(session, pull)


def catch_up(mirror: Mirror, item: Item, fetched_since: float = math.inf) -> None:
    """Before a pull request is opened. It expects the mirror to be held."""
    mirror.fetch(unless_since=fetched_since)
    missing_branches.check(mirror)
    repository_refresh.take_in(mirror)
    require_branch(mirror, item, mirror.repository.development)


def open_for(mirror: Mirror, item: Item, title: str | None, body: str) -> Pull:
    head, base = head_of(mirror.session, item), mirror.repository.development
    pull = opened(mirror, head, base, title or f"{item.ref}: {item.title}", body)
    repositories.link(mirror.session.state, pull, item.id)
    return pull


def head_of(session: Session, item: Item) -> str:
    return kept.branch if (kept := clone_of(session, item)) else TASK_BRANCHES + item.ref


@action(Permission.READ, "GET /items/{ref}/pull", offered=tool_offers.pulls)
def get_pull_request(
    session: Session,
    ref: Ref = None,
    path: Annotated[str | None, Doc("Only this file's diff.")] = None,
    number: Number = None,
    since: Annotated[str | None, Doc("Only what changed after this commit, less what came from the base.")] = None,
) -> PullDetail:
    """Read an item's pull request, with its diff and checks."""
    item = tool_offers.item_meant(session, ref)
    mirror, pull = Mirror.of(session, item.board), of_item(session, item, number)
    pull, trouble = repository_refresh.last_seen(mirror, pull)
    return replace(detail(mirror, pull, path, since=since), stale=trouble)


@action(Permission.WORK, "DELETE /items/{ref}/pull", offered=tool_offers.pulls, command="pr close REF")
def close_pull_request(session: Session, ref: Ref = None, number: Number = None) -> PullShape:
    """Close a pull request without merging it. Its branch stays."""
    item = tool_offers.item_meant(session, ref)
    mirror, pull = Mirror.of(session, item.board), of_item(session, item, number)
    with mirror.held():
        pull = still_open(repository_refresh.refreshed(mirror, pull))
        if session.actor.is_agent:
            merge_rights.check_call_off(
                session.view, session.actor, item, pull, merge_waits.approving_person(session, pull)
            )
        unseen_words.check_seen(session, f"close {pull.name}", item)
        mirror.forge.close_pull(pull.number)
        pull = repository_refresh.end(mirror, pull, PullState.CLOSED)
    return _after_telling(session, pull)


def opened(mirror: Mirror, head: str, base: str, title: str, body: str) -> Pull:
    """The open pull request between two branches, made if there is none. It expects the mirror held and fetched."""
    session, db = mirror.session, mirror.session.state
    check_body(body)
    title, body = inputs.title(session.mask(title)[:250]), session.mask(body)
    tip = mirror.tip(head)
    if tip is None:
        raise Refused(f"the branch {head} has not been pushed", hint="commit and push it first")
    check_news(mirror, head, base, by_content=repositories.has_ended_pull(db, mirror.repository.id, tip))
    pull = repository_refresh.record_of(mirror, mirror.forge.open_pull(head, base, title, body))
    known = repositories.get_pull(db, pull.repository, pull.number)
    return known or repositories.save_pull(db, replace(pull, author=session.actor.handle, body=body))


def check_body(body: str) -> None:
    if len(body) > _BODY_CHARS:
        raise Invalid(f"a pull request's body is at most {_BODY_CHARS} characters long")


def check_news(mirror: Mirror, head: str, base: str, *, by_content: bool) -> None:
    if not has_news(mirror, mirror.require(head), base, by_content=by_content):
        raise Refused(f"{base} has everything that {head} has, so there is nothing to merge")


def has_news(mirror: Mirror, tip: str, base: str, *, by_content: bool) -> bool:
    """A branch that was squashed or rebased still has commits that its base lacks."""
    target = mirror.require(base)
    is_merged = mirror.objects.is_ancestor(tip, target)
    return not (is_merged or (by_content and released_commits.adds_nothing(mirror, target, tip)))


def of_item(session: Session, item: Item, number: int | None) -> Pull:
    repository = REPOSITORIES.get(session.state, item.board)
    found = [
        pull
        for pull in repositories.pulls_of(session.state, item.id)
        if number in (None, pull.number) and repository and pull.repository == repository.id
    ]
    if not found:
        if not repository:
            refuse_kept_elsewhere(session, f"pull request of {item.ref}")
        raise NotFound(f"{item.ref} has no pull request{f' #{number}' if number else ''}")
    return min(found, key=lambda pull: not pull.is_open)


def shape(session: Session, pull: Pull) -> PullShape:
    refs = [item.ref for item in pull_items.of(session, pull)]
    shown = {name: getattr(pull, name) for name in PullShape.__dataclass_fields__ if hasattr(pull, name)}
    own, note = own_checks.of(session, pull)
    shown |= {"checks": [*pull.checks, *own], "review": standings.of(session, pull)}
    return PullShape(**shown, commit=pull.head_commit, refs=refs, checks_note=note, queue=_place(session, pull))


def _place(session: Session, pull: Pull) -> QueuePlace | None:
    approval = APPROVALS.get(session.state, pull.key) if pull.is_open else None
    if not approval or not (approval.is_queued or approval.head == pull.head_commit):
        return None
    held = merge_waits.obstacle(session, approval)
    step, cause = (Step.HELD, held) if held else (approval.step, approval.cause)
    why, fix = (cause.text, cause.hint) if cause else (None, None)
    return QueuePlace(step, approval.approver, stamp(datetime.fromisoformat(approval.approved)), why, fix)


def detail(
    mirror: Mirror,
    pull: Pull,
    path: str | None = None,
    most_commits: int = MOST_LISTED,
    *,
    since: str | None = None,
    with_diff: bool = True,
) -> PullDetail:
    """From the mirror alone, as it was last seen."""
    session, objects, base, head = mirror.session, mirror.objects, pull.base_commit, pull.head_commit
    commits = objects.commits(head, base)[::-1] if objects.has(head) and objects.has(base) else []
    change = changes.between(mirror, base, head, since)
    diff = changes.patch(mirror, change, path) if with_diff else ""
    room = _AGENTS_DIFF_CHARS if session.me and session.me.is_agent else _PEOPLES_DIFF_CHARS
    conflict = None
    try:
        if pull.is_open and commits and (tip := mirror.tip(pull.base)):
            merged_tree(mirror, pull, tip)
    except MergeConflict as clash:
        conflict = clash.message
    return PullDetail(
        **vars(shape(session, pull)),
        body=pull.body,
        warnings=weakened_checks.warnings(mirror, base, head),
        commits=[summary(commit, merged=pull.state is PullState.MERGED) for commit in commits[:most_commits]],
        commit_count=len(commits),
        since=change.since,
        files=[ChangedFile(*(getattr(f, name) for name in ChangedFile.__dataclass_fields__)) for f in change.files],
        diff=diff[:room],
        is_cut=len(diff) > room,
        conflict=conflict,
        approvers=approvers.awaited(mirror, pull),
        ships=release_contents.of_release(mirror, pull),
    )


def still_open(pull: Pull) -> Pull:
    if not pull.is_open:
        raise Refused(f"{pull.name} is {pull.state} already")
    return pull


def require_branch(mirror: Mirror, item: Item, branch: str) -> None:
    if not mirror.tip(branch) and (missing := MISSING.get(mirror.session.state, item.board)):
        raise missing.refusal


def merged_tree(mirror: Mirror, pull: Pull, base: str) -> str:
    if pull.is_release and not pull.url:
        return released_commits.tree(mirror, base, pull.head_commit)
    return mirror.merged_tree(base, pull.head_commit)


def _after_telling(session: Session, pull: Pull) -> PullShape:
    repository_events.tell_all(session)
    return shape(session, pull)


def clone_of(session: Session, item: Item) -> Kept | None:
    repository = REPOSITORIES.get(session.state, item.board)
    return KEPT.get(session.state, f"{repository.id}-{item.id}") if repository else None
