"""Putting a checked batch on its branch, and recording that exactly once. It takes a mirror that is held.

The landing is saved before the push. Whatever happens next, `settle` finds out from the repository whether it took
place, and each step after the push can be repeated."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from mustered.code.checks import runner
from mustered.code.forges.forge import BaseMoved, Behind, NotRebasable
from mustered.code.merge_queue import approvals, branch_updates, failures, forge_queues, pull_checks, red_branches
from mustered.code.mirrors.mirror import Mirror, message_of
from mustered.code.proofs import records
from mustered.code.pulls import landed_commits, repository_events, repository_refresh, reverted_tasks
from mustered.model.checks import CheckReport, Result
from mustered.model.code import TASK_BRANCHES, Outcome, Pull
from mustered.model.errors import Busy, Conflict, MusteredError, Refused, Unreachable
from mustered.model.forges import PullState
from mustered.model.merge_queue import Landing, Part
from mustered.model.proofs import Proof
from mustered.model.times import stamp
from mustered.model.words import some_of
from mustered.runs.reviews import verdicts
from mustered.store.disk.sqlite import atomic
from mustered.store.session import DAEMON, Session
from mustered.store.state import repositories, runs
from mustered.store.state.merge_queue import APPROVALS, LANDINGS
from mustered.store.transaction import Transaction
from mustered.store.workspace import Workspace


def land(mirror: Mirror, parts: list[Part], report: CheckReport | None) -> None:
    """Raises BaseMoved where someone else's push came first."""
    session, is_hosted = mirror.session, mirror.repository.is_hosted
    landing = Landing(tuple(parts), stamp(session.now), report)
    LANDINGS.put(session.state, landing.key, landing)
    try:
        if is_hosted:
            _merge_on_forge(mirror, landing)
        elif not mirror.push(landing.commit, parts[0].approval.branch):
            raise BaseMoved(f"{parts[0].approval.branch} has moved")
    except BaseMoved:
        LANDINGS.delete(session.state, landing.key)
        raise
    except (Refused, Conflict) as refusal:
        for part in (LANDINGS.get(session.state, landing.key) or landing).parts:
            approvals.refuse(session, part.approval, pull_of(mirror, part), refusal, is_the_forges=is_hosted)
        LANDINGS.delete(session.state, landing.key)
    settle(mirror)


def unsettled(mirror: Mirror) -> list[Landing]:
    found = LANDINGS.all(mirror.session.state)
    return [landing for key, landing in found.items() if key.startswith(f"{mirror.repository.id} ")]


def is_decided(mirror: Mirror, landing: Landing) -> bool:
    """As the repository was last seen. A push that was cut off may arrive until the branch has gone another way."""
    if landing.handover:
        return forge_queues.is_due(mirror, landing, pull_of(mirror, landing.parts[0]))
    tip, objects = mirror.tip(landing.parts[0].approval.branch), mirror.objects
    return not (
        tip and tip != landing.commit and objects.has(landing.commit) and objects.is_ancestor(tip, landing.commit)
    )


def settle(mirror: Mirror) -> None:
    for branch in {each.parts[0].approval.branch for each in unsettled(mirror) if each.handover}:
        for landing in forge_queues.waiting(mirror, branch):
            if is_decided(mirror, landing):
                forge_queues.follow(mirror, landing, pull_of(mirror, landing.parts[0]))
    for landing in unsettled(mirror):
        if not (landing.handover or landing.needs_checks) and is_decided(mirror, landing):
            if (pull := pull_of(mirror, landing.parts[0])).url:
                pull = repository_refresh.refreshed(mirror, pull)
            if repository_refresh.has_landed(mirror, landing, pull):
                _record(mirror, landing)
            else:
                LANDINGS.delete(mirror.session.state, landing.key)


def take_back(mirror: Mirror, pull: Pull) -> Pull:
    """Once its approval is withdrawn, from the forge's own queue."""
    try:
        settle(mirror)
    except MusteredError as error:
        text = f"{pull.name} may still be in {mirror.forge.name}'s merge queue: {error.message}"
        raise Unreachable(text, hint=f"Mustered keeps trying, or take it out at {pull.url}") from None
    now = repositories.get_pull(mirror.session.state, pull.repository, pull.number) or pull
    if not now.is_open:
        raise Refused(f"{pull.name} is {now.state} already")
    return now


def check_untested(workspace: Workspace, board: str, goes_on: Callable[[], bool]) -> None:
    """Check what a forge landed in place of the tested tree, and record the result. The mirror must be free."""
    with Session.open(workspace, DAEMON) as session:
        mirror = Mirror.of(session, board)
        for landing in (each for each in unsettled(mirror) if each.needs_checks):
            approval, report = landing.parts[0].approval, None
            own = Mirror.of(session, approval.board) if approval.board in mirror.boards else mirror
            with suppress(runner.CannotCheck):  # Then it is recorded as unchecked.
                report = runner.run(own, landing.commit, is_wanted=goes_on)
                if report.failure and approval.branch == own.repository.development:
                    red_branches.look(own, approval.board, own.require(approval.branch), goes_on)
            if not goes_on():
                return
            with mirror.held():
                if LANDINGS.get(session.state, landing.key):
                    _write(mirror, landing, replace(landing, report=report))


def pull_of(mirror: Mirror, part: Part) -> Pull:
    pull = repositories.get_pull(mirror.session.state, part.approval.repository, part.approval.number)
    assert pull
    return pull


def _merge_on_forge(mirror: Mirror, landing: Landing) -> None:
    (part,) = landing.parts
    pull = pull_of(mirror, part)
    for earlier in unsettled(mirror):  # A try that got no reply. This one stands for it.
        if earlier.key != landing.key and earlier.pulls == landing.pulls:
            LANDINGS.delete(mirror.session.state, earlier.key)
    if status := forge_queues.required_for(mirror, pull):
        forge_queues.hand_over(mirror, landing, status)
        return
    try:
        merge = mirror.forge.merge(pull.number, part.approval.head, pull.merge_subject)
    except Behind:
        if not pull.head.startswith(TASK_BRANCHES):  # Any other is a person's, and may even be production.
            raise
        if mirror.objects.is_ancestor(mirror.require(pull.base), part.approval.head):
            raise BaseMoved(f"{pull.base} has moved") from None
        branch_updates.bring_up_to_date(mirror, part, pull)
        LANDINGS.delete(mirror.session.state, landing.key)
        return
    except NotRebasable:
        if not (copy := _as_one_commit(mirror, pull, landing)):
            raise
        pull, merge = copy, _merge_copy(mirror, copy)
    repository_refresh.end(mirror, replace(pull, merge_commit=merge), PullState.MERGED)
    with suppress(MusteredError):  # It is merged, and the next look brings the commit otherwise.
        mirror.fetch()


def _as_one_commit(mirror: Mirror, pull: Pull, landing: Landing) -> Pull | None:
    """No branch is forced, so one that cannot be rebased gives way to a copy: one commit with the same result."""
    (part,), session, db = landing.parts, mirror.session, mirror.session.state
    author = session.view.members.get(pull.author, session.actor)
    said = map(message_of, mirror.objects.commits(pull.head_commit, part.before))
    copy = mirror.commit(part.tree, [part.before], "\n".join([f"{pull.title}\n", *said]), author)
    if not mirror.push(copy, branch := f"{pull.head}.{copy[:7]}"):
        return None
    successor = repository_refresh.supersede(mirror, pull, branch)
    approval = replace(part.approval, number=successor.number, head=copy)
    with atomic(db):
        APPROVALS.delete(db, pull.key)
        APPROVALS.put(db, approval.key, approval)
        LANDINGS.put(db, landing.key, replace(landing, parts=(replace(part, approval=approval),)))
        kept = {"head_commit": copy, "carried": pull.head_commit, "reverts": pull.reverts}
        return repositories.save_pull(db, replace(successor, **kept))  # type: ignore[arg-type]


def _merge_copy(mirror: Mirror, copy: Pull) -> str | None:
    try:
        return mirror.forge.merge(copy.number, copy.head_commit, copy.merge_subject)
    except (Refused, Busy, BaseMoved) as refusal:
        text = f"{mirror.forge.name} cannot rebase that branch, so {copy.name} has its change as one commit."
        raise Refused(f"{text} {refusal.message}", hint="read that pull request, and merge it") from None


def _record(mirror: Mirror, landing: Landing) -> None:
    db = mirror.session.state
    with atomic(db):
        pulls = [_end(mirror, part) for part in landing.parts]
        repository_refresh.take_in(mirror)
    landed = _as_it_landed(mirror, landing, pulls[0])
    if landed.needs_checks:
        with atomic(db):
            LANDINGS.delete(db, landing.key)
            LANDINGS.put(db, landed.key, landed)
    else:
        _write(mirror, landing, landed)


def _write(mirror: Mirror, landing: Landing, landed: Landing) -> None:
    session, db, pulls = mirror.session, mirror.session.state, [pull_of(mirror, part) for part in landed.parts]

    def write(tx: Transaction) -> None:
        for part, pull in zip(landed.parts, pulls, strict=True):
            for proof in _proofs(tx, landed, part, pull):
                records.record(tx, proof)

    Transaction.run(session.workspace, DAEMON, write)
    reverted_tasks.reopen_all(mirror)
    with atomic(db):
        for pull in pulls:
            pull_checks.note(mirror, pull, landed.report)
            if not pull.is_release:
                text = f"{pull.name.capitalize()} was merged into {pull.base} by {_who(session, pull)}"
                text += _how(landed.report)
                repository_events.about(session, pull, PullState.MERGED, Outcome.LANDED, text, lasting=True)
            APPROVALS.delete(db, pull.key)
        LANDINGS.delete(db, landing.key)


def _end(mirror: Mirror, part: Part) -> Pull:
    approval, pull = part.approval, pull_of(mirror, part)
    merge = (pull.merge_commit or mirror.tip(pull.base)) if pull.url else part.commit
    pull = replace(
        pull, head_commit=approval.head, merged_by=approval.approver, merge_commit=merge, approved_in=approval.status
    )
    return repository_refresh.end(mirror, pull, PullState.MERGED)


def _as_it_landed(mirror: Mirror, landing: Landing, pull: Pull) -> Landing:
    """A forge makes a commit of its own, and has no way to refuse one on a base that has just moved."""
    if not pull.url:
        return landing
    if not (pull.merge_commit and mirror.objects.has(pull.merge_commit)):
        raise Unreachable(f"the merge of {pull.name} has not been fetched yet")
    part, tree = landing.parts[0], str(mirror.objects.commit(pull.merge_commit).tree_id)
    landed = replace(landing, parts=(Part(part.approval, *landed_commits.stretch(mirror, pull), tree),))
    return landed if tree == part.tree else replace(landed, report=None, needs_checks=landing.report is not None)


def _proofs(tx: Transaction, landing: Landing, part: Part, pull: Pull) -> list[Proof]:
    return [
        Proof(
            item_id=item.id,
            ref=item.ref,
            repository=pull.repository,
            pull=pull.number,
            branch=pull.base,
            head=part.approval.reviewed or part.approval.head,
            base=landing.parts[0].before,
            commit=landing.commit,
            tree=landing.parts[-1].tree,
            before=part.before,
            after=part.commit,
            landed=landing.at,
            author=pull.author,
            reviewer=part.approval.approver,
            runs=tuple(run.id for run in runs.find(tx.state, item_id=item.id) if run.started),
            checks=landing.report,
            is_release=pull.is_release,
            reverts=pull.reverts,
        )
        for item_id in part.approval.items
        for item in tx.view.matching(item_id)[:1]
    ]


def _who(session: Session, pull: Pull) -> str:
    others = [each.person for each in verdicts.approvals(session, pull) if each.person != pull.merged_by]
    return f"{pull.merged_by} with the approval of {some_of(others)}" if others else f"{pull.merged_by}"


def _how(report: CheckReport | None) -> str:
    if report is None:
        return ", unchecked."
    if report.failure:
        return f", on top of a change that it was not checked with, and there {failures.in_words(report.failure)}."
    flaky = "\n".join(each.command for each in report.commands if each.result is Result.FLAKY)
    return ", and its checks passed." + (
        f" These are flaky, and passed only at the second try:{repository_events.quoted(flaky)}" if flaky else ""
    )
