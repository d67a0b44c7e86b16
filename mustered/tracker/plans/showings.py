"""An approval is for the plan as its approver read it, with any edits that they then made themselves."""

from collections.abc import Sequence
from dataclasses import replace

from mustered.model.errors import Conflict
from mustered.model.items import PLAN_HOLD, Item
from mustered.rules import plan_first
from mustered.rules.board_queries import refs
from mustered.store.session import Session
from mustered.store.state.plans import SHOWINGS, Showing
from mustered.tracker.plans import waiting_plans

_VERSIONS_KEPT = 20


def note_shown(session: Session, issue: Item, held: Sequence[Item]) -> None:
    known = _of(session, issue)
    if (shown := replace(known, scopes=tuple(map(plan_first.scope, held)))) != known:
        SHOWINGS.put(session.state, _key(session, issue), shown)


def note_own_edit(session: Session, before: Item | None, step: Item) -> None:
    """A field on the approval saves as it is left, which may be by the very click that approves."""
    view, issue = session.view, plan_first.issue_of(session.view, step)
    if before and before.hold != PLAN_HOLD:
        return
    known, held = _of(session, issue), waiting_plans.held_steps(session, issue)
    if known.scopes and (before is None or plan_first.scope(before) in known.scopes):
        known = replace(known, scopes=tuple({*known.scopes, plan_first.scope(step)}))
    if before:
        was = plan_first.version(view, [before, *(each for each in held if each.id != step.id)])
        earlier = known.versions[-_VERSIONS_KEPT:] if known.versions[-1:] == (was,) else (was,)
        known = replace(known, versions=(*earlier, plan_first.version(view, held)))
    if known != Showing():
        SHOWINGS.put(session.state, _key(session, issue), known)


def check_read(session: Session, issue: Item, held: Sequence[Item], version: str | None) -> None:
    """Without a version, it goes by what the person was last shown, if anything."""
    known, now = _of(session, issue), plan_first.version(session.view, held)
    if version == now or (version in known.versions and known.versions[-1] == now):
        return
    unread = [] if version else [step for step in held if known.scopes and plan_first.scope(step) not in known.scopes]
    if version or unread:
        which = f" ({refs(unread)})" if unread else ""
        raise Conflict(
            f"the plan of {issue.ref} has changed since you read it{which}, so nothing was approved",
            hint=f"read it again: mustered plan show {issue.ref}",
        )


def _of(session: Session, issue: Item) -> Showing:
    return SHOWINGS.get(session.state, _key(session, issue)) or Showing()


def _key(session: Session, issue: Item) -> str:
    return f"{issue.id} {session.actor.id}"
