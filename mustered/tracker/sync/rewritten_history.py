"""What a sync does where history that it had shared was rewritten. A person chooses: follow that, or restore."""

from collections.abc import Sequence
from enum import Enum

from mustered.model.errors import Rewritten
from mustered.model.words import counted
from mustered.store.git import checkouts, replay, rewrites
from mustered.store.git.publish import set_own_ref
from mustered.store.git.remotes import Remote
from mustered.store.git.tree_merge import TreeMerge
from mustered.store.session import Session
from mustered.store.state import notices
from mustered.store.transaction import Transaction
from mustered.tracker import proposal_branches
from mustered.tracker.sync import board_merge

_LEFT_OUT = "refs/mustered/left-out/"
_SAYS_LEFT_OUT = "Left out"


class Choice(Enum):
    FOLLOW = "follow"
    RESTORE = "restore"


def settle(tx: Transaction, remote: Remote, tip: str, choice: Choice | None) -> list[str]:
    """Before the merge with `tip`. Returns what it did."""
    held = rewrites.dropped_in(tx.state, tx.objects, tx.base, tip)
    if held and choice is Choice.FOLLOW:
        return _follow(tx, remote, tip)
    if held and choice is Choice.RESTORE:
        rewrites.forgive(tx.state, held)
    elif held:
        raise Rewritten(
            f"{remote.label} lacks {counted(len(held), 'commit')} that this clone had shared: "
            "it was rewritten by a force-push, or is another repository than before. "
            "Sync has stopped, so that nothing which was purged goes back",
            hint="`mustered sync --follow` drops them here too, and keeps your unpushed work; "
            "`mustered sync --restore` pushes them back",
        )
    elif not choice and (count := rewrites.taken_out_here(tx.state, tx.objects, tx.base, tip)):
        raise Rewritten(
            f"this clone's history was rewritten, and lacks {counted(count, 'commit')} "
            f"that it had shared with {remote.label}. "
            "Sync has stopped, so that nothing which was purged comes back",
            hint=f"`git push --force-with-lease {remote.name} {tx.workspace.branch}:{remote.branch}` drops them "
            "there too; `mustered sync --restore` takes them back",
        )
    return []


def _follow(tx: Transaction, remote: Remote, tip: str) -> list[str]:
    before, dropped = tx.base, rewrites.dropped(tx.state)
    own = replay.replay(tx.objects, before, tip, dropped)
    kept = counted(own.kept, "commit")
    did = [f"Followed {remote.label}, and kept {kept} of this clone's own", *_keep(tx, before, own)]
    for proposal in proposal_branches.open_against(tx, tx.objects, before):
        is_free = proposal.remote is None and not checkouts.find(tx.workspace.on(proposal.branch))
        if is_free and rewrites.dropped_in(tx.state, tx.objects, proposal.commit, tip):
            moved = replay.replay(tx.objects, proposal.commit, own.tip, dropped, before)
            did += _keep(tx, proposal.commit, moved)
            set_own_ref(tx.workspace, f"refs/heads/{proposal.branch}", moved.tip)
    tx.advance(own.tip)
    if own.kept:  # Their numbers may have been given out again meanwhile.
        board_merge.tidy(tx, board_merge.entries_between(tx.objects, tip, own.tip), TreeMerge())
    return did


def _keep(tx: Transaction, commit: str, replayed: replay.Replayed) -> list[str]:
    """What was left out stays in this clone, under a ref that nothing pushes."""
    if not replayed.left_out:
        return []
    set_own_ref(tx.workspace, ref := _LEFT_OUT + commit[:8], commit)
    why = f"It could bring purged text back, and stays in this clone under {ref}"
    return [f"{_SAYS_LEFT_OUT}: {what}. {why}" for what in replayed.left_out]


def tell_left_out(session: Session, did: Sequence[str]) -> None:
    """A page shows a reply only for a moment."""
    for line in (line for line in did if line.startswith(_SAYS_LEFT_OUT)):
        notices.tell(session.state, session.actor, notices.NoticeKind.ALERT, line, session.now, once=line, relay=False)
