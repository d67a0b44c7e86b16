"""What an agent does with its task's branch."""

import time
from collections.abc import Sequence
from contextlib import suppress
from typing import Annotated

from mustered.code import branch_conflicts, tool_offers
from mustered.code.mirrors import missing_branches, submodule_mirrors
from mustered.code.mirrors.mirror import Mirror
from mustered.code.pulls import repository_refresh
from mustered.code.task_clones import clone_changes, submodules, task_folders
from mustered.code.task_clones.clone_status import COMMIT, Status
from mustered.code.task_clones.clones import Clone
from mustered.code.tools import branch_rewrites, push_checks
from mustered.machines import run_folders
from mustered.model.errors import Conflict, Invalid, MusteredError, Refused
from mustered.model.forges import AgentToken
from mustered.model.frozen import frozen
from mustered.model.settings import PROPOSALS
from mustered.registry.action import Doc, action
from mustered.rules.merge_rights import check_push, may_push
from mustered.rules.permissions import Permission
from mustered.runs import conflict_advice
from mustered.store.session import Session
from mustered.store.state import repositories

_MARKER = "leftover conflict marker"


@frozen
class OnBranch:
    branch: str
    commit: str
    message: str


@frozen
class RepositoryAccess(AgentToken):
    url: str


@action(Permission.AGENT, "POST /work/commits", offered=run_folders.has_clone)
def commit_changes(
    session: Session,
    message: Annotated[str, Doc("A short subject, then why.")],
    squash: Annotated[bool, Doc("Replace your unpushed commits with this one, where a push refuses them.")] = False,
    discard: Annotated[Sequence[str], Doc("Files to undo all your changes to, where a push refuses them.")] = (),
) -> OnBranch:
    """Commit every change in your clone that git does not ignore."""
    if not message.strip():
        raise Invalid("the commit's message is empty")
    with task_folders.callers_clone(session) as (clone, mirror):
        paths = [path for path in discard if path.strip()]
        status = clone.require_own_branch(staging=True, message="" if paths or squash else message)
        if paths:
            submodules.note_places(clone.machine, clone.spot)
            branch_rewrites.discard(clone, mirror.repository.development, paths)
            clone.complete(mirror)
        if squash:
            branch_rewrites.filter_anew(clone, mirror.repository.development)
        inside = ", ".join(status.in_submodules)
        left = f"Changes inside the submodule {inside} belong to another repository, and stay behind." * bool(inside)
        if status.is_merging or not (clone.is_clean() if paths or squash else status.is_clean):
            commit(clone, status, message)
        elif not (squash or status.has_committed):
            raise Refused("there is nothing to commit", hint=left or None)
        if squash:
            if mirror.dropped.exist():  # They look unpushed, and their content would pass for the agent's own.
                mirror.refuse_dropped(clone.send(mirror))
            branch_rewrites.squash(clone, session.mask(message))
        clone.save(mirror)
        shown = clone.run("show", "--stat=100", "--stat-count=40", "--format=%H", "--no-color", "--no-show-signature")
        head, _, changes = shown.partition("\n")
        return _at(clone, mirror, f"{changes}\n{left}".strip(), head)


def commit(clone: Clone, status: Status, message: str) -> None:
    """What is staged."""
    if status.is_merging:
        _refuse_markers(clone)
    clone.run(*COMMIT, f"--author={clone.author}", stdin=clone.session.mask(message))


@action(Permission.AGENT, "POST /work/push", offered=run_folders.has_clone)
def push_branch(session: Session) -> OnBranch:
    """Push your task's branch. No other branch can be pushed, and none is ever forced."""
    item = tool_offers.own_item(session, None)
    check_push(session.actor, item)
    with task_folders.callers_clone(session) as (clone, mirror):
        status = clone.require_own_branch()
        push(clone, mirror, tip := clone.send(mirror, status.commit))
        is_all = status.is_clean and not status.in_submodules
        return _at(clone, mirror, "Pushed." + " Changes that are not committed stayed behind." * (not is_all), tip)


def push(clone: Clone, mirror: Mirror, tip: str) -> None:
    """The mirror has the tip already."""
    branch = clone.kept.branch
    submodule_mirrors.refuse_unknown_commits(mirror, tip)
    asked = time.monotonic()
    with mirror.held():  # Every other task waits meanwhile, so nothing in here works in the clone.
        mirror.fetch(unless_since=asked)  # A rule for a filter may have come since the run began.
        push_checks.prepare(mirror, tip, branch)
        clone.note(pushed_by=tuple(dict.fromkeys((*clone.kept.pushed_by, clone.session.actor.handle))))
        clone_changes.note_push(mirror, tip)
        if not mirror.push(tip, branch):
            raise Conflict(f"{branch} has commits that your clone lacks", hint="call update_branch, then push again")
        repository_refresh.take_in(mirror)
    clone.note_pushed(mirror, tip)


@action(Permission.AGENT, "POST /work/update", offered=run_folders.has_clone)
def update_branch(
    session: Session,
    production: Annotated[bool, Doc("Merge the production branch too, where a release conflicts with it.")] = False,
) -> OnBranch:
    """Merge the development branch, and what others pushed to yours, into your clone."""
    with task_folders.callers_clone(session) as (clone, mirror):
        if not clone.require_own_branch().is_clean:
            raise Refused("the clone has changes that are not committed", hint="call commit_changes first")
        submodules.note_places(clone.machine, clone.spot)
        try:
            with mirror.held():
                mirror.fetch()
                rebuilt = _leave_dropped(clone, mirror)
            for upstream in clone.receive(mirror) + [f"origin/{mirror.repository.production}"] * production:
                _merge(clone, upstream, rebuilt)
        finally:  # After a conflict too, or the commit that mends it would move a submodule's pointer back.
            missing = clone.complete(mirror)
        said = f"{rebuilt}Merged, but {'; '.join(missing)}" if missing else rebuilt.strip() or "Up to date."
        return _at(clone, mirror, said, clone.run("rev-parse", "HEAD"))


def _leave_dropped(clone: Clone, mirror: Mirror) -> str:
    """Returns what the agent must know, where its branch held commits that a force-push dropped."""
    if not mirror.dropped.exist():
        return ""
    clone.receive(mirror)
    if (pushed := mirror.tip(clone.kept.branch)) and mirror.dropped.held_by(pushed):
        if not may_push(clone.session.actor, tool_offers.own_item(clone.session, None)):
            mirror.refuse_dropped(pushed)
        _merge(clone, f"origin/{clone.kept.branch}")  # The branch is left, so what others pushed there comes along.
    lost = mirror.dropped.held_by(clone.send(mirror))
    return f"{branch_rewrites.rebuild(clone, mirror, lost)} " if lost else ""


def _merge(clone: Clone, upstream: str, so_far: str = "") -> None:
    worked, said = clone.attempt(*(merge := ("merge", "--quiet", "--no-edit", upstream)))
    # Git does not replace a submodule that is checked out with ordinary files.
    if not (worked or clone.status().is_merging) and submodules.empty(clone.machine, clone.spot):
        worked, said = clone.attempt(*merge)
    if not worked:
        files = clone.run("diff", "--name-only", "--diff-filter=U").split("\n")
        raise Conflict(
            so_far + (f"merging {upstream} left conflicts in {', '.join(files)}" if any(files) else said[-1000:]),
            hint="edit those files until no <<<<<<< is left, then call finish_task, or commit_changes to go on",
        )


@action(Permission.AGENT, "POST /work/token", offered=tool_offers.tokens)
def get_repository_token(session: Session) -> RepositoryAccess:
    """Get a short-lived GitHub token for this board's repository alone, where you have no access of your own."""
    if not tool_offers.tokens(session, tool_offers.current_run(session)):
        raise Refused(
            "this run gets no token", hint="it takes GitHub, and a runtime elsewhere that an operator connected"
        )
    item = tool_offers.own_item(session, None)
    mirror = Mirror.of(session, item.board)
    token = mirror.forge.agent_token(_guarded(mirror), is_author=may_push(session.actor, item))
    if token.can_write:
        repositories.note_writer(session.state, item.id, session.actor.id)
    return RepositoryAccess(**vars(token), url=mirror.repository.url)


def _guarded(mirror: Mirror) -> list[str]:
    """The branches that take only reviewed work, and the board's branch if it is kept there."""
    with mirror.held():
        mirror.fetch()
        missing_branches.refuse(mirror)
    board = [branch for branch in mirror.board_branches() if not branch.startswith(PROPOSALS)]
    reviewed = (branch for each in mirror.boards.values() for branch in (each.production, each.development))
    return list(dict.fromkeys((*reviewed, *board)))


def _refuse_markers(clone: Clone) -> None:
    complaints = clone.attempt("diff", "--cached", "--check")[1].split("\n")
    if left := [line.partition(":")[0] for line in complaints if line.endswith(_MARKER)]:
        raise Refused(f"conflict markers are left in {', '.join(dict.fromkeys(left))}", hint="edit them out first")


def _at(clone: Clone, mirror: Mirror, message: str, head: str) -> OnBranch:
    """With advice on conflicts, for which the mirror needs a copy of the branch."""
    if head != clone.copied_tip(mirror):
        with suppress(MusteredError):  # Commits that the mirror will not take are refused at their push.
            clone.send(mirror)
    branch_conflicts.compare(mirror, clone.kept.item_id)
    advice = conflict_advice.for_run(clone.session, clone.session.current_run)
    return OnBranch(clone.kept.branch, head, "\n\n".join(filter(None, (message, advice))))
