"""What follows when a provider refuses a run, or an agent's runs keep failing: the pause, its length and its words."""

from datetime import timedelta

from mustered.model.connections import Connection, Pause
from mustered.model.runs import Failure, Run, RunFailed
from mustered.model.times import instant
from mustered.runs import connection_pauses, limits
from mustered.store.session import Session
from mustered.store.state import chat_threads
from mustered.store.state.records import PAUSES
from mustered.tracker.team import alerts

STATES = {
    Failure.RATE_LIMIT: "has reached a rate limit",
    Failure.OVERLOADED: "is overloaded or down",
    Failure.CREDITS: "is out of credits",
    Failure.SUBSCRIPTION: "has used up its subscription",
    Failure.AUTHENTICATION: "refused the key or login",
}
"""Each follows the provider's name."""
_BACK_OFFS = {Failure.RATE_LIMIT: (60, 3600), Failure.OVERLOADED: (60, 600), Failure.SUBSCRIPTION: (3600, 3600)}
"""In seconds: the wait where the provider names none, and the most that doubling makes of a wait."""
_LONGEST_WAIT_SECONDS = 8 * 24 * 3600


def in_words(source: str, error: RunFailed) -> str:
    """What a failure means, and then what was said."""
    return f"{source} {STATES[error.failure]} ({str(error).rstrip('.')})." if error.failure in STATES else str(error)


def pause_after(session: Session, run: Run, connection: Connection, error: RunFailed, refusals: int) -> None:
    """`refusals` is how many tries in a row on this connection have got nowhere."""
    failure, cause = error.failure, chat_threads.public_cause(run, error).rstrip(".")
    key = connection_pauses.key(failure, run.agent_id, connection)
    if failure in _BACK_OFFS:
        usual, most = _BACK_OFFS[failure]
        asked = min(max(error.wait_seconds or usual, 1), _LONGEST_WAIT_SECONDS)
        until = instant(session.now + timedelta(seconds=max(asked, min(asked * 2 ** (refusals - 1), most))))
        time = limits.clock_time(session, until)
        if failure is Failure.SUBSCRIPTION:
            reason = f"{connection.source}'s subscription is spent until {time} ({cause})"
        else:
            reason = f"{connection.label} {STATES[failure]}, and is tried again at {time} ({cause})"
        _pause(session, run, key, Pause(reason, until, failure=failure), once=f"paused {key} on {session.now:%F}")
    elif not (failure is Failure.CREDITS and connection_pauses.in_force(session, key)):  # Then a task holds it.
        _pause_until_mended(session, run, connection, failure, cause)


def _pause_until_mended(session: Session, run: Run, connection: Connection, failure: Failure, cause: str) -> None:
    key, where = connection_pauses.key(Failure.ERROR, run.agent_id, connection), f" on {connection.source}"
    if failure is Failure.ERROR and not connection.fallback:
        # The fault may be in the work and not in the connection, so no fallback is spent on it.
        key, where = run.agent_id, ""
    if not connection_pauses.in_force(session, key):
        why = f"it {STATES[failure]}" if failure in STATES else "its runs fail"
        provider = connection.provider if failure is Failure.AUTHENTICATION else None
        pause = Pause(f"{run.agent} is paused{where}, since {why} ({cause})", failure=failure, provider=provider)
        _pause(session, run, key, pause, once=f"paused {key} after {run.id}")


def _pause(session: Session, run: Run, key: str, pause: Pause, *, once: str) -> None:
    earlier = PAUSES.get(session.state, key)
    if earlier and earlier.until and pause.until and earlier.until > pause.until:
        return  # Another run was told to wait longer.
    PAUSES.put(session.state, key, pause)
    text = f"{pause.reason}."
    if key != run.agent_id and (other := connection_pauses.serving(session, run)):
        text += f" {run.agent} goes on with {other.label}."
    if not pause.until:
        text += " Give it a key that works." if pause.provider else " Mend that, then resume."
    page = limits.of_pause(session, pause, run.agent).page
    alerts.alert(session, alerts.operators(session), text, once=once, page=page)
