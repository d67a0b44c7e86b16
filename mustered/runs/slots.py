"""How many runs may be under way at once: on one item, for one agent, and on the server or its workers."""

from collections import defaultdict
from collections.abc import Iterable

from mustered.model.runs import Run, RunStatus
from mustered.runs import limits
from mustered.store.session import Session
from mustered.store.state import runs
from mustered.store.state.records import CONNECTIONS


class Slots:
    """Those that are taken just now. `leaving` are runs that have ended, but may still be using their folders."""

    def __init__(self, session: Session, leaving: Iterable[Run] = ()) -> None:
        self._connections = CONNECTIONS.all(session.state)
        self._of_agent: defaultdict[str, list[Run]] = defaultdict(list)
        self._on_work = {_work(run): run for run in leaving}
        self.most_hosted = limits.limits(session).concurrent_runs
        self._hosted = 0
        for run in runs.find(session.state, RunStatus.RUNNING):
            self.take(run)

    def take(self, run: Run) -> None:
        self._of_agent[run.agent_id].append(run)
        self._on_work[_work(run)] = run
        self._hosted += self._is_hosted(run.agent_id)

    def on_same_work(self, run: Run) -> Run | None:
        """An item has one run at a time, whoever's it is. So has an agent's errand, whose runs share a folder."""
        return self._on_work.get(_work(run))

    def filling(self, agent_id: str) -> list[Run]:
        """The agent's runs, if they leave it no free slot."""
        connection, under_way = self._connections.get(agent_id), self._of_agent[agent_id]
        return under_way if len(under_way) >= (connection.parallel if connection else 1) else []

    def lacks_room(self, agent_id: str) -> bool:
        """Whether the limit `concurrent_runs` holds the agent's next run."""
        return self._is_hosted(agent_id) and self._hosted >= self.most_hosted

    def has_one_for(self, agent_id: str) -> bool:
        return not (self.filling(agent_id) or self.lacks_room(agent_id))

    def _is_hosted(self, agent_id: str) -> bool:
        connection = self._connections.get(agent_id)
        return bool(connection and connection.abilities.is_hosted)


def _work(run: Run) -> str:
    return run.item_id or f"{run.agent_id} {run.errand}"
