"""How many runs may be under way at once: on one item, for one agent, and on the server or its workers."""

from collections import defaultdict
from collections.abc import Iterable
from functools import cache, partial

from mustered.machines.worker_roster import WORKERS
from mustered.model.connections import Connection
from mustered.model.runs import Run, RunStatus
from mustered.model.words import counted
from mustered.rules.readiness import Reason
from mustered.runs import connection_pauses, limits
from mustered.store.session import Session
from mustered.store.state import agent_connections, runs
from mustered.store.state.records import CONNECTIONS

SLOTS_OFFERED = 4
"""What a hint proposes for an agent that has one."""


class Slots:
    """Those that are taken just now. `leaving` are runs that have ended, but may still be using their folders."""

    def __init__(self, session: Session, leaving: Iterable[Run] = ()) -> None:
        self._connection_of = cache(partial(CONNECTIONS.get, session.state))
        self._session, self._is_hosted = session, cache(self._would_be_hosted)
        self._of_agent: defaultdict[str, list[Run]] = defaultdict(list)
        self._on_work = {_work(run): run for run in leaving}
        self.most_hosted = limits.limits(session).concurrent_runs
        self._hosted = 0
        for run in runs.find(session.state, RunStatus.RUNNING):
            self.take(run)

    def take(self, run: Run) -> None:
        self._of_agent[run.agent_id].append(run)
        self._on_work[_work(run)] = run
        self._hosted += run.abilities.is_hosted if run.runtime else self._is_hosted(run.agent_id)

    def on_same_work(self, run: Run) -> Run | None:
        """An item has one run at a time, whoever's it is. So has an agent's errand, whose runs share a folder."""
        return self._on_work.get(_work(run))

    def filling(self, agent_id: str) -> list[Run]:
        """The agent's runs, if they leave it no free slot."""
        under_way = self._of_agent[agent_id]
        return under_way if len(under_way) >= self.parallel(agent_id) else []

    def lacks_room(self, agent_id: str) -> bool:
        """Whether the limit `concurrent_runs` holds the agent's next run."""
        return self._hosted >= self.most_hosted and self._is_hosted(agent_id)

    def has_one_for(self, agent_id: str) -> bool:
        return not (self.filling(agent_id) or self.lacks_room(agent_id))

    def parallel(self, agent_id: str) -> int:
        connection = self._connection_of(agent_id)
        return connection.parallel if connection else 1

    def _would_be_hosted(self, agent_id: str) -> bool:
        found = agent_connections.of_agent(self._session.state, agent_id)
        connection = connection_pauses.first_free(self._session, agent_id, found) or self._connection_of(agent_id)
        return bool(connection and connection.abilities.is_hosted)


def ceiling(session: Session, connection: Connection) -> Reason | None:
    """What keeps an agent with this connection from ever using all of its slots."""
    wanted = connection.parallel
    if wanted == 1 or not connection.abilities.is_hosted:
        return None
    if (most := limits.limits(session).concurrent_runs) < wanted:
        return more_room(session, f"the limit concurrent_runs allows only {counted(most, 'run')} at once", wanted)
    on_workers = sum(worker.slots for worker in WORKERS.all(session.state).values() if worker.connected)
    if 0 < on_workers < wanted:
        text = f"the workers have room for only {counted(on_workers, 'run')} at once"
        return Reason(text, "add a worker, or start one with a higher --concurrency", "/settings/workers")
    return None


def more_room(session: Session, text: str, wanted: int) -> Reason:
    if session.view.settings.limits.get("concurrent_runs", wanted) < wanted:
        return Reason(text, "raise concurrent_runs under `limits` in mustered.yml", "/settings/limits")
    return Reason(text, f"mustered limits --set concurrent_runs={wanted}", "/settings/limits")


def _work(run: Run) -> str:
    return run.item_id or f"{run.agent_id} {run.errand}"
