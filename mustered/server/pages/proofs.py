"""The proofs of an item and its tasks, held against the repository as it was last fetched."""

from mustered.code.proofs import repeats, verification
from mustered.model.errors import NotFound
from mustered.server.pages.layout import Values, page
from mustered.store.session import Session
from mustered.store.state import runs
from mustered.store.state.repositories import REPOSITORIES
from mustered.tracker.items import proofs


@page("proof.html", "/items/<ref>/proof", reads=[proofs.get_proofs, verification.get_repeated_checks])
def proof(session: Session, ref: str) -> Values:
    item = session.view.item(ref)
    try:
        verified = verification.verified(session, item, verification.Copies(session))
    except NotFound:  # It has no proof, or no repository is attached.
        verified = None
    found = proofs.of_item(session.view, item)
    return {
        "item": item,
        "board": session.view.board(item.board),
        "proofs": found,
        "known_runs": {run for each in found.records for run in each.proof.runs if runs.get(session.state, run)},
        "verified": verified,
        "repeat": repeats.latest(session, item.id),
        "repository": REPOSITORIES.get(session.state, item.board),
    }
