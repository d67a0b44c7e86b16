"""Who may put a pull request in the queue, and when their approval no longer stands."""

from dataclasses import replace
from datetime import timedelta

from mustered.code.mirrors.mirror import Mirror
from mustered.code.pulls import approvers, pull_requests, repository_events
from mustered.files import paths
from mustered.model.code import Outcome, Pull
from mustered.model.errors import Conflict, Forbidden, MusteredError, Refused
from mustered.model.items import Item
from mustered.model.members import Member, member_with_email
from mustered.model.merge_queue import Approval, Cause, Part, Step
from mustered.model.names import new_id
from mustered.model.times import instant
from mustered.rules import merge_rights
from mustered.rules.change_descriptions import shorten
from mustered.runs import merge_waits
from mustered.runs.reviews import required_approvals, standings, verdicts
from mustered.store.disk.sqlite import atomic
from mustered.store.session import DAEMON, Session
from mustered.store.state import repositories, sign_offs
from mustered.store.state.merge_queue import APPROVALS
from mustered.tracker import new_words
from mustered.tracker.plans import clearances
from mustered.tracker.reviews import open_threads, remarks
from mustered.tracker.team import alerts

_RETRY = timedelta(seconds=30)
_RETRY_OF_ONE = timedelta(minutes=5)


def add(mirror: Mirror, item: Item, pull: Pull, *, is_awaited: bool) -> Approval:
    """In the caller's name. One that is queued already keeps its place, and a person's stays theirs."""
    session, me = mirror.session, mirror.session.actor
    earlier = APPROVALS.get(session.state, pull.key)
    is_repeated = earlier and earlier.is_queued and earlier.head == pull.head_commit
    person = merge_waits.approving_person(session, pull)
    if me.is_agent and earlier and person and not change_since(session, earlier, pull):
        return earlier
    heard = _heard(session, item, pull)
    for own in repositories.pulls_of(session.state, item.id) if me.is_agent else ():
        last = APPROVALS.get(session.state, own.key)
        if last and last.stopped_by and last.head == pull.head_commit and last.heard >= heard:
            text = f"{last.stopped_by} took {own.name} out of the merge queue"
            raise Forbidden(text, hint="leave that commit until a person merges it or comments")
    approval = Approval(
        pull.repository,
        pull.number,
        item.board,
        pull.base,
        pull.head_commit,
        item.id,
        me.handle,
        me.id,
        earlier.approved if earlier and is_repeated else instant(session.now),
        item.status,
        heard,
        tuple(repositories.items_of(session.state, pull)),
        is_awaited,
        board_commit=session.view.head,
    )
    if earlier and is_repeated and earlier.step in (Step.CHECKING, Step.HANDED_OVER):
        approval = replace(approval, step=earlier.step, cause=earlier.cause)
    with atomic(session.state):
        if not pull.is_release:
            verdicts.record_approval(session, pull, me.handle, pull.head_commit)
        if standings.wait_of(session, approval):
            approval = replace(approval, is_awaited=False)
        APPROVALS.put(session.state, approval.key, approval)
    return approval


def check_merger(mirror: Mirror, me: Member, item: Item, pull: Pull) -> None:
    mirror.refuse_board(pull.base)
    if mirror.objects.blob(pull.head_commit, paths.SETTINGS):
        raise Forbidden(f"{pull.name} has a {paths.SETTINGS} at its top, so {pull.base} would pass for a board")
    if me.is_agent:
        authors = _authors(mirror, me, item, pull)
        merge_rights.check_merge(mirror.session.view, me, item, pull, authors, mirror.production_branches)
        clearances.check_is_a_step(mirror.session, item)
        if refusal := _over_threads(mirror.session, pull):
            raise refusal
        _check_nothing_smuggled(mirror, pull)
        if pull.base != mirror.repository.development:
            raise Refused(
                f"{pull.name} goes into {pull.base}, and agents merge only into {mirror.repository.development}"
            )
    elif pull.url:
        # With Mustered's credential, a person would pass by the rights that the forge gives them.
        raise Refused(f"{pull.name} is merged on {mirror.forge.name}: {pull.url}")
    elif pull.base in mirror.production_branches:
        merge_rights.check_approve(me, pull, approvers.of_release(mirror, pull))


def check_standing(mirror: Mirror, approval: Approval, pull: Pull) -> None:
    """Checks take time, and what was so at the approval must still be so at the landing."""
    session, me = mirror.session, mirror.session.view.member_with_id(approval.approver_id)
    if change := change_since(session, approval, pull):
        raise change
    assert me
    item = session.view.matching(approval.item_id)[0]
    if pull.is_release and mirror.lacks(pull.head, approval.head):
        raise Conflict(f"{pull.head} no longer has the commit that was approved", hint="read it again")
    # Only now, so that a reviewer who reads the comment and approves again keeps its place.
    if me.is_agent and _heard(session, item, pull) > approval.heard:
        raise Refused(f"a person has commented since {me.handle} approved it", hint="read what they said")
    check_merger(mirror, me, item, replace(pull, head_commit=approval.head))
    if me.is_agent:  # Last, and at the board's newest commit, since this session may be as old as a slow fetch.
        Session.run(session.workspace, DAEMON, lambda now: _check_nothing_said(now, approval, pull))


def _over_threads(session: Session, pull: Pull) -> Refused | None:
    if not (threads := remarks.unanswered(session, pull)):
        return None
    hint = "reply where no change is needed, in finish_review's `comments`; otherwise send it back to its author"
    return Refused(f"no agent merges {pull.name} while {open_threads.in_words(threads)}", hint)


def _check_nothing_smuggled(mirror: Mirror, pull: Pull) -> None:
    """A branch that is built on another would land that one's commits too."""
    session, objects = mirror.session, mirror.objects
    for other in repositories.open_pulls(session.state, pull.repository):
        if other.key != pull.key and not other.is_release:
            disputed = {*verdicts.requests(session, other).values()}
            disputed |= {thread.commit for thread in remarks.unanswered(session, other)}
            is_built_on = (
                objects.is_ancestor(each, pull.head_commit) for each in disputed if _is_unmerged(mirror, pull, each)
            )
            if any(is_built_on):
                text = f"{pull.name} holds commits of {other.name}, where a person waits for changes or an answer"
                raise Refused(text, hint=f"approve it once {other.name} has landed, or ask a person to merge it")


def _is_unmerged(mirror: Mirror, pull: Pull, commit: str) -> bool:
    return len(commit) == len(pull.head_commit) and mirror.lacks(pull.base, commit)


def _check_nothing_said(session: Session, approval: Approval, pull: Pull) -> None:
    waived = verdicts.waived(session, pull)
    for item in session.view.matching(approval.item_id) if approval.board_commit else ():
        for words in new_words.since(session, approval.board_commit or "", item, approval.approver):
            if words.binds and words.remark_id not in waived:
                text = f"{words.author} {words.did} after {approval.approver} approved it: “{shorten(words.text, 300)}”"
                raise Refused(text, hint="read what they said")


def change_since(session: Session, approval: Approval, pull: Pull) -> MusteredError | None:
    """What has ended an approval, as far as the state and the item show."""
    me, item = (
        session.view.member_with_id(approval.approver_id),
        next(iter(session.view.matching(approval.item_id)), None),
    )
    if not (me and item):
        return Refused(f"{'its item' if me else 'its approver'} is gone")
    if pull.base != approval.branch:
        return Conflict(f"it now goes into {pull.base}", hint="read it again")
    if pull.is_release:
        # Tasks go on landing, and the release is of the commit that was approved.
        if tuple(repositories.items_of(session.state, pull)) != approval.items:
            return Conflict("another issue has joined it", hint="read it again")
    elif pull.head_commit != approval.head:
        return Conflict(f"it has moved on to {pull.head_commit[:10]}, which was not reviewed", hint="read it again")
    elif item.status != approval.status and (me.is_agent or item.is_open):
        return Refused(f"{item.ref} was moved")
    if me.is_agent and item.hold:
        return Refused(f"{item.ref} is on hold ({item.hold})")
    if me.is_agent and item.assignee != me.handle:
        return Refused(f"{item.ref} is no longer {me.handle}'s to review")
    return _over_threads(session, pull) if me.is_agent else None


def is_held_as_merged(session: Session, part: Part, pull: Pull) -> bool:
    """Git follows renames, so a merge can change a path that needs approval though its pull request does not."""
    if not (paths := required_approvals.guarded(session, pull, part.before, part.commit)):
        return False
    with atomic(session.state):
        now = renewed(session, part.approval)
        if is_current(session, now) and not required_approvals.reason(session, pull):
            APPROVALS.put(session.state, now.key, replace(now, guarded=tuple(paths)))
    return bool(standings.wait_of(session, now))


def is_current(session: Session, approval: Approval) -> bool:
    """It has been neither withdrawn nor replaced by one for another commit."""
    now = APPROVALS.get(session.state, approval.key)
    return bool(now and now.is_queued and now.approved == approval.approved)


def renewed(session: Session, approval: Approval) -> Approval:
    """Whoever approves the same commit again speaks for it from then on."""
    return (is_current(session, approval) and APPROVALS.get(session.state, approval.key)) or approval


def set_step(
    session: Session, approval: Approval, step: Step, cause: Cause | None = None, until: str | None = None
) -> bool:
    with atomic(session.state):
        now = APPROVALS.get(session.state, approval.key)
        if now and (is_ours := is_current(session, approval)):
            APPROVALS.put(session.state, approval.key, replace(now, step=step, cause=cause, held_until=until))
        return bool(now and is_ours)


def stop_awaiting(session: Session, approval: Approval) -> None:
    """Whatever becomes of it from now on has to be told."""
    with atomic(session.state):
        if (now := APPROVALS.get(session.state, approval.key)) and now.is_queued:
            APPROVALS.put(session.state, approval.key, replace(now, is_awaited=False))


def withdraw(session: Session, approval: Approval) -> None:
    me = session.actor
    stop(session, approval, f"{me.handle} took it out of the merge queue", None if me.is_agent else me.handle)


def overrule(session: Session, approval: Approval, why: str, person: str) -> None:
    """A person's request for changes takes it out. Another person who had approved it is told."""
    stop(session, approval, why, None)
    approver = session.view.member_with_id(approval.approver_id)
    if approver and not approver.is_agent and approver.handle != person:
        text, once = (
            f"Pull request #{approval.number} left the merge queue: {why}.",
            f"{approval.approved} {approval.key}",
        )
        alerts.alert(session, [approver], text, once=f"unqueued {once}", item_id=approval.item_id)


def stop(session: Session, approval: Approval, why: str, person: str | None) -> None:
    with atomic(db := session.state):
        APPROVALS.put(db, approval.key, replace(approval, step=Step.REFUSED, cause=Cause(why), stopped_by=person))
        for sign_off in sign_offs.of_pull(db, approval.key) if person else ():
            sign_offs.lapse(db, sign_off)


def hold(session: Session, approval: Approval, trouble: MusteredError) -> None:
    """It is tried again shortly."""
    set_step(session, approval, Step.HELD, cause_of(trouble), instant(session.now + _RETRY))


def set_aside(session: Session, approval: Approval, pull: Pull, trouble: MusteredError) -> None:
    """It cannot be checked, which may be its own doing or an outage. Meanwhile the others go ahead."""
    if set_step(session, approval, Step.HELD, cause_of(trouble), instant(session.now + _RETRY_OF_ONE)):
        text, once = f"{pull.name.capitalize()} cannot land: {trouble.message}", f"{approval.approved} {pull.key}"
        alerts.alert(session, alerts.operators(session), text, once=f"set aside {once}", item_id=approval.item_id)


def refuse(
    session: Session,
    approval: Approval,
    pull: Pull,
    error: MusteredError,
    *,
    is_told: bool = False,
    is_the_forges: bool = False,
) -> None:
    """Take it out of the queue. Unless its item `is_told` otherwise, whoever approved it has to hear why.

    An agent cannot change a forge's mind by trying again, so it hears that once for a commit, and then people do."""
    with atomic(session.state):
        if not set_step(session, approval, Step.REFUSED, cause_of(error)):
            return
        me, key = session.view.member_with_id(approval.approver_id), f"unqueued {approval.approved}"
        once = f"{key} {pull.key}"
        if is_the_forges:
            key = f"unqueued {approval.head} {new_id(source=error.message.encode())}"
        text = f"{pull.name.capitalize()} left the merge queue: {error.message}."
        if approval.is_awaited:
            return
        holders = [item.assignee for item in session.view.matching(approval.item_id)]
        if me and not me.is_agent and (is_told or me.handle not in holders):
            alerts.alert(session, [me], text, once=once, item_id=approval.item_id)
        if is_told:
            return
        is_repeated = is_the_forges and repository_events.count(session, pull, key)
        if not is_repeated and repository_events.has_rounds_left(session, pull, "unqueued"):
            repository_events.about(session, pull, key, Outcome.TELL_REVIEWER, text, lasting=True)
        else:
            for item in session.view.matching(approval.item_id):
                people = alerts.board_creator(session, item)
                alerts.alert(session, people, f"{item.ref}: {text}", once=once, item_id=item.id)


def cause_of(error: MusteredError) -> Cause:
    return Cause(error.message, error.hint, error.code)


def _heard(session: Session, item: Item, pull: Pull) -> int:
    writers = (session.view.members.get(comment.author) for comment in session.view.comments(item.id))
    on_the_forge = repository_events.count(session, pull, "said ")
    return sum(bool(writer and not writer.is_agent) for writer in writers) + on_the_forge


def _authors(mirror: Mirror, me: Member, item: Item, pull: Pull) -> set[str]:
    session = mirror.session
    commits = mirror.objects.commits(pull.head_commit, mirror.require(pull.base))
    emails = {commit.author.raw_email.decode(errors="replace") for commit in commits}
    writers = (member_with_email(session.view.members.values(), email) for email in emails)
    kept = pull_requests.clone_of(session, item)
    openers = (each.author for each in repositories.pulls_of(session.state, item.id))
    with_a_token = [me.handle] * repositories.was_writer(session.state, item.id, me.id)
    return {
        *(member.handle for member in writers if member),
        *(kept.pushed_by if kept else ()),
        *openers,
        *with_a_token,
    }
