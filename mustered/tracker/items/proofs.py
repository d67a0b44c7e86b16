"""Reading the proofs of an item and its tasks. They are on the board, so this needs no repository and no server."""

from collections.abc import Sequence

from mustered.model.frozen import frozen
from mustered.model.items import Item, ItemType
from mustered.model.problems import Problem
from mustered.model.proofs import Proof, reverts_among
from mustered.registry.action import action
from mustered.rules.board_queries import children
from mustered.rules.permissions import Permission
from mustered.store.index import proofs
from mustered.store.index.snapshot import Snapshot
from mustered.store.session import Session
from mustered.tracker.modes import AT


@frozen
class Record:
    ref: str
    """The item's reference today."""
    title: str
    path: str
    summary: str
    proof: Proof
    reverted_by: str | None
    """The commit of the landing that took it back."""


@frozen
class Records:
    ref: str
    records: Sequence[Record]
    """Oldest first."""
    without_proof: Sequence[str]
    """The tasks that have none."""
    problems: Sequence[Problem]


@action(Permission.READ, "GET /items/{ref}/proofs", AT)
def get_proofs(session: Session, ref: str) -> Records:
    """Get the record of each landing of an item and its tasks: its commits, checks, reviewer and runs."""
    return of_item(session.view, session.view.item(ref))


def with_tasks(view: Snapshot, item: Item) -> dict[str, Item]:
    """By id."""
    return {each.id: each for each in (item, *children(view, item))}


def of_item(view: Snapshot, item: Item) -> Records:
    items = with_tasks(view, item)
    files = proofs.by_path(view, items)
    reverts = reverts_among(filter(None, files.values()))
    records = [
        Record(its.ref, its.title, path, proof.summary(is_reverted=proof.key in reverts), proof, reverts.get(proof.key))
        for path, proof in files.items()
        if proof and (its := items[proof.item_id])
    ]
    unproven = items.keys() - {item.id, *(record.proof.item_id for record in records)}
    return Records(
        ref=item.ref,
        records=records,
        without_proof=[task.ref for task in items.values() if task.id in unproven and task.type is ItemType.TASK],
        problems=[problem for path in files for problem in view.problems(path=path)],
    )
