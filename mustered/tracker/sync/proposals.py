"""Proposals: changes that wait on a branch until a person with the right role accepts them."""

from collections.abc import Sequence
from typing import Annotated

from mustered.model.changes import Entry, Topic, Verb
from mustered.model.errors import Conflict, Forbidden, NotFound, Refused, suggest
from mustered.model.frozen import frozen
from mustered.model.settings import PROPOSALS
from mustered.registry.action import Doc, action
from mustered.rules.permissions import Permission, require
from mustered.store import workspace_discovery
from mustered.store.git import checkouts, remotes, rewrites
from mustered.store.git.board_changes import Differences
from mustered.store.git.commit_messages import Line
from mustered.store.git.objects import Objects
from mustered.store.git.publish import set_own_ref, write_lock
from mustered.store.git.remotes import Outcome
from mustered.store.session import Session
from mustered.store.transaction import Transaction
from mustered.store.workspace import read_ref
from mustered.tracker import shapes
from mustered.tracker.authority import objection
from mustered.tracker.proposal_branches import Proposal, open_against
from mustered.tracker.shapes import Done, Page
from mustered.tracker.sync import board_merge, branch_review
from mustered.tracker.sync.branch_review import Review

Seen = Annotated[str | None, Doc("The commit that you reviewed. If the branch has moved since, nothing happens.")]


@frozen
class ProposalDetail(Proposal):
    review: Review


@action(Permission.READ, "GET /proposals", command="proposal list")
def list_proposals(session: Session) -> Page[Proposal]:
    """List the open proposals, here and on the remote as last fetched."""
    return shapes.page(session.view, open_against(session, Objects(session.workspace.git_dir), _main_head(session)))


@action(Permission.READ, "GET /proposals/{name}", command="proposal show NAME")
def get_proposal(session: Session, name: str) -> ProposalDetail:
    """Show a proposal with what accepting it would set off."""
    proposal = _named(session, name)
    return ProposalDetail(
        **vars(proposal), review=branch_review.preview(session.workspace, _main_head(session), proposal.commit)
    )


@action(Permission.PERSON, "POST /proposals/{name}/accept", command="proposal accept NAME")
def accept_proposal(session: Session, name: str, commit: Seen = None) -> Done:
    """Merge a proposal. It takes a person who could have made each of its changes."""
    proposal = _named(session, name, commit)

    def work(tx: Transaction) -> None:
        known, before = set(tx.view.problems()), tx.base
        refuse_dropped(tx, proposal.name, proposal.commit)
        merge, merged = board_merge.merge(
            tx, before, proposal.commit, Line("Accept", proposal.title), fast_forward=False
        )
        _require_authority(tx, tx.objects, before, merge)
        tx.advance(merge)
        for loss in merged.losses:
            hint = "reject it, and propose the change again"
            raise Conflict(f"{loss.clash.field} of {loss.path} has changed since this was proposed", hint=hint)
        entries = board_merge.entries_between(tx.objects, before, proposal.commit)
        _refuse_agents_claims(entries)
        board_merge.tidy(tx, entries, merged)
        tx.refuse_harm(known, "accepting it")

    Transaction.run(workspace_discovery.main_line(session.workspace), session.caller, work)
    _drop_local(session, proposal)
    return Done(f"Accepted {proposal.name}")


@action(Permission.PERSON, "POST /proposals/{name}/reject", command="proposal reject NAME")
def reject_proposal(session: Session, name: str, commit: Seen = None) -> Done:
    """Delete a proposal's branch, on the remote too. For its author, and whoever could accept it."""
    proposal = _named(session, name, commit)
    if proposal.author != session.actor.handle:
        require_may_decide(session, proposal.commit)
    if checkouts.find(session.workspace.on(proposal.branch)):
        raise Refused(f"{proposal.branch} is checked out", hint="switch to another branch first")
    kept = f"refs/mustered/rejected/{proposal.name}"
    _keep(session, kept, proposal.commit)
    for remote in remotes.configured(session.workspace).values():
        if tip := read_ref(session.workspace.git_dir, f"refs/remotes/{remote.name}/{proposal.branch}"):
            _keep(session, kept if tip == proposal.commit else f"{kept}-{remote.name}", tip)
            outcome, said = remote.set_branch(proposal.branch, "")
            if outcome is Outcome.RACED:
                raise Conflict(f"{proposal.name} has changed on {remote.name}", hint="sync, and review it again")
            if outcome is Outcome.DECLINED:
                raise Refused(f"{remote.name} would not delete {proposal.branch}: {said}")
    _drop_local(session, proposal)
    return Done(f"Rejected {proposal.name}. Its commits stay at {kept}")


def refuse_dropped(tx: Transaction, name: str, commit: str) -> None:
    if rewrites.dropped_in(tx.state, tx.objects, commit, tx.base):
        hint = "reject it, and propose the change again"
        raise Refused(f"the proposal {name} would bring back commits that a force-push took out", hint=hint)


def brings_back_dropped(session: Session, proposal: Proposal) -> bool:
    objects = Objects(session.workspace.git_dir)
    return bool(rewrites.dropped_in(session.state, objects, proposal.commit, _main_head(session)))


def to_decide(session: Session, found: Sequence[Proposal]) -> list[Proposal]:
    """Those that the caller has the right to accept."""
    return [proposal for proposal in found if objection_to(session, proposal) is None]


def objection_to(session: Session, proposal: Proposal) -> str | None:
    try:
        require_may_decide(session, proposal.commit)
    except Forbidden as refusal:
        return refusal.message
    return None


def require_may_decide(session: Session, commit: str) -> None:
    objects = Objects(session.workspace.git_dir)
    _require_authority(session, objects, objects.merge_base(_main_head(session), commit), commit)


def _main_head(session: Session) -> str:
    return session.workspace.on(session.workspace.main_branch(session.view.settings)).head()


def _named(session: Session, typed: str, seen: str | None = None) -> Proposal:
    proposals = {proposal.name: proposal for proposal in list_proposals(session).items}
    proposal = proposals.get(typed.rpartition(PROPOSALS)[2])
    if proposal is None:
        raise NotFound(f"there is no open proposal “{typed}”", hint=suggest(typed, proposals))
    if seen and not proposal.commit.startswith(seen):
        raise Conflict(f"{proposal.name} has changed since you reviewed it", hint="review it again")
    return proposal


def _require_authority(session: Session, objects: Objects, old: str | None, new: str) -> None:
    view, me = session.view, session.actor
    for change in Differences(objects).everything(old, new):
        if reason := objection(session, change):
            raise Forbidden(f"{change.subject} {change.text}: {reason}", hint="leave it to one of them")
        signer = view.members.get(change.author or "")
        if change.verb is Verb.COMMENTED and signer and signer != me and not signer.is_agent:
            require(me, Permission.ADMIN, f"accept a comment in {signer.handle}'s name")
        if change.verb is Verb.REVIEWED and signer != me and not (signer and signer.is_agent):
            require(me, Permission.ADMIN, f"accept a review in {change.author}'s name")


def _refuse_agents_claims(entries: Sequence[Entry]) -> None:
    """Not even an owner's word makes an agent's account of its work a proof, or its words another's review."""
    for entry in entries:
        for change in entry.changes:
            if entry.actor.is_agent and change.topic is Topic.PROOF:
                text = f"only a landing writes a proof, and {entry.actor.name} has changed that of {change.subject}"
                raise Forbidden(text, hint="reject the proposal")
            if entry.actor.is_agent and change.field == "review" and change.author != entry.actor.name:
                text = f"{entry.actor.name} has written in {change.author}'s name in a review of {change.subject}"
                raise Forbidden(text, hint="reject the proposal")


def _keep(session: Session, ref: str, commit: str) -> None:
    with write_lock(session.workspace):
        set_own_ref(session.workspace, ref, commit)


def _drop_local(session: Session, proposal: Proposal) -> None:
    if proposal.remote is None and not checkouts.find(session.workspace.on(proposal.branch)):
        Objects(session.workspace.git_dir).repo.references.delete(f"refs/heads/{proposal.branch}")
