"""A routine has no id that a commit could not copy. So history says when a name has passed to another routine."""

from mustered.model.changes import Topic, Verb
from mustered.model.frozen import frozen
from mustered.model.routines import Routine, page_of
from mustered.model.times import instant
from mustered.store.disk.sqlite import atomic, get_meta, set_meta
from mustered.store.index import routines, timeline
from mustered.store.session import Session
from mustered.store.state.records import Table
from mustered.tracker.team import alerts


@frozen
class Grant:
    """Where an operator agreed to send a webhook's payloads."""

    agent: str
    sandbox: bool


@frozen
class Memory:
    """What a sentry saw last."""

    line: str | None = None
    since: str = ""
    unchanged: int = 0
    """Runs that repeated the line."""
    malformed: int = 0
    """Replies in a row that had none."""


WEBHOOKS = Table("webhook", Grant, admits=True)
MEMORIES = Table("sentry", Memory)
POSTED = Table("slack-routine", str)
"""Those whose results an operator has sent to the results channel, each with the last firing that was dealt with."""
_SEEN = "routines seen"


def last_removed(session: Session, name: str) -> str:
    """Whatever is older than this belongs to an earlier routine of that name. It sorts before its second's instants."""
    with timeline.current(session.workspace, session.view) as history:
        removals = history.page(timeline.of_event(Topic.ROUTINE, Verb.DELETED, name), 1)
    return removals[0].time.removesuffix("Z") if removals else ""


def repointed(session: Session, routine: Routine) -> str | None:
    """Why its webhook is held. Anyone who can commit could otherwise hand the payloads to an agent of their choice."""
    grant = WEBHOOKS.get(session.state, routine.name)
    if grant is None or grant == Grant(routine.agent, routine.sandbox):
        return None
    return f"its webhook's secret was made for {grant.agent} {'with' if grant.sandbox else 'without'} the sandbox"


def remembered(session: Session) -> set[str]:
    db = session.state
    return {*WEBHOOKS.keys(db), *POSTED.keys(db), *(name for name, seen in MEMORIES.all(db).items() if seen.line)}


def forget_removed(session: Session) -> None:
    """Drop what the state holds for each routine that has gone. Call this before any of it is read or written."""
    from mustered.store.git.objects import Objects

    db, workspace = session.state, session.workspace.on(session.workspace.main_branch(session.view.settings))
    with atomic(db):
        seen, head, names = get_meta(db, _SEEN), workspace.head(), remembered(session)
        if seen == head:
            return
        objects = Objects(workspace.git_dir)
        for name in names - (routines.lasting(objects, seen, head) if names else set()):
            MEMORIES.put(db, name, Memory(since=instant(session.now)))
            POSTED.delete(db, name)
            if WEBHOOKS.get(db, name):
                WEBHOOKS.delete(db, name)
                text = f"The routine {name} was removed or replaced, so its webhook's secret no longer works."
                alerts.alert(session, alerts.operators(session), text, once=f"webhook {name} {head}")
        for routine in routines.defined(session.view).values():
            if cause := repointed(session, routine):
                text = f"The routine {routine.name} takes no deliveries until it has a new secret: {cause}."
                once = f"webhook {routine.name} {cause} {routine.agent} {routine.sandbox} {session.now:%F}"
                alerts.alert(session, alerts.operators(session), text, once=once, page=page_of(routine.name))
        set_meta(db, _SEEN, head)
