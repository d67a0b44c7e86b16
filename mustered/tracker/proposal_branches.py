"""The branches that hold proposals: making one, and finding those that are open."""

from dataclasses import replace

from mustered.files import paths
from mustered.model.errors import Refused
from mustered.model.frozen import frozen
from mustered.model.members import Role
from mustered.model.names import new_id, one_line, slugify
from mustered.model.settings import PROPOSALS
from mustered.model.times import stamp
from mustered.registry.action import Call, Json
from mustered.rules.permissions import Permission, require
from mustered.store import workspace_discovery
from mustered.store.git import squashes
from mustered.store.git.history import History, authored
from mustered.store.git.objects import Objects
from mustered.store.git.publish import set_own_ref
from mustered.store.session import Session
from mustered.store.state.proposal_pulls import PROPOSAL_PULLS
from mustered.store.transaction import Transaction

_MOST_OPEN = 200


@frozen
class Proposal:
    name: str
    branch: str
    remote: str | None
    commit: str
    title: str
    author: str
    created: str
    pull_request: str | None
    """Its address, where the board's remote is on GitHub."""


def propose(call: Call) -> Json:
    """The `propose` argument of a write. Any member may propose anything: the role is checked on accepting."""

    def draft(tx: Transaction) -> Json:
        if len(open_against(tx, tx.objects, tx.base)) >= _MOST_OPEN:
            raise Refused(f"{_MOST_OPEN} proposals are open already", hint="a person has to accept or reject some")
        tx.me, tx.on_main = replace(tx.actor, role=Role.OWNER), False
        result = call.result(tx)
        if tx.is_set_aside:
            raise Refused("a dry run changes nothing, so there is nothing to propose")
        return result | {"proposal": f"{slugify(' '.join(tx.said()), 'change')}-{new_id(4)}"}

    def work(tx: Transaction) -> Json:
        require(tx.actor, Permission.WORK, "propose changes")
        tx.is_proposal = True
        result = call.once(tx, lambda: draft(tx))
        commit = tx.set_aside()
        if commit is None:
            raise Refused("that would change nothing, so there is nothing to propose")
        set_own_ref(tx.workspace, f"refs/heads/{PROPOSALS}{result['proposal']}", commit)
        return result

    return Transaction.run(workspace_discovery.main_line(call.workspace), call.caller, work)


def open_against(session: Session, objects: Objects, head: str) -> list[Proposal]:
    found: dict[str, Proposal] = {}
    for ref in sorted(objects.repo.references):
        owner, marker, name = ref.partition(f"/{PROPOSALS}")
        if marker and name not in found and (owner == "refs/heads" or owner.startswith("refs/remotes/")):
            tip = objects.resolve(ref)
            if objects.blob(tip, paths.SETTINGS) and not _is_merged(objects, head, tip):
                commit, pull = objects.commit(tip), PROPOSAL_PULLS.get(session.state, name)
                found[name] = Proposal(
                    name=name,
                    branch=PROPOSALS + name,
                    remote=None if owner == "refs/heads" else owner.removeprefix("refs/remotes/"),
                    commit=tip,
                    title=one_line(commit.message.partition("\n")[0]),
                    author=History(objects).author(tip).name,
                    created=stamp(authored(commit)),
                    pull_request=pull.url if pull else None,
                )
    return sorted(found.values(), key=lambda proposal: (proposal.created, proposal.name))


def _is_merged(objects: Objects, head: str, tip: str) -> bool:
    return (
        objects.is_ancestor(tip, head)
        or squashes.last_held(objects, head, tip) == tip
        or squashes.holds(objects, head, tip)
    )
