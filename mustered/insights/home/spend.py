"""What the last 24 hours have used of each daily cap."""

from collections.abc import Sequence
from datetime import timedelta

from mustered.model.connections import Limits
from mustered.model.frozen import frozen
from mustered.model.times import instant
from mustered.runs import limits
from mustered.store.session import Session
from mustered.store.state import runs
from mustered.store.state.runs import Usage

_UNITS = ("dollars", "tokens", "runs")


@frozen
class Cap:
    name: str
    """The limit that sets it."""
    unit: str
    used: float
    limit: float
    share: float
    """From 0 to 1, at which it holds runs."""


@frozen
class AgentSpend:
    agent: str
    used: Usage
    caps: Sequence[Cap]
    """Of dollars, tokens and runs."""


def today(session: Session) -> Usage:
    return runs.usage(session.state, _day_ago(session))


def of_everyone(session: Session, used: Usage) -> list[Cap]:
    return _caps(limits.limits(session), "daily", used)


def by_agent(session: Session) -> list[AgentSpend]:
    """Of the members that have run, whoever is nearest to a cap first."""
    allowed, used = limits.limits(session), runs.usage_by_agent(session.state, _day_ago(session))
    found = (
        AgentSpend(agent.handle, used[agent.id], _caps(allowed, "agent_daily", used[agent.id]))
        for agent in session.view.members.values()
        if agent.id in used
    )
    return sorted(found, key=lambda each: (-max(cap.share for cap in each.caps), -each.used.dollars))


def _caps(allowed: Limits, prefix: str, used: Usage) -> list[Cap]:
    def cap(unit: str) -> Cap:
        amount, limit = getattr(used, unit), getattr(allowed, name := f"{prefix}_{unit}")
        return Cap(name, unit, amount, limit, amount / limit if amount < limit else 1.0)

    return [cap(unit) for unit in _UNITS]


def _day_ago(session: Session) -> str:
    return instant(session.now - timedelta(days=1))
