"""Setting a routine off, and what came of each time."""

import secrets
from collections.abc import Iterable, Sequence
from typing import Annotated

from mustered.automation.routines import drift, firing_steps, routine_state
from mustered.automation.routines.drift import Drift
from mustered.automation.routines.routine_state import WEBHOOKS, Grant
from mustered.model.errors import NotFound, Refused
from mustered.model.frozen import frozen
from mustered.model.journals import Verdict
from mustered.model.routines import Firing, FiringStatus, Routine, Source, page_of
from mustered.model.runs import Receipt, Run, RunStatus
from mustered.registry.action import Doc, action
from mustered.rules.closing_lines import read_reply
from mustered.rules.permissions import Permission, require
from mustered.runs import limits
from mustered.store.disk.sqlite import atomic
from mustered.store.index import routines
from mustered.store.session import Session
from mustered.store.state import routine_firings, runs, slots
from mustered.store.state.records import CONNECTIONS
from mustered.store.state.runs import VERDICTS
from mustered.store.state.slots import Outcome
from mustered.tracker import shapes
from mustered.tracker.items.item_search import RunRecord, record_of
from mustered.tracker.shapes import Cursor, Done, Limit, Page
from mustered.tracker.sync import leadership


@frozen
class FiredRun(RunRecord):
    output: str | None
    """Its reply, without the journal."""
    note: str | None


@frozen
class FiringShape:
    id: str | None
    """None for a slot that was missed."""
    routine: str
    status: FiringStatus
    source: Source
    by: str | None
    created: str
    note: str | None
    """What it waits for, or how it ended."""
    seconds: int | None = None
    cost: float | None = None
    """Of the runs whose cost is known."""
    runs: Sequence[FiredRun] = ()


@frozen
class Results:
    runs: Sequence[RunRecord]
    """Oldest first."""
    drift: Drift | None


@frozen
class Webhook:
    path: str
    secret: str


@action(Permission.PERSON, "POST /routines/{name}/run 202")
def run_routine(session: Session, name: str) -> FiringShape:
    """Run a routine now, even a paused one. Agents' pauses and caps still hold."""
    routine = _live(session, name)
    if cause := firing_steps.hindrance(session, routine):
        raise Refused(f"{routine.name} cannot run: {cause}")
    with atomic(session.state):
        for waiting in (_shape(session, firing) for firing in routine_firings.unended(session.state, routine.name)):
            if waiting.status is FiringStatus.QUEUED and waiting.source is Source.PERSON:
                hint = f"to call it off: mustered routine cancel {routine.name}"
                raise Refused(f"{routine.name} is queued already. {waiting.note or ''}".strip(" ."), hint=hint)
        return _shape(session, firing_steps.fire(session, routine, Source.PERSON))


@action(Permission.READ, "GET /routines/{name}/firings")
def list_firings(session: Session, name: str, limit: Limit = 20, cursor: Cursor = None) -> Page[FiringShape]:
    """List a routine's firings and missed slots on this server, newest first."""
    db, offset, name = session.state, shapes.offset_of(cursor, limit), routines.named(session.view, name).name
    end, past = offset + limit if limit else None, slots.recent(db, f"routine:{name}", slots.KEPT)
    since = routine_state.last_removed(session, name) if past or routine_firings.count(db, name) else ""
    missed = [
        FiringShape(None, name, FiringStatus.MISSED, Source.SCHEDULE, None, slot.time, _why_missed(slot))
        for slot in past
        if slot.outcome in (Outcome.MISSED, Outcome.SKIPPED) and slot.time > since
    ]
    fired = routine_firings.latest(db, name, since, end)
    both: list[Firing | FiringShape] = [*fired, *missed]
    newest = sorted(both, key=lambda each: each.created.removesuffix("Z"), reverse=True)[offset:end]
    found = [_shape(session, each) if isinstance(each, Firing) else each for each in newest]
    return shapes.page(session.view, found, routine_firings.count(db, name, since) + len(missed), offset)


@action(Permission.READ, "GET /firings/{id}")
def get_firing(session: Session, id: str) -> FiringShape:
    """Get one firing, with its runs."""
    if firing := routine_firings.get(session.state, id):
        return _shape(session, firing)
    raise NotFound(f"there is no firing “{id}” here", hint="mustered routine show NAME")


@action(Permission.PERSON, "POST /routines/{name}/cancel", command="routine cancel NAME [FIRING]")
def cancel_routine(
    session: Session,
    name: str,
    id: Annotated[str | None, Doc("One firing; all that have not ended, unless given.")] = None,
) -> Done:
    """Stop a routine's firings, with the rest of their chains. For admins, and whoever started them."""
    name = routines.named(session.view, name).name
    with atomic(session.state):
        found = [firing for firing in routine_firings.unended(session.state, name) if id in (None, firing.id)]
        if not found:
            raise Refused(f"{name} has no {f'firing {id}' if id else 'firing'} that is queued or running")
        for firing in found:
            if firing.by != session.actor.handle:
                require(session.actor, Permission.ADMIN, "cancel a firing that they did not start")
            firing_steps.cancel(session, firing, f"Cancelled by {session.actor.handle}.")
    return Done(f"Cancelled {', '.join(firing.id for firing in found)}")


@action(Permission.READ, "GET /routines/{name}/results", command="routine drift NAME")
def get_routine_results(session: Session, name: str) -> Results:
    """Show what changed between a routine's last pass and its first failure, with its latest results."""
    routine = routines.named(session.view, name)
    past = drift.results(session, routine)
    return Results([record_of(receipt) for receipt in past], drift.explain(session, routine, past))


@action(Permission.OPERATOR, "POST /routines/{name}/webhook 201")
def create_routine_webhook(session: Session, name: str) -> Webhook:
    """Give a routine a webhook, or its webhook a new secret. The secret is shown only now."""
    routine, secret = _live(session, name), f"hook_{secrets.token_urlsafe(32)}"
    with atomic(session.state):
        routine_state.forget_removed(session)
        WEBHOOKS.put(session.state, routine.name, Grant(routine.agent, routine.sandbox), secret)
    return Webhook(f"/hooks{page_of(routine.name)}", secret)


@action(Permission.OPERATOR, "DELETE /routines/{name}/webhook")
def delete_routine_webhook(session: Session, name: str) -> Done:
    """Switch a routine's webhook off. Its secret stops working."""
    if not WEBHOOKS.get(session.state, name.lower()):
        raise NotFound(f"the routine “{name}” has no webhook here")
    WEBHOOKS.delete(session.state, name.lower())
    return Done(f"Switched off the webhook of {name.lower()}")


def outputs(session: Session, run_ids: Iterable[str | None]) -> dict[str, str]:
    """What routines' and skills' runs replied, for the feed."""
    found = filter(None, (runs.get(session.state, run_id) for run_id in set(run_ids)))
    return {run.id: read_reply(run.reply).output for run in found if run.errand and run.receipt and run.reply}


def _live(session: Session, name: str) -> Routine:
    leadership.require_lead(session)
    if not session.on_main:
        raise Refused("routines run from the workspace's own branch", hint="switch to it, or merge this one first")
    return routines.named(session.view, name)


def _why_missed(slot: slots.Slot) -> str | None:
    return f"{slot.note} (every slot since {slot.since})" if slot.since else slot.note


def _shape(session: Session, firing: Firing) -> FiringShape:
    found = runs.of_firing(session.state, firing)
    started = [run for run in found if run.started]
    status = firing.outcome or (FiringStatus.RUNNING if started else FiringStatus.QUEUED)
    note = firing.note if firing.outcome else waits_for(session, found)
    times, costs = ([n for run in started if (n := getattr(run, name)) is not None] for name in ("seconds", "cost"))
    return FiringShape(
        *(firing.id, firing.routine, status, firing.source, firing.by, firing.created, note),
        seconds=sum(times) if times else None,
        cost=sum(costs) if costs else None,
        runs=[_fired(session, run) for run in found if run.started or not run.ended],
    )


def _fired(session: Session, run: Run) -> FiredRun:
    record = record_of(Receipt.of(run, VERDICTS.get(session.state, run.id) or Verdict()))
    return FiredRun(**vars(record), output=run.reply and read_reply(run.reply).output, note=run.note)


def waits_for(session: Session, found: list[Run]) -> str | None:
    if not found:
        return "It waits for the firing before it."
    run = found[-1]
    if run.status is not RunStatus.QUEUED:
        return None
    if not (connection := CONNECTIONS.get(session.state, run.agent_id)):
        return f"It waits, since {run.agent} is not connected."
    if hold := limits.holding(session, run):
        return f"It waits: {hold.text}."
    can_start = connection.abilities.pulls_work or leadership.is_dispatching(session.workspace)
    return None if can_start else "It waits, since the server is not running."
