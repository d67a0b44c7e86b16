"""Opening the board's proposals as pull requests, where its remote is on a connected forge."""

import hashlib
from itertools import islice

from mustered.code.forges import known_forges
from mustered.model.errors import NotFound, Refused
from mustered.model.forges import PullState
from mustered.model.names import fence_for, one_line
from mustered.model.settings import PROPOSALS
from mustered.store.disk.sqlite import get_meta, set_meta
from mustered.store.git import checkouts, pushes, remotes
from mustered.store.git.board_changes import Differences
from mustered.store.git.objects import Objects
from mustered.store.git.remotes import Outcome, Remote
from mustered.store.session import DAEMON, Session
from mustered.store.state import sync_record
from mustered.store.state.proposal_pulls import PROPOSAL_PULLS, ProposalPull
from mustered.store.workspace import Workspace, read_ref
from mustered.tracker.proposal_branches import Proposal, open_against
from mustered.tracker.team import alerts

_SEEN = "github_proposals"
_LOOK_SECONDS = 15
"""A new or fetched proposal moves neither the board's branch nor the state, so nothing else would call the chore."""
_IDLE_SECONDS = 300
_MOST_CHANGES = 100


def chore(workspace: Workspace) -> float:
    with Session.open(workspace, DAEMON) as session:
        db = session.state
        checked = [service for service in known_forges.connected(db) if service.check_if_due(session)]
        approved = sync_record.load(db).approved_url
        if not (service := known_forges.service_at(db, approved or "")):
            return _IDLE_SECONDS
        objects = Objects(workspace.git_dir)
        refs = sorted(f"{ref} {objects.resolve(ref)}" for ref in objects.repo.references if f"/{PROPOSALS}" in ref)
        seen = hashlib.sha256(repr((approved, refs)).encode()).hexdigest()
        if service in checked or seen != get_meta(db, _SEEN):
            remote = remotes.find(workspace)
            if not (remote and remote.url == approved and (tip := remote.tip())):
                return _LOOK_SECONDS
            _open_all(session, objects, remote, tip)
            set_meta(db, _SEEN, seen)
    return _LOOK_SECONDS


def _open_all(session: Session, objects: Objects, remote: Remote, tip: str) -> None:
    # Against the remote's tip, since the board here holds the rolling branch's commits already.
    waiting = {proposal.name: proposal for proposal in open_against(session, objects, tip)}
    for name in PROPOSAL_PULLS.all(session.state).keys() - waiting.keys():
        PROPOSAL_PULLS.delete(session.state, name)
    for proposal in waiting.values():
        try:
            _open(session, objects, remote, tip, proposal)
        except (Refused, NotFound) as error:
            text = f"The proposal {proposal.name} could not be opened as a pull request: {error.message}."
            alerts.alert(session, alerts.operators(session), text, once=f"proposal pull {error.message}")


def _open(session: Session, objects: Objects, remote: Remote, tip: str, proposal: Proposal) -> None:
    known = PROPOSAL_PULLS.get(session.state, proposal.name)
    pushed = read_ref(session.workspace.git_dir, f"refs/remotes/{remote.name}/{proposal.branch}")
    # A branch that someone deleted on the forge stays deleted, and one that is checked out is not finished.
    is_unshared = proposal.remote is None and not known and not checkouts.find(session.workspace.on(proposal.branch))
    if not (pushed or is_unshared) or (known and known.commit == pushed):
        return
    repository = known_forges.find(session.state, remote.url)
    if not (forge := repository and known_forges.hosting(session.state, repository)):
        return
    if pushed is None:
        outcome, said = pushes.push(remote, pushed := proposal.commit, proposal.branch)
        if outcome is not Outcome.ACCEPTED:
            raise Refused(f"{remote.name} would not take its branch ({said})")
    pull = forge.pull(known.number) if known else None
    if pull is None or (pull.state is not PullState.OPEN and pull.head_commit != pushed):
        title = "Bring in the board's latest changes" if proposal.name.startswith("sync-") else proposal.title
        pull = forge.open_pull(proposal.branch, remote.branch, title, _body(objects, tip, pushed, proposal))
    assert pull.url
    PROPOSAL_PULLS.put(session.state, proposal.name, ProposalPull(pull.number, pull.url, pushed))


def _body(objects: Objects, tip: str, commit: str, proposal: Proposal) -> str:
    """People's words go in a code block, where they ping nobody and close no issue."""
    changes = Differences(objects).everything(objects.merge_base(tip, commit), commit)
    lines = [one_line(f"{change.subject} {change.text}")[:300] for change in islice(changes, _MOST_CHANGES)]
    text = "\n".join([f"By {one_line(proposal.author)}", "", *lines])
    return f"A change to the Mustered board. Merging accepts it.\n\n{fence_for(text)}text\n{text}\n{fence_for(text)}\n"
