"""Sync: fetch, merge, repair, push. It never stops on a conflict and never loses a side."""

import random
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager
from dataclasses import dataclass, field, replace
from typing import Annotated, TypeVar

from mustered.files import paths
from mustered.model.errors import Busy, Invalid, Refused, Rewritten, UncommittedEdit, Unconfirmed, Unreachable
from mustered.model.members import Member, Role
from mustered.model.settings import PROPOSALS
from mustered.model.times import stamp
from mustered.registry.action import Call, Doc, Json, action
from mustered.rules.permissions import Permission
from mustered.store import revocations, workspace_discovery
from mustered.store.disk.locks import locked
from mustered.store.git import board_lfs, file_history, heartbeats, pushes, remotes, rewrites
from mustered.store.git.board_changes import Differences
from mustered.store.git.commit_messages import Line
from mustered.store.git.git import GitFailed
from mustered.store.git.history import History
from mustered.store.git.objects import Objects
from mustered.store.git.remotes import Outcome, Remote
from mustered.store.session import DAEMON, Caller, Session
from mustered.store.state import state, sync_record
from mustered.store.state.proposal_pulls import PROPOSAL_PULLS
from mustered.store.state.sync_record import SyncRecord
from mustered.store.transaction import Transaction
from mustered.store.workspace import Workspace, read_ref
from mustered.tracker.items import adoption
from mustered.tracker.sync import board_merge, boardless_remotes, proposals, repair, rewritten_history
from mustered.tracker.sync.rewritten_history import Choice

T = TypeVar("T")
_ATTEMPTS = 12


@dataclass
class Synced:
    remote: str
    pulled: int = 0
    pushed: int = 0
    did: Sequence[str] = field(default_factory=list)
    proposal: str | None = None
    """The branch that took the changes, where the board's own refused them."""
    trouble: str | None = None


@action(Permission.PERSON, "POST /sync")
def sync(
    session: Session,
    yes: Annotated[bool, Doc("Agree to publish the board to its remote.")] = False,
    follow: Annotated[bool, Doc("After a force-push, drop here what it dropped, and keep unpushed work.")] = False,
    restore: Annotated[bool, Doc("After a rewrite of history, bring back what it dropped.")] = False,
) -> Synced:
    """Fetch, merge, repair and push the board's branch. The first push needs `yes`."""
    workspace = workspace_discovery.main_line(session.workspace)
    if follow and restore:
        raise Invalid("follow and restore cannot be used together")
    if (follow or restore) and not session.caller.is_local:
        session.require_operator("decide what becomes of rewritten history")
    if yes:
        url, record = remotes.require(workspace).url, sync_record.load(session.state)
        if record.approved_url != url and not session.caller.is_local:
            session.require_operator("publish the board")
        with _alone(workspace):  # A sync that is under way would write its own record back.
            sync_record.save(session.state, replace(sync_record.load(session.state), approved_url=url, met=None))
    result = run(workspace, Choice.FOLLOW if follow else Choice.RESTORE if restore else None)
    if not session.caller.is_local:
        rewritten_history.tell_left_out(session, result.did)
    return result


def run(workspace: Workspace, choice: Choice | None = None) -> Synced:
    remote = remotes.require(workspace)
    result = Synced(remote.label)
    with _syncing(remote, result) as record:
        for _ in _attempts(remote):
            tip = _pull(remote, record, result, choice)
            head = workspace.head()
            if head == tip:
                break
            _require_approval(record, remote)
            ahead = remote.distance()[0]
            outcome, said = pushes.push(remote, head)
            if outcome is Outcome.ACCEPTED:
                result.pushed = ahead
                remote.follow()
                _note_shared(remote, head)
                break
            if outcome is Outcome.DECLINED:
                _propose(remote, said, result)
                break
        if record.approved_url == remote.url:
            with state.opened(workspace) as db:
                revocations.send(remote, db)
            board_lfs.make_whole(remote)
    return result


def is_enabled(workspace: Workspace) -> bool:
    with state.opened(workspace) as db:
        approved = sync_record.load(db).approved_url
    remote = remotes.find(workspace) if approved else None
    return remote is not None and remote.url == approved


def has_unsent(workspace: Workspace) -> bool:
    """Commits or revocations."""
    remote = remotes.require(workspace)
    with state.opened(workspace) as db:
        return revocations.is_unsent(remote, db) or remote.distance()[0] > 0


def perform(call: Call) -> Json:
    """The `sync` argument of an action. Without a remote there is nobody to race."""
    workspace = workspace_discovery.main_line(call.workspace)
    if remotes.find(workspace) is None:
        return Transaction.run(call.workspace, call.caller, call.work)
    return push_first(workspace, call.caller, call.work)


def push_first(workspace: Workspace, caller: Caller, work: Callable[[Transaction], T]) -> T:
    """Make a change count only once the remote has it. Until then, no branch here holds it."""
    remote = remotes.require(workspace)
    result = Synced(remote.label)

    def build(tx: Transaction) -> tuple[T, str]:
        return work(tx), tx.set_aside() or tx.base

    with _syncing(remote, result) as record:
        _require_approval(record, remote)
        for _ in _attempts(remote):
            _pull(remote, record, result)
            value, commit = Transaction.run(workspace, caller, build)
            outcome, said = pushes.push(remote, commit)
            if outcome is Outcome.DECLINED:
                raise Refused(f"{remote.label} refused the push, so nothing was changed: {said}", hint=_bypass(remote))
            if outcome is Outcome.ACCEPTED:
                _integrate(remote, commit, result)
                _note_shared(remote, commit)
                break
    return value


def bring_in(workspace: Workspace, commit: str, source: str) -> None:
    """Merge a commit that came by some other way than a fetch, as a sync would."""
    _integrate(Remote(workspace, source, workspace.branch), commit, Synced(source))


def _attempts(remote: Remote) -> Iterator[None]:
    for attempt in range(_ATTEMPTS):
        yield
        time.sleep(random.uniform(0, 0.05 * (attempt + 1)))
    raise Busy(f"others keep pushing to {remote.label} first", hint="try again")


def _alone(workspace: Workspace) -> AbstractContextManager[bool]:
    return locked(workspace.private / "sync.lock")


@contextmanager
def _syncing(remote: Remote, result: Synced) -> Iterator[SyncRecord]:
    """One sync at a time, with its outcome kept for the board to show."""
    workspace = remote.workspace
    with _alone(workspace), closing(state.connect(workspace)) as db:
        record = sync_record.load(db)
        try:
            yield record
        except (Unreachable, GitFailed, Busy, Refused, UncommittedEdit) as error:
            sync_record.save(db, replace(record, trouble=error.message, rewritten=isinstance(error, Rewritten)))
            raise
        met = remote.label if remote.tip() else None
        sync_record.save(db, SyncRecord(record.approved_url, stamp(workspace.clock()), result.trouble, met))


def _require_approval(record: SyncRecord, remote: Remote) -> None:
    if record.approved_url != remote.url:
        raise Unconfirmed(
            f"this would push the board to {remote.name} ({remote.url}), branch {remote.branch}. "
            "Everyone who can read that repository could read every item and comment",
            hint="confirm once with: mustered sync --yes",
        )


def _pull(remote: Remote, record: SyncRecord, result: Synced, choice: Choice | None = None) -> str | None:
    before, tip = remote.tip(), remote.fetch()
    had_board = (record.met, record.approved_url) == (remote.label, remote.url)
    if tip and boardless_remotes.is_starter(remote, tip):
        _join(remote, record, result, tip, had_board=had_board)
        return tip
    if tip is None and had_board:
        # Pushing it again would split the board, where the others follow it under a new name.
        follow = f"git config branch.{remote.workspace.branch}.merge refs/heads/NEW"
        raise Unconfirmed(
            f"the branch {remote.branch} is gone from {remote.name}, and this would push it there anew",
            hint=f"if it was renamed, follow it: {follow}. Otherwise: mustered sync --yes",
        )
    with state.opened(remote.workspace) as db:
        heartbeats.listen(remote.workspace, db)
        if tip:
            rewrites.note_fetch(db, Objects(remote.workspace.git_dir), f"refs/remotes/{remote.label}", before, tip)
    if tip:
        board_lfs.follow(remote, tip)
    _integrate(remote, tip, result, lambda tx: rewritten_history.settle(tx, remote, tip, choice) if tip else [])
    if tip:
        _note_shared(remote, tip)
    return tip


def _join(remote: Remote, record: SyncRecord, result: Synced, tip: str, *, had_board: bool) -> None:
    if had_board:  # The repository may have been made anew to be rid of a secret.
        raise Unconfirmed(
            f"the board is gone from {remote.label}, and this would push it there anew, with all its history",
            hint="mustered sync --yes",
        )
    _require_approval(record, remote)
    result.did = [
        *result.did,
        Transaction.run(remote.workspace, DAEMON, lambda tx: boardless_remotes.join(tx, remote, tip)),
    ]
    _note_shared(remote, tip)


def _note_shared(remote: Remote, commit: str) -> None:
    with state.opened(remote.workspace) as db:
        rewrites.note_shared(db, commit)


def _integrate(
    remote: Remote, tip: str | None, result: Synced, first: Callable[[Transaction], list[str] | None] = lambda _: None
) -> None:
    def work(tx: Transaction) -> tuple[int, list[str]]:
        did = first(tx) or []
        revocations.keep(tx)
        # What a hand edit meant is clearest before it meets the other side's changes.
        repair.finish_removals(tx)
        adoption.spell_out_links(tx, {})
        did += tx.said()
        tx.advance(tx.build() or tx.base)
        local, theirs = tx.base, tip or tx.base
        entries = board_merge.entries_between(tx.objects, local, theirs)
        entries += board_merge.entries_between(tx.objects, theirs, local)
        commit, merged = board_merge.merge(
            tx, theirs, local, Line("Sync", f"merge with {remote.label}"), fast_forward=True
        )
        tx.advance(commit)
        _keep_an_owner(tx, theirs)
        # With nothing to push, a clone that only follows leaves the tidying to whoever wrote the commits.
        if tx.base != tip or tx.read(paths.SETTINGS) is None:
            board_merge.tidy(tx, entries, merged)
        for loss in merged.losses:
            changed_in = next((version.made_in for version in file_history.of(tx.objects, local, loss.source)), local)
            board_merge.keep(tx, loss, History(tx.objects).author(changed_in).name)
        return len(tx.objects.commits(theirs, local)), did + tx.said()

    pulled, did = Transaction.run(remote.workspace, DAEMON, work)
    result.pulled += pulled
    result.did = [*result.did, *did]


def _keep_an_owner(tx: Transaction, upstream: str) -> None:
    """Where each side demoted the other's last owner, upstream's owners stay."""
    if not any(member.role is Role.OWNER for member in tx.view.members.values()):
        for delta in tx.objects.diff(None, upstream, under="members"):
            member = Differences(tx.objects).content(upstream, delta.path)
            if isinstance(member, Member) and member.role is Role.OWNER:
                tx.place(upstream, {delta.path: delta.new, paths.tombstone(delta.path): None})
                tx.say(member.handle, "stay an owner, since no other is left")


def _propose(remote: Remote, said: str, result: Synced) -> None:
    workspace = remote.workspace
    if said.startswith("problem: "):
        raise Refused(f"{remote.label} refused the push. {said}", hint="`mustered check` lists what to correct")
    if remote.distance()[0] == 0:
        return  # A squashed pull request has brought the remote everything.
    with state.opened(workspace) as db:
        name = f"sync-{state.installation(db)}"
        branch, pull = PROPOSALS + name, PROPOSAL_PULLS.get(db, name)
    # Someone may have added to the pull request, as a host's "Update branch" does.
    added = read_ref(workspace.git_dir, f"refs/remotes/{remote.name}/{branch}")
    _integrate(remote, added, result, lambda tx: proposals.refuse_dropped(tx, name, added or tx.base))
    outcome, _ = pushes.push(remote, workspace.head(), branch)
    result.proposal = branch if outcome is Outcome.ACCEPTED else None
    waiting = f"The changes wait on {branch}; merge {pull.url if pull else 'that'} into {remote.branch}"
    where = waiting if result.proposal else "Nothing was pushed"
    result.trouble = f"{remote.label} refused the push ({said}). {where}. To push directly, {_bypass(remote)}."


def _bypass(remote: Remote) -> str:
    return (
        f"let the account that this clone pushes with bypass the rules of {remote.branch} "
        "(on GitHub, the ruleset's bypass list; on GitLab, “Allowed to push and merge”)"
    )
