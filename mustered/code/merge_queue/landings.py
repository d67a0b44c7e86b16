"""Putting a checked batch on its branch, and recording that exactly once. All expect the mirror to be held.

The landing is saved before the push. Whatever happens next, `settle` finds out from the repository whether it took
place, and each step after the push can be repeated."""

from contextlib import suppress
from dataclasses import replace

from mustered.code.forges.forge import BaseMoved, NotRebasable
from mustered.code.merge_queue import approvals, pull_checks
from mustered.code.mirrors.mirror import Mirror, message_of
from mustered.code.proofs import records
from mustered.code.pulls import repository_events, repository_refresh, reverted_tasks
from mustered.model.checks import CheckReport, Result
from mustered.model.code import Outcome, Pull
from mustered.model.errors import Busy, Conflict, MusteredError, Refused, Unreachable
from mustered.model.forges import PullState
from mustered.model.merge_queue import Landing, Part
from mustered.model.proofs import Proof
from mustered.model.times import stamp
from mustered.store.disk.sqlite import atomic
from mustered.store.session import DAEMON
from mustered.store.state import repositories, runs
from mustered.store.state.merge_queue import APPROVALS, LANDINGS
from mustered.store.transaction import Transaction


def land(mirror: Mirror, parts: list[Part], report: CheckReport | None) -> None:
    """Raises BaseMoved where someone else's push came first."""
    session = mirror.session
    landing = Landing(tuple(parts), stamp(session.now), report)
    LANDINGS.put(session.state, landing.key, landing)
    try:
        if mirror.repository.is_hosted:
            _merge_on_forge(mirror, landing)
        elif not mirror.push(landing.commit, parts[0].approval.branch):
            raise BaseMoved(f"{parts[0].approval.branch} has moved")
    except BaseMoved:
        LANDINGS.delete(session.state, landing.key)
        raise
    except (Refused, Conflict) as refusal:
        for part in (LANDINGS.get(session.state, landing.key) or landing).parts:
            approvals.refuse(session, part.approval, pull_of(mirror, part), refusal)
        LANDINGS.delete(session.state, landing.key)
    settle(mirror)


def unsettled(mirror: Mirror) -> list[Landing]:
    found = LANDINGS.all(mirror.session.state)
    return [landing for key, landing in found.items() if key.startswith(f"{mirror.repository.id} ")]


def is_decided(mirror: Mirror, landing: Landing) -> bool:
    """As the repository was last seen. A push that was cut off may arrive until the branch has gone another way."""
    tip, objects = mirror.tip(landing.parts[0].approval.branch), mirror.objects
    return not (
        tip and tip != landing.commit and objects.has(landing.commit) and objects.is_ancestor(tip, landing.commit)
    )


def settle(mirror: Mirror) -> None:
    for landing in unsettled(mirror):
        if is_decided(mirror, landing):
            if (pull := pull_of(mirror, landing.parts[0])).url:
                pull = repository_refresh.refreshed(mirror, pull)
            if repository_refresh.has_landed(mirror, landing, pull):
                _record(mirror, landing)
            else:
                LANDINGS.delete(mirror.session.state, landing.key)


def pull_of(mirror: Mirror, part: Part) -> Pull:
    pull = repositories.get_pull(mirror.session.state, part.approval.repository, part.approval.number)
    assert pull
    return pull


def _merge_on_forge(mirror: Mirror, landing: Landing) -> None:
    (part,) = landing.parts
    pull = pull_of(mirror, part)
    try:
        merge = mirror.forge.merge(pull.number, pull.head_commit, pull.merge_subject)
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
    except (Refused, Busy) as refusal:
        text = f"{mirror.forge.name} cannot rebase that branch, so {copy.name} has its change as one commit."
        raise Refused(f"{text} {refusal.message}", hint="read that pull request, and merge it") from None


def _record(mirror: Mirror, landing: Landing) -> None:
    session, db = mirror.session, mirror.session.state
    with atomic(db):
        pulls = [_end(mirror, part) for part in landing.parts]
        repository_refresh.take_in(mirror)
    landed = _as_it_landed(mirror, landing, pulls[0])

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
                text = f"{pull.name.capitalize()} was merged into {pull.base} by {pull.merged_by}{_how(landed.report)}"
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
    if tree == part.tree:
        return replace(landing, parts=(replace(part, commit=pull.merge_commit),))
    before = mirror.objects.parents(pull.merge_commit)[0]
    return replace(landing, parts=(Part(part.approval, before, pull.merge_commit, tree),), report=None)


def _proofs(tx: Transaction, landing: Landing, part: Part, pull: Pull) -> list[Proof]:
    return [
        Proof(
            item_id=item.id,
            ref=item.ref,
            repository=pull.repository,
            pull=pull.number,
            branch=pull.base,
            head=part.approval.head,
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


def _how(report: CheckReport | None) -> str:
    if report is None:
        return ", unchecked."
    flaky = "\n".join(each.command for each in report.commands if each.result is Result.FLAKY)
    return ", and its checks passed." + (
        f" These are flaky, and passed only at the second try:{repository_events.quoted(flaky)}" if flaky else ""
    )
