"""A run under way that waits for its provider: how long it may, and what people are told meanwhile."""

from datetime import timedelta

from mustered.model.connections import Preset
from mustered.model.frozen import frozen
from mustered.model.runs import Run, RunStatus
from mustered.model.times import instant
from mustered.runs import connection_pauses, limits, wait_time
from mustered.runs.slots import Slots
from mustered.store.session import Session
from mustered.store.state import agent_connections, runs
from mustered.store.state.records import Table
from mustered.store.state.runs import Said

SILENCE_SECONDS = 45
"""After this long without an answer, the run says so. The call goes on."""
CALL_SECONDS = 600
"""After this long, the call is given up and its provider counts as down."""
MOST_SECONDS = 300
"""For one call to the model, over all of its tries."""
_BEFORE_GIVING_WAY = 60
_WITH_NOTHING_TO_LOSE = 15


@frozen
class ProviderWait:
    text: str
    until: str | None = None
    """When it tries again. None while a call is still open."""
    for_first_step: bool = False
    """Nobody will end it: it is over once the run has reported anything."""


_WAITS = Table("provider wait", ProviderWait)


def of(session: Session, run: Run) -> ProviderWait | None:
    wait = _WAITS.get(session.state, run.id)
    return None if wait and wait.for_first_step and _has_begun(run) else wait


def begin(session: Session, run: Run, text: str, seconds: float | None) -> None:
    """It tries again after `seconds`, which are added to its time limit. With None, a call is still open."""
    end(session, run.id)
    until = instant(session.now + timedelta(seconds=CALL_SECONDS - SILENCE_SECONDS if seconds is None else seconds))
    time = limits.clock_time(session, until)
    if seconds is None:
        _WAITS.put(session.state, run.id, ProviderWait(f"{text}, and is given until {time}"))
    else:
        _WAITS.put(session.state, run.id, ProviderWait(f"{text}, so the run waits and tries again at {time}", until))
        wait_time.begin(session, run.id, seconds)


def end(session: Session, run_id: str) -> None:
    if wait := _WAITS.get(session.state, run_id):
        _WAITS.delete(session.state, run_id)
        if wait.until:
            wait_time.end(session, run_id)


def is_worth_it(session: Session, run: Run, seconds: float) -> bool:
    """Whether a run should wait this long in all. It gives way early to a fallback, or to work that needs its room."""
    if seconds <= (_BEFORE_GIVING_WAY if run.steps else _WITH_NOTHING_TO_LOSE):
        return True
    if seconds >= MOST_SECONDS or run.is_test or run.is_chat:  # A chat is told of a pause, and not of a wait.
        return False
    return not (connection_pauses.another_for(session, run) or _keeps_others_out(session, run))


def note_silent_clis(session: Session) -> None:
    """A coding CLI makes its own calls, so only its silence shows that nothing answers them."""
    db, long_ago = session.state, instant(session.now - timedelta(seconds=SILENCE_SECONDS))
    for run in runs.find(db, RunStatus.RUNNING):
        if not run.abilities.starts_a_program or _has_begun(run) or _WAITS.get(db, run.id):
            continue
        connection, briefed = agent_connections.of_run(db, run), runs.transcript(db, run.id, limit=1)
        if connection and connection.preset is not Preset.PLAIN and briefed and briefed[0].time <= long_ago:
            since, end = (limits.clock_time(session, time or "") for time in (briefed[0].time, run.expires))
            text = f"{run.provider} has had no answer from its model since {since}, and is given until {end}"
            _WAITS.put(db, run.id, ProviderWait(text, for_first_step=True))
            runs.record(db, run.id, instant(session.now), Said.NOTE, f"{text}.")


def _has_begun(run: Run) -> bool:
    return bool(run.steps or run.tokens or run.finished)


def _keeps_others_out(session: Session, run: Run) -> bool:
    """Runs that wait would otherwise fill `concurrent_runs`, and so hold the agents on every other provider."""
    db, slots, now = session.state, Slots(session), instant(session.now)
    for agent_id in runs.agent_ids(db, RunStatus.QUEUED):
        if slots.lacks_room(agent_id) and not slots.filling(agent_id):
            others = (connection_pauses.serving(session, other) for other in runs.queued(db, [agent_id], now, 1))
            if any(other and (other.source, other.model) != (run.provider, run.model) for other in others):
                return True
    return False
