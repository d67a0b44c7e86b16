"""Telling a person that a merge waits for their verdict, and pressing as for a question when it goes on waiting."""

from datetime import datetime, timedelta

from mustered.code.reviews import gates
from mustered.code.reviews.gates import Ask, Need
from mustered.messaging import reminders
from mustered.model.times import instant
from mustered.model.words import sentence
from mustered.runs.reviews import verdicts
from mustered.store.session import DAEMON, Session
from mustered.store.state.records import Table
from mustered.store.workspace import Workspace
from mustered.tracker.team import alerts

KEY = r"review (.+) (\S+) \d"
"""Of its notices: the wait, since when it has lasted, and the step."""
_SINCE = Table("review wait", str)
_HOURS = (0, reminders.REMIND_HOURS, reminders.ESCALATE_HOURS)
_IDLE_SECONDS = 3600.0


def chore(workspace: Workspace) -> float:
    with Session.open(workspace, DAEMON) as session:
        verdicts.forget_ended(session)
        asks = {_key(ask): ask for ask in gates.asks(session) if ask.need in (Need.SECOND_LOOK, Need.APPROVAL)}
        for key in _SINCE.keys(session.state) - asks.keys():
            _SINCE.delete(session.state, key)
        due = [moment for ask in asks.values() if (moment := _press(session, ask))]
        return min([*((moment - session.now).total_seconds() for moment in due), _IDLE_SECONDS])


def waits_since(session: Session, key: str) -> str | None:
    return _SINCE.get(session.state, key)


def _key(ask: Ask) -> str:
    return f"{ask.pull.key} {ask.need} {ask.person.id}"


def _press(session: Session, ask: Ask) -> datetime | None:
    """Take the latest step that is due, and return the time of the next. Each person hears of a step once."""
    if not (since := waits_since(session, _key(ask))):
        _SINCE.put(session.state, _key(ask), since := instant(session.now))
    times = [datetime.fromisoformat(since) + timedelta(hours=hours) for hours in _HOURS]
    step = sum(moment <= session.now for moment in times[1:])
    item, people = ask.item, [ask.person]
    about = f"{ask.pull.name} for “{item.marked_title}”"
    if step == len(_HOURS) - 1:
        people = reminders.next_in_charge(session, item, asked=ask.person.handle)
        text = f"{ask.person.handle} has not reviewed {about} in {_HOURS[step]} hours. Any person can merge it."
    else:
        waits = f"has waited {_HOURS[step]} hours" if step else "waits"
        text = f"{sentence(about)} {waits} for your review. {ask.why}."
    if step or item.assignee != ask.person.handle:  # Its reviewer was told of the hand-off.
        page, once = f"/items/{item.ref}/pulls/{ask.pull.number}", f"review {_key(ask)} {since} {step}"
        alerts.alert(session, people, text, once=once, item_id=item.id, page=page)
    return next(iter(times[step + 1 :]), None)
