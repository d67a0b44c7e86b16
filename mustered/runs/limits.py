"""What keeps agents from running away. A brake holds work; it never drops any."""

import os
from dataclasses import replace
from datetime import timedelta
from math import ceil
from typing import Any

from mustered.model import ranges
from mustered.model.connections import Limits, Pause
from mustered.model.frozen import frozen
from mustered.model.runs import Run, RunStatus
from mustered.model.times import instant
from mustered.model.words import counted
from mustered.store.session import Session
from mustered.store.state import runs
from mustered.store.state.records import CONNECTIONS, LIMITS, PAUSES
from mustered.store.state.repositories import MISSING
from mustered.store.workspace import Workspace

EVERYONE = "*"
"""The key of the organization's pause. An agent's is its id, and a provider's is `provider NAME`."""
RATE_LIMITED = "rate limit"
"""The organization's other pause, kept apart so that its end does not lift a person's."""
_DAY = timedelta(days=1)
_UNATTENDED_SHARE = 0.75
_LEAST_FREE_BYTES = 1024**2
_LEAST_FREE_FILES = 100


@frozen
class Hold:
    text: str
    fix: str
    once: str | None = None
    """Set where a person has yet to be told. They are told once for each value."""


def limits(session: Session) -> Limits:
    chosen, lowered = LIMITS.all(session.state), session.view.settings.limits
    chosen.setdefault("concurrent_runs", Limits().concurrent_runs + _extra_slots(session))
    values: dict[str, Any] = {}
    for name, default in vars(Limits()).items():
        value = chosen.get(name, default)
        value = max(min(value, lowered.get(name, value)), ranges.of_limit(name).least)
        # A fraction in mustered.yml must not become 0.
        values[name] = ceil(value) if isinstance(default, int) else float(value)
    return Limits(**values)


def _extra_slots(session: Session) -> int:
    """Until an operator sets `concurrent_runs`, it makes room for every further slot that an agent was given."""
    with_several = CONNECTIONS.above(session.state, "parallel", 1)
    return sum(each.parallel - 1 for each in with_several if each.abilities.is_hosted)


def pause_of(session: Session, agent_id: str) -> Pause | None:
    connection, now = CONNECTIONS.get(session.state, agent_id), instant(session.now)
    for key in (EVERYONE, RATE_LIMITED, agent_id, f"provider {connection and connection.provider}"):
        pause = PAUSES.get(session.state, key)
        task_is_open = pause and (not pause.item_id or any(i.is_open for i in session.view.matching(pause.item_id)))
        if pause and task_is_open and (pause.until is None or pause.until > now):
            return pause
    return None


def is_disk_full(workspace: Workspace) -> bool:
    disk = os.statvfs(workspace.git_dir)
    # Some file systems report no totals.
    has_no_room = disk.f_bavail * disk.f_frsize < _LEAST_FREE_BYTES < disk.f_blocks * disk.f_frsize
    return has_no_room or disk.f_favail < _LEAST_FREE_FILES < disk.f_files


def holding(session: Session, run: Run) -> Hold | None:
    """What keeps a run from starting just now. Each of these lifts by itself, or by one command."""
    if pause := pause_of(session, run.agent_id):
        lifts = f"it resumes by itself at {pause.until[:16]}Z" if pause.until else "mustered resume"
        return Hold(pause.reason, "close that task" if pause.item_id else lifts)
    if is_disk_full(session.workspace):
        return Hold("the server's disk is full", "make room there")
    for item in session.view.matching(run.item_id) if run.item_id else ():
        if (missing := MISSING.get(session.state, item.board)) and missing.stops_runs:
            return Hold(missing.text, missing.fix)
    allowed, hour_ago = limits(session), instant(session.now - timedelta(hours=1))
    same = runs.usage(session.state, hour_ago, agent_id=run.agent_id, item_id=run.item_id, errand=run.errand)
    # The later rounds of a chain or a goal were asked for along with its first.
    is_asked_for = run.errand and ((run.round or 1) > 1 or not _is_unattended(run))
    if same.runs >= allowed.item_runs_per_hour and not is_asked_for:
        text = f"{run.agent} has run {counted(allowed.item_runs_per_hour, 'time')} on {run.subject} within an hour"
        return _capped(session, text, "item_runs_per_hour", f"{run.agent_id} {run.item_id}{run.errand}")
    return spent(session, run, starting=True) or _spoken_for(session, run)


def holding_all(session: Session, run: Run) -> Hold | None:
    """The part of `holding` that would keep any other run of its agent from starting too."""
    if pause_of(session, run.agent_id) or is_disk_full(session.workspace):
        return holding(session, run)
    return spent(session, replace(run, errand=""), starting=True) or _spoken_for(session, run)


def spent(session: Session, run: Run, *, starting: bool) -> Hold | None:
    """The daily caps. A run of unknown cost counts towards the other two."""
    allowed, since = limits(session), instant(session.now - _DAY)
    share = _UNATTENDED_SHARE if starting and _is_unattended(run) else 1
    for prefix, who, whose in (("", "the organization", {}), ("agent_", run.agent, {"agent_id": run.agent_id})):
        used = runs.usage(session.state, since, **whose)
        for unit in ("runs", "tokens", "dollars") if starting else ("tokens", "dollars"):
            name = f"{prefix}daily_{unit}"
            amount, cap = getattr(used, unit), getattr(allowed, name)
            if amount >= cap:
                return _capped(session, f"{who} has used its {counted(cap, unit[:-1])} for 24 hours", name, who)
            if amount >= cap * share:
                text = f"{who} has used {share:.0%} of its {counted(cap, unit[:-1])} for 24 hours"
                return _capped(session, f"{text}, and the rest is kept for items and people", name, f"{who} share")
    return None


def _spoken_for(session: Session, run: Run) -> Hold | None:
    """A cap stops all runs at once, and leaves each half done. So a further one starts only if something is likely to
    be left once the agent's runs under way have used as much as its average run."""
    if not (under_way := runs.running(session.state, run.agent_id)):
        return None
    allowed, since = limits(session), instant(session.now - _DAY)
    everyones, own = runs.usage(session.state, since), runs.usage(session.state, since, agent_id=run.agent_id)
    done = runs.usage(session.state, since, agent_id=run.agent_id, status=RunStatus.COMPLETED)
    for unit, so_far in (("tokens", [r.tokens for r in under_way]), ("dollars", [r.cost for r in under_way])):
        to_come = sum(max(getattr(done, unit) / max(done.runs, 1) - (used or 0), 0) for used in so_far)
        for name, used in ((f"daily_{unit}", everyones), (f"agent_daily_{unit}", own)):
            if getattr(used, unit) + to_come >= getattr(allowed, name):
                text = f"{run.agent}'s runs under way are likely to use what is left of {name}"
                return Hold(text, f"it goes on as they end, or: mustered limits --set {name}=N")
    return None


def _is_unattended(run: Run) -> bool:
    """A schedule or a webhook set it off. Those could otherwise use up every cap, day after day."""
    return bool(run.errand) and not all(reason.by_person for reason in run.reasons)


def dollars_left(session: Session, run: Run) -> float:
    """Runs that are under way at once draw on the same money, and the dispatcher stops them when it is spent."""
    allowed, since = limits(session), instant(session.now - _DAY)
    everyones, own = runs.usage(session.state, since), runs.usage(session.state, since, agent_id=run.agent_id)
    return max(min(allowed.daily_dollars - everyones.dollars, allowed.agent_daily_dollars - own.dollars), 0.01)


def runaway(session: Session, run: Run) -> str | None:
    """The breaker. Unlike the caps it does not lift by itself: a person has to look."""
    if run.errand:
        return None  # Its definition bounds its rounds.
    allowed = limits(session)
    if runs.usage(session.state, "", chain=run.chain, item_id=run.item_id).runs >= allowed.rounds_without_person:
        rounds = counted(allowed.rounds_without_person, "time")
        return f"agents have handed {run.ref} round {rounds} with no person involved"
    if len(runs.items_in_chain(session.state, run.chain) | {run.item_id}) > allowed.items_without_person:
        return f"agents have worked through {counted(allowed.items_without_person, 'item')} with no person involved"
    return None


def _capped(session: Session, text: str, name: str, who: str) -> Hold:
    fix = f"it goes on by itself as time passes, or: mustered limits --set {name}=N"
    return Hold(text, fix, once=f"{name} {who} {getattr(limits(session), name)} {session.now:%F}")
