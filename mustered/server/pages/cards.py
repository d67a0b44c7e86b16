"""What a card says of its runs and its pull request. Only the cards that are on the page are looked into."""

from propcache.api import cached_property

from mustered.code.pulls import pull_requests
from mustered.code.pulls.pull_requests import PullShape
from mustered.insights.home import failures
from mustered.model.frozen import frozen
from mustered.model.items import ItemShape
from mustered.model.names import link_id
from mustered.model.runs import Run, RunStatus
from mustered.rules.readiness import Reason
from mustered.runs import queue, run_actions, why_waiting
from mustered.runs.run_actions import RunShape
from mustered.runs.slots import Slots
from mustered.store.index import lists
from mustered.store.session import Session
from mustered.store.state import repositories, runs
from mustered.store.state.repositories import REPOSITORIES


class RunsByRef:
    """For each item the run to show: the one under way, or else one that waits."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._ids = lists.ids_by_ref(session.view, lists.picked("id", runs.items_with_unended(session.state)))

    def __contains__(self, ref: str) -> bool:
        return ref in self._ids

    def get(self, ref: str) -> RunShape | None:
        if ref not in self:
            return None
        found = runs.find(self._session.state, *queue.WAITING, RunStatus.RUNNING, item_id=self._ids[ref])
        run = max(found, key=lambda run: run.status is RunStatus.RUNNING, default=None)
        return run_actions.run_shape(self._session, run) if run else None

    def lacks_only_a_slot(self, shown: RunShape) -> Reason | None:
        run = runs.get(self._session.state, shown.id)
        return why_waiting.lacks_only_a_slot(self._session, run, self._slots) if run else None

    def brake(self, shown: RunShape) -> why_waiting.Wait | None:
        run = runs.get(self._session.state, shown.id)
        return why_waiting.for_a_brake(self._session, run) if run else None

    @cached_property
    def _slots(self) -> Slots:
        return Slots(self._session)


@frozen
class News:
    pull: PullShape | None
    failed: Run | None


class NewsByItem:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._with_pulls = repositories.items_with_open_pulls(session.state)
        self._failed = {item_id: run_id for run_id, item_id in reversed(failures.last_tries(session).items())}

    def of(self, item: ItemShape) -> News | None:
        item_id = link_id(item.name) or item.ref
        pull = self._pull(item.board, item_id) if item_id in self._with_pulls else None
        failed = failures.unmended(self._session, self._failed[item_id]) if item_id in self._failed else None
        return News(pull, failed) if pull or failed else None

    def _pull(self, board: str, item_id: str) -> PullShape | None:
        db = self._session.state
        attached = REPOSITORIES.get(db, board)
        own = (pull for pull in repositories.pulls_of(db, item_id) if attached and pull.repository == attached.id)
        return next((pull_requests.shape(self._session, pull) for pull in own if pull.is_open), None)
