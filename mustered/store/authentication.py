"""Whom a key or a sign-in lets in."""

from mustered.model.errors import Unauthenticated
from mustered.store import member_removals
from mustered.store.session import REMOVED, Caller
from mustered.store.state import credentials, lent_keys, state
from mustered.store.workspace import Workspace


def authenticate(workspace: Workspace, kind: credentials.Kind, secret: str) -> Caller:
    """Also refuses what a member's removal is about to revoke. It revokes nothing, as every request comes this way."""
    with state.opened(workspace) as db:
        # First, or a revocation between the two steps would hide it from both.
        removed = member_removals.pending(workspace, db)
        try:
            proof = credentials.authenticate(db, kind, secret, workspace.clock())
        except Unauthenticated:
            if why := member_removals.ENDED.get(db, credentials.digest(secret)):
                raise Unauthenticated(why, hint="if you did not ask for that, tell an owner") from None
            raise
        if removed and lent_keys.maker_of(db, secret) in removed:
            raise Unauthenticated(member_removals.MAKER_LEFT)
    if proof.member_id in removed:
        raise Unauthenticated(REMOVED)
    return Caller(proof.handle, proof.member_id, run_id=proof.run_id, credential_id=proof.id)
