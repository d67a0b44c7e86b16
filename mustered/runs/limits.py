"""What keeps agents from running away. A brake holds work; it never drops any."""

import os
from dataclasses import replace
from datetime import datetime, timedelta
from math import ceil
from typing import Any
from zoneinfo import ZoneInfo

from mustered.model import ranges
from mustered.model.connections import Limits, Pause
from mustered.model.frozen import frozen
from mustered.model.members import Member
from mustered.model.runs import Failure, Run, RunStatus
from mustered.model.times import instant
from mustered.model.words import counted
from mustered.rules.readiness import Reason
from mustered.runs import connection_pauses
from mustered.store.session import Session
from mustered.store.state import runs
from mustered.store.state.records import CONNECTIONS, LIMITS
from mustered.store.state.repositories import MISSING
from mustered.store.workspace import Workspace

EVERYONE = "*"
"""The key of the organization's pause. An agent's is its id, and `connection_pauses` has the others."""
_HOUR, _DAY = timedelta(hours=1), timedelta(days=1)
_UNATTENDED_SHARE = 0.75
_LEAST_FREE_BYTES = 1024**2
_LEAST_FREE_FILES = 100
_BRIEFLY = {
    Failure.RATE_LIMIT: "rate limit",
    Failure.OVERLOADED: "provider down",
    Failure.SUBSCRIPTION: "subscription spent",
    Failure.CREDITS: "out of credits",
    Failure.AUTHENTICATION: "key refused",
    Failure.ERROR: "paused: runs fail",
}


@frozen
class Hold:
    text: str
    fix: str
    brief: str
    """A word or two, for a card."""
    page: str
    """Where in the web app it is mended."""
    until: str | None = None
    """When it lifts by itself."""
    once: str | None = None
    """Set where a person has yet to be told. They are told once for each value."""

    @property
    def reason(self) -> Reason:
        return Reason(self.text, self.fix, self.page)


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


def pause_of(session: Session, agent_id: str, run: Run | None = None) -> Pause | None:
    """A pause on one of the agent's connections does not count while another is free."""
    own = connection_pauses.in_force(session, EVERYONE) or connection_pauses.in_force(session, agent_id)
    return own or connection_pauses.holding_all(session, agent_id, run)


def of_pause(session: Session, pause: Pause, agent: str) -> Hold:
    """With what would lift it."""
    is_everyones = pause == connection_pauses.in_force(session, EVERYONE)
    fix, page = ("mustered resume", "/agents") if is_everyones else (f"mustered resume {agent}", f"/agents/{agent}")
    if task := next(iter(session.view.matching(pause.item_id)), None) if pause.item_id else None:
        fix, page = f"add credits, then close {task.ref}", f"/items/{task.ref}"
    elif pause.provider:
        fix, page = f"give it a key that works: mustered provider edit {pause.provider}", "/settings/providers"
    elif pause.until:
        fix = f"it goes on by itself, or try it now: {fix}"
    elif not pause.by_person:
        fix = f"mend that, check it with `mustered agent test {agent}`, then: {fix}"
    return Hold(pause.reason, fix, _BRIEFLY[pause.failure] if pause.failure else "paused", page, pause.until)


def clock_time(session: Session, moment: str) -> str:
    """In the workspace's time zone, and with its day unless that is today."""
    zone = ZoneInfo(session.view.settings.timezone)
    then, now = datetime.fromisoformat(moment).astimezone(zone), session.now.astimezone(zone)
    return f"{then:%H:%M %Z}" if then.date() == now.date() else f"{then:%H:%M %Z} on {then.day} {then:%b}"


def is_disk_full(workspace: Workspace) -> bool:
    disk = os.statvfs(workspace.git_dir)
    # Some file systems report no totals.
    has_no_room = disk.f_bavail * disk.f_frsize < _LEAST_FREE_BYTES < disk.f_blocks * disk.f_frsize
    return has_no_room or disk.f_favail < _LEAST_FREE_FILES < disk.f_files


def holding(session: Session, run: Run) -> Hold | None:
    """What keeps a run from starting just now. Each of these lifts by itself, or by one command."""
    if pause := pause_of(session, run.agent_id, run):
        return of_pause(session, pause, run.agent)
    if is_disk_full(session.workspace):
        return Hold("the server's disk is full", "make room there", "disk full", "/agents")
    for item in session.view.matching(run.item_id) if run.item_id else ():
        if (missing := MISSING.get(session.state, item.board)) and missing.stops_runs:
            return Hold(missing.text, missing.fix, "no repository", "/settings/repositories")
    allowed, hour_ago = limits(session), instant(session.now - _HOUR)
    work = {"agent_id": run.agent_id, "item_id": run.item_id, "errand": run.errand}
    same = runs.usage(session.state, hour_ago, **work)
    # The later rounds of a chain or a goal were asked for along with its first.
    is_asked_for = run.errand and ((run.round or 1) > 1 or not _is_unattended(run))
    if same.runs >= allowed.item_runs_per_hour and not is_asked_for:
        text = f"{run.agent} has run {counted(allowed.item_runs_per_hour, 'time')} on {run.subject} within an hour"
        until = _frees_at(session, allowed.item_runs_per_hour, "runs", _HOUR, work)
        return _capped(session, text, "item_runs_per_hour", f"{run.agent_id} {run.item_id}{run.errand}", until)
    return spent(session, run, starting=True) or _spoken_for(session, run)


def holding_all(session: Session, run: Run) -> Hold | None:
    """The part of `holding` that would keep any other run of its agent from starting too."""
    if pause_of(session, run.agent_id) or is_disk_full(session.workspace):
        return holding(session, run)
    return spent(session, replace(run, errand=""), starting=True) or _spoken_for(session, run)


def holding_agent(session: Session, agent: Member) -> Hold | None:
    """What would keep any run of this agent from starting."""
    any_run = Run("", RunStatus.QUEUED, agent.id, agent.handle, "", "", (), "", "", "")
    return holding_all(session, any_run)


def spent(session: Session, run: Run, *, starting: bool) -> Hold | None:
    """The daily caps. A run of unknown cost counts towards the other two."""
    allowed, since = limits(session), instant(session.now - _DAY)
    share = _UNATTENDED_SHARE if starting and _is_unattended(run) else 1
    for prefix, who, whose in (("", "the organization", {}), ("agent_", run.agent, {"agent_id": run.agent_id})):
        used = runs.usage(session.state, since, **whose)
        for unit in ("runs", "tokens", "dollars") if starting else ("tokens", "dollars"):
            name = f"{prefix}daily_{unit}"
            amount, cap = getattr(used, unit), getattr(allowed, name)
            if amount < cap * share:
                continue
            until, whole = _frees_at(session, cap * share, unit, _DAY, whose), counted(cap, unit[:-1])
            if amount >= cap:
                return _capped(session, f"{who} has used its {whole} for 24 hours", name, who, until)
            text = f"{who} has used {share:.0%} of its {whole} for 24 hours, and the rest is kept for items and people"
            return _capped(session, text, name, f"{who} share", until)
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
                fix = f"it goes on as they end, or: mustered limits --set {name}=N"
                return Hold(text, fix, "near a cap", "/settings/limits")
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


def _frees_at(session: Session, cap: float, unit: str, window: timedelta, whose: dict[str, str]) -> str | None:
    """When enough of what was used has left the window. A cap of 0 never lifts."""
    started = cap and runs.oldest_needed_for(session.state, cap, unit, instant(session.now - window), **whose)
    return instant(datetime.fromisoformat(started) + window) if started else None


def _capped(session: Session, text: str, name: str, who: str, until: str | None) -> Hold:
    fix = f"{'it goes on by itself as time passes, or: ' * bool(until)}mustered limits --set {name}=N"
    once = f"{name} {who} {getattr(limits(session), name)} {session.now:%F}"
    text += f", which holds its runs until {clock_time(session, until)}" if until else ""
    return Hold(text, fix, "cap reached", "/settings/limits", until, once)
