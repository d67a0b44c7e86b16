"""Defining routines, and handing their schedules to the scheduler."""

from collections.abc import Sequence
from datetime import datetime
from functools import partial
from typing import Annotated

from mustered.automation.routines import firing_steps, firings, routine_alerts, routine_state, sentries
from mustered.automation.routines.firings import FiringShape
from mustered.automation.routines.routine_state import WEBHOOKS, Memory
from mustered.automation.schedules import upcoming
from mustered.automation.schedules.timed import Skipped, Timed
from mustered.automation.schedules.upcoming import Moment, Timezone
from mustered.files import layouts, paths
from mustered.files.document import Document
from mustered.files.paths import Kind
from mustered.files.routines import written_checks
from mustered.files.schedules import timezone_name
from mustered.files.yaml_values import Bare, Value
from mustered.model.errors import Conflict, Invalid
from mustered.model.frozen import frozen
from mustered.model.names import optional_word
from mustered.model.routines import GOAL_ROUNDS, MOST_GOAL_ROUNDS, MOST_ITERATIONS, Routine, Source, page_of
from mustered.model.scorecards import parse_check
from mustered.registry.action import Doc, action
from mustered.rules.permissions import Permission
from mustered.runs import queue
from mustered.store.index import routines
from mustered.store.session import Session
from mustered.store.state import routine_firings, runs
from mustered.store.transaction import Transaction
from mustered.tracker import clashes, inputs, shapes
from mustered.tracker.clashes import Edit, Was
from mustered.tracker.modes import AT, PROPOSE
from mustered.tracker.shapes import Done, Page

Schedule = Annotated[
    str | None, Doc("As `weekdays at 08:00`, or five cron fields. Without one it runs only when asked.", in_tool="")
]
Skill = Annotated[str | None, Doc("A skill whose playbook the agent is given.", tool=False)]
Flag = Annotated[bool | None, Doc("", tool=False)]
Iterations = Annotated[int | None, Doc(f"Runs in a row over shared notes, up to {MOST_ITERATIONS}.", tool=False)]
Rounds = Annotated[int | None, Doc(f"Of a goal: {GOAL_ROUNDS} unless given, {MOST_GOAL_ROUNDS} at most.", tool=False)]
Checks = Annotated[Sequence[str] | None, Doc('Each as `[NAME] contains|not_contains|matches "TEXT"`.', tool=False)]
Notify = Annotated[Sequence[str] | None, Doc("The people who hear of changes and failures.", tool=False)]


@frozen
class RoutineShape:
    name: str
    path: str
    prompt: str
    agent: str
    schedule: str | None
    timezone: str | None
    when: str
    """Its triggers, in words."""
    next: Sequence[Moment]
    paused: bool
    webhook: str | None
    """Its path on this server."""
    webhook_held: str | None
    """Why it takes no deliveries until it has a new secret."""
    skill: str | None
    sandbox: bool
    sentry: bool
    iterations: int
    goal: bool
    rounds: int | None
    checks: Sequence[str]
    notify: Sequence[str]
    problem: str | None
    """Why it cannot run."""
    last: FiringShape | None


@frozen
class RoutineDetail(RoutineShape):
    notes: str | None
    memory: Memory | None


@action(Permission.READ, "GET /routines", AT, command="routine list")
def list_routines(session: Session) -> Page[RoutineShape]:
    """List the routines, each with its next times and its latest firing."""
    return shapes.page(session.view, [_shape(session, each) for each in routines.defined(session.view).values()])


@action(Permission.READ, "GET /routines/{name}", AT, command="routine show NAME")
def get_routine(session: Session, name: str) -> RoutineDetail:
    """Show a routine, with its notes, its latest firing and what it remembers as a sentry."""
    routine = routines.named(session.view, name)
    memory = sentries.memory(session, routine.name) if routine.sentry else None
    return RoutineDetail(
        **vars(_shape(session, routine)), notes=session.view.content(Kind.NOTES, routine.name), memory=memory
    )


@action(Permission.ADMIN, "POST /routines 201", PROPOSE, tool=True)
def create_routine(
    tx: Transaction,
    name: str,
    prompt: str,
    agent: str,
    schedule: Schedule = None,
    timezone: Timezone = None,
    paused: Flag = None,
    skill: Skill = None,
    sandbox: Flag = None,
    sentry: Flag = None,
    iterations: Iterations = None,
    goal: Flag = None,
    rounds: Rounds = None,
    checks: Checks = None,
    notify: Notify = None,
) -> RoutineShape:
    """Pin a prompt to an agent and a schedule. An agent must `propose` this."""
    name = inputs.name("-".join(name.split()))
    if name == "readme":
        raise Invalid("“readme” cannot be a routine's name")
    if tx.view.files(Kind.ROUTINE, name):
        raise Conflict(f"there is a routine {name} already", hint="edit it, or choose another name")
    people = [tx.actor.handle] if notify is None and not tx.view.member(tx.actor.handle).is_agent else notify
    fields = _words(tx, agent, skill, checks, people) | _timing(tx, None, schedule, timezone)
    fields |= _switches(paused=paused, sandbox=sandbox, sentry=sentry, goal=goal, iterations=iterations, rounds=rounds)
    tx.write({paths.routine(name): tx.revised(Document.new(layouts.ROUTINE, {}), fields, prompt)})
    tx.say(name, "add the routine")
    return _shape(tx, routines.named(tx.view, name))


@action(Permission.ADMIN, "PATCH /routines/{name}", PROPOSE)
def update_routine(
    tx: Transaction,
    name: str,
    prompt: str | None = None,
    was: Was = None,
    agent: str | None = None,
    schedule: Schedule = None,
    timezone: Timezone = None,
    paused: Flag = None,
    skill: Skill = None,
    sandbox: Flag = None,
    sentry: Flag = None,
    iterations: Iterations = None,
    goal: Flag = None,
    rounds: Rounds = None,
    checks: Checks = None,
    notify: Notify = None,
    was_checks: Annotated[str | None, Doc("The checks that you started from, one a line. Others' are merged.")] = None,
) -> RoutineShape:
    """Change, pause or resume a routine. What is left out stays, and an empty value clears."""
    old = routines.named(tx.view, name)
    path = routines.path_of(tx.view, old.name)
    listed = Edit(None if checks is None else "\n".join(checks), was_checks, "\n".join(map(str, old.checks)))
    prompt, lines = clashes.merged(path, prompt=Edit(prompt, was, old.prompt), checks=listed)
    fields = _words(tx, agent, skill, None if lines is None else [lines], notify) | _timing(tx, old, schedule, timezone)
    fields |= {"rounds": None} if goal is False else {}
    fields |= _switches(paused=paused, sandbox=sandbox, sentry=sentry, goal=goal, iterations=iterations, rounds=rounds)
    tx.edit(path, fields, prompt)
    new = routines.named(tx.view, name)
    changed = [key for key, value in vars(new).items() if value != getattr(old, key)]
    did = ("pause" if new.paused else "resume") + " the routine" if changed == ["paused"] else None
    tx.say(old.name, did or f"edit the routine's {', '.join(changed) or 'file'}")
    return _shape(tx, new)


@action(Permission.ADMIN, "DELETE /routines/{name}", PROPOSE, command="routine delete NAME")
def delete_routine(tx: Transaction, name: str) -> Done:
    """Delete a routine and its notes. Its firings are cancelled, and its receipts stay."""
    name = name.lower()
    if not tx.view.files(Kind.ROUTINE, name):
        routines.named(tx.view, name)
    tx.write({file.path: None for kind in (Kind.ROUTINE, Kind.NOTES) for file in tx.view.files(kind, name)})
    tx.say(name, "delete the routine")
    return Done(f"Deleted {name}")


def timed(session: Session) -> list[Timed]:
    return [
        Timed(
            key=f"routine:{name}",
            title=name,
            link=page_of(name),
            schedule=routine.schedule,
            fire=partial(_fire, routine),
            paused=routine.paused,
            path=routines.path_of(session.view, name),
            notify=routine.notify,
        )
        for name, routine in routines.defined(session.view).items()
        if routine.schedule
    ]


def _fire(routine: Routine, session: Session, _slot: datetime) -> str | None:
    """A slot waits behind a person's or a webhook's firing, but never behind another slot's, or they would pile up."""
    db = session.state
    for earlier in routine_firings.unended(db, routine.name):
        found = runs.of_firing(db, earlier)
        is_over = found and found[-1].ended and (found[-1].round or 1) >= routine.most_runs
        if earlier.source is Source.SCHEDULE and not is_over:
            waiting = firings.waits_for(session, found)
            if waiting and routine.sentry:
                routine_alerts.tell(
                    session, routine.name, f"The sentry {routine.name} cannot watch. {waiting}", once=earlier.id
                )
            reason = f"the previous firing has not ended. {waiting or ''}".strip(" .")
            raise Skipped(reason, queue.watchers(session, routine.name))
    return next((run.id for run in runs.of_firing(db, firing_steps.fire(session, routine, Source.SCHEDULE))), None)


def _words(
    tx: Transaction, agent: str | None, skill: str | None, checks: Sequence[str] | None, notify: Sequence[str] | None
) -> dict[str, Value]:
    fields: dict[str, Value] = {} if agent is None else {"agent": tx.view.agent(agent).handle}
    if skill is not None:
        fields["skill"] = playbook = inputs.skill(skill)
        if playbook and not tx.view.files(Kind.SKILL, playbook):
            raise Invalid(f"there is no playbook for the skill {playbook}", hint="write one first")
    if checks is not None:
        lines = (line for text in checks for line in text.split("\n") if line.strip())
        fields["checks"] = written_checks([parse_check(line) for line in lines])
    if notify is not None:
        people = [tx.view.member(inputs.assignee(tx, word) or word) for word in inputs.words(notify, "handle")]
        for member in filter(lambda member: member.is_agent, people):
            raise Invalid(f"{member.handle} is an agent, and only people are notified")
        fields["notify"] = [person.handle for person in people]
    return fields


def _timing(tx: Transaction, old: Routine | None, text: str | None, timezone: str | None) -> dict[str, Value]:
    if text is None and timezone is None:
        return {}
    kept = tx.document(routines.path_of(tx.view, old.name)) if old else Document.new(layouts.ROUTINE, {})
    before = optional_word(kept.text("schedule")), timezone_name(optional_word(kept.text("timezone")))
    text = before[0] if text is None else optional_word(text)
    timezone = before[1] if timezone is None else timezone_name(optional_word(timezone))
    if (text, timezone) == before:  # A time that has passed stands in the way of no other edit.
        return {}
    return {"schedule": upcoming.checked(tx, text, timezone).text if text else None, "timezone": timezone}


def _switches(**given: int | None) -> dict[str, Value]:
    """A default is left out of the file."""
    return {
        key: None if value is False or (key, value) == ("iterations", 1) else Bare(str(value).lower())
        for key, value in given.items()
        if value is not None
    }


def _shape(session: Session, routine: Routine) -> RoutineShape:
    view, name, schedule = session.view, routine.name, routine.schedule
    problem = firing_steps.hindrance(session, routine)
    has_webhook = WEBHOOKS.get(session.state, name) is not None
    triggers = (schedule and str(schedule.in_zone(view.settings.timezone)), has_webhook and "by webhook")
    return RoutineShape(
        **{key: getattr(routine, key) for key in ("name", "prompt", "agent", "paused", "skill", "notify")},
        **{key: getattr(routine, key) for key in ("sandbox", "sentry", "iterations", "goal")},
        path=routines.path_of(view, name),
        schedule=schedule.text if schedule else None,
        timezone=schedule.timezone if schedule else None,
        when=", and ".join(each for each in triggers if each) or "only when asked",
        next=upcoming.upcoming(session, schedule) if schedule and not (routine.paused or problem) else [],
        webhook=f"/hooks{page_of(name)}" if has_webhook else None,
        webhook_held=routine_state.repointed(session, routine),
        rounds=routine.rounds if routine.goal else None,
        checks=[str(check) for check in routine.checks],
        problem=problem,
        last=next(iter(firings.list_firings(session, name, limit=1).items), None),
    )
