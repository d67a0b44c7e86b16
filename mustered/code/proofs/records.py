"""Writing the proof of a landing to the board. No record decides a merge, or names a command to run."""

import hashlib
from dataclasses import replace
from typing import TYPE_CHECKING

from mustered.files import paths
from mustered.model.checks import CommandResult
from mustered.model.proofs import Proof
from mustered.store.index.proofs import of_items
from mustered.store.session import Session
from mustered.store.state.records import Table

if TYPE_CHECKING:
    from mustered.store.transaction import Transaction

__all__ = ["WRITTEN", "as_recorded", "of_items", "record"]

WRITTEN = Table("proof", Proof)
"""What this installation's landings recorded, by `Proof.key`. No commit can change it."""

_MOST_RUNS = 200
_COMMAND_CHARS = 500


def record(tx: "Transaction", proof: Proof) -> None:
    """A landing that has its record is left as it is."""
    from mustered.files.proofs import write_proof

    if WRITTEN.get(tx.state, proof.key) and _on_the_board(tx, proof):
        return
    if report := proof.checks:

        def kept(result: CommandResult) -> CommandResult:
            return replace(result, command=as_recorded(tx, result.command))

        setup = kept(report.setup) if report.setup else None
        proof = replace(proof, checks=replace(report, setup=setup, results=tuple(map(kept, report.results))))
    tx.write({_path(tx, proof): write_proof(replace(proof, runs=proof.runs[-_MOST_RUNS:]))})
    tx.say(proof.ref, proof.summary())
    WRITTEN.put(tx.state, proof.key, _on_the_board(tx, proof)[0])


def as_recorded(session: Session, command: str) -> str:
    """An operator's command as every clone may read it. A long one is cut, and a digest stands for the rest."""
    text = session.mask(command).strip()
    rest = hashlib.sha256(text.encode()).hexdigest()[:10]
    return text if len(text) <= _COMMAND_CHARS else f"{text[:_COMMAND_CHARS]}… ({rest})"


def _on_the_board(tx: "Transaction", proof: Proof) -> list[Proof]:
    return [known for known in of_items(tx.view, [proof.item_id]) if known.key == proof.key]


def _path(tx: "Transaction", proof: Proof) -> str:
    """A code repository may have a file or a submodule of the folder's name, or keep that folder in Git LFS."""
    usual, spare = (paths.proof(proof.item_id, proof.after, folder) for folder in paths.PROOFS)
    folder = usual.rpartition("/")[0]
    is_taken = any(tx.objects.blob(tx.base, name) for name in (paths.PROOFS[0], folder))
    return spare if is_taken or not tx.filters.takes_text(usual) else usual
