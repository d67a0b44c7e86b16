"""One pass of the daemon: adopt, repair, settle, and turn new commits into wake-ups."""

from collections.abc import Sequence
from dataclasses import replace

from mustered.automation.routines import firing_steps
from mustered.code.reviews import review_news
from mustered.daemon import notice_causes, syncer
from mustered.files import paths
from mustered.messaging import change_notices
from mustered.model.changes import Topic
from mustered.model.errors import UncommittedEdit
from mustered.model.frozen import frozen
from mustered.rules.settle import causes_in
from mustered.runs import endings, queue, receipts, wakeups, watchdog
from mustered.store import revocations
from mustered.store.disk.locks import locked
from mustered.store.disk.sqlite import atomic, delete_meta, get_meta, set_meta
from mustered.store.git.history import History
from mustered.store.git.publish import set_own_ref
from mustered.store.session import DAEMON
from mustered.store.state import clock_rewinds, routine_firings, runs, seen_actions, state
from mustered.store.transaction import Transaction
from mustered.store.workspace import Workspace
from mustered.tracker.boards import column_renames, removed_boards
from mustered.tracker.plans import holds
from mustered.tracker.sync import hand_made_reviews, leadership, new_changes, sync
from mustered.tracker.sync.leadership import CURSOR
from mustered.tracker.sync.repair import follow_parents, mend

_DEFERRED = "deferred"


@frozen
class Report:
    head: str
    did: Sequence[str]
    deferred: Sequence[str]
    """Files that need the daemon, and that a person is still editing."""
    waiting_runs: int


class WouldWrite(Exception):
    """The pass has something to commit, and was asked not to."""


def tick(workspace: Workspace, *, take_over: bool = False, may_write: bool = True, flush: bool = False) -> Report:
    """Raises NotLeader where another installation leads. With `flush`, no receipt waits for its batch."""
    avoid: set[str] = set()
    with locked(workspace.private / "daemon.lock"):
        if take_over and sync.is_enabled(workspace):
            # The old leader stops only when it sees this, so it counts once the remote has it.
            sync.push_first(workspace, DAEMON, leadership.name_this_leader)
        while True:
            try:
                return Transaction.run(workspace, DAEMON, lambda tx: _pass(tx, avoid, take_over, may_write, flush))
            except UncommittedEdit as error:
                if error.path in avoid:
                    raise
                avoid.add(error.path)


def _pass(tx: Transaction, avoid: set[str], take_over: bool, may_write: bool, flush: bool) -> Report:
    tx.avoid = avoid
    history = History(tx.objects)
    # These four are about this installation, so they are done whether it leads or not.
    tx.end_removed()
    removed_boards.catch_up(tx)
    revocations.keep(tx)
    syncer.tell_of_outage(tx)
    did = _lead(tx, take_over)
    cursor = get_meta(tx.state, CURSOR)
    cursor = cursor if cursor and tx.objects.has(cursor) else None
    fresh = (
        new_changes.since(history, tx.state, cursor, tx.base) if cursor else new_changes.before_first_pass(tx, history)
    )

    tx.causes = causes_in(fresh.entries)
    topics = {change.topic for entry in fresh.entries for change in entry.changes}
    tx.settle_all = bool(not cursor or topics & {Topic.MEMBER, Topic.BOARD} or get_meta(tx.state, _DEFERRED))
    if cursor and Topic.BOARD in topics:
        column_renames.follow_hand_edits(tx, cursor)
    hand_made_reviews.hold_agents_to_their_own(tx, history, fresh.entries)
    mend(tx)
    follow_parents(tx, fresh.entries)
    changed = None if tx.settle_all else {*tx.causes, *_item_ids(tx, cursor)}
    tx.settle()
    holds.enforce(tx, fresh.entries, changed)
    recorded = receipts.write(tx, receipts.due(tx, flush=flush)) if may_write else []
    if tx.lines and not may_write:
        raise WouldWrite
    did += tx.said()
    before = tx.base
    tx.commit()
    said = review_news.since(tx, history, cursor) if cursor and cursor != tx.base else []
    review_news.send_back(tx, said, fresh.entries)  # Only now, since a file that was made by hand is adopted first.
    if tx.lines:
        if not may_write:
            raise WouldWrite
        did += tx.said()
        tx.commit()
    if tx.base != before:
        own = new_changes.since(history, tx.state, before, tx.base)
        fresh = replace(fresh, entries=fresh.entries + own.entries, marks=fresh.marks | own.marks)
    new_changes.find_mentions(tx, history, fresh)

    with atomic(tx.state):
        clock_rewinds.follow_clock(tx.state, tx.now)
        for run in recorded:
            runs.update(tx.state, run.id, receipt=run.status)
        for change in (change for entry in fresh.entries for change in entry.changes) if cursor else ():
            if change.field == "leader" and change.new and change.new != state.installation(tx.state):
                firing_steps.abandon(tx, change.new)  # It was away while another led.
        endings.expire(tx)
        watchdog.note_movement(tx, fresh.entries)
        if cursor:
            wakeups.wake(tx, fresh)
            review_news.follow(tx, said, fresh.entries)
            change_notices.tell(tx, history, fresh)
        else:
            wakeups.wake_standing_work(tx, fresh)
            change_notices.tell(tx, history, fresh)
            change_notices.tell_standing_questions(tx)
        if cursor != tx.base:
            change_notices.tell_problems(tx, history, {delta.path for delta in tx.objects.diff(cursor, tx.base)})
            endings.drop_unwanted(tx)
            seen_actions.add(tx.state, fresh.marks)
            set_meta(tx.state, CURSOR, tx.base)
        watchdog.look(tx)
        notice_causes.withdraw_outdated(tx)
        set_meta(tx.state, _DEFERRED, "\n".join(avoid))
    if cursor != tx.base:
        # The ref keeps the cursor's commit from being pruned after a force-push.
        set_own_ref(tx.workspace, "refs/mustered/cursor", tx.base)
    return Report(tx.base, did, sorted(avoid), runs.count(tx.state, *queue.WAITING))


def _item_ids(tx: Transaction, cursor: str | None) -> set[str]:
    """Of the items whose files changed. That includes an import's, which are no news."""
    places = (paths.classify(delta.path) for delta in tx.objects.diff(cursor, tx.base))
    return {place.key for place in places if place and place.kind is paths.Kind.ITEM}


def _lead(tx: Transaction, take_over: bool) -> list[str]:
    """The first installation to run takes the lead, in a commit of its own."""
    if tx.view.settings.leader == state.installation(tx.state):
        return []
    if not take_over:
        if leader := leadership.other_leader(tx):
            # If the lead ever comes back, what happened meanwhile was the other's to wake.
            delete_meta(tx.state, CURSOR)
            if routine_firings.unended(tx.state):
                with atomic(tx.state):
                    firing_steps.abandon(tx, leader)
            notice_causes.withdraw_outdated(tx)
        leadership.require_lead(tx)
    leadership.name_this_leader(tx)
    did = tx.said()
    tx.commit()
    return did
