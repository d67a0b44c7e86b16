"""What a card says of its pull request, and of a run that has failed."""

from mustered.code.pulls import pull_requests
from mustered.code.pulls.pull_requests import PullShape
from mustered.insights.home import failures
from mustered.model.frozen import frozen
from mustered.model.items import ItemShape
from mustered.model.names import link_id
from mustered.model.runs import Run
from mustered.store.session import Session
from mustered.store.state import repositories
from mustered.store.state.repositories import REPOSITORIES


@frozen
class News:
    pull: PullShape | None
    failed: Run | None


class NewsByItem:
    """Two queries find the items that have any, and only the cards that are on the page pay for more."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._with_pulls = repositories.items_with_open_pulls(session.state)
        self._failed = {run.item_id: run for run in reversed(failures.last_tries(session)) if run.item_id}

    def of(self, item: ItemShape) -> News | None:
        session, item_id = self._session, link_id(item.name) or ""
        failed = self._failed.get(item_id)
        pull = self._pull(item.board, item_id) if item_id in self._with_pulls else None
        failed = failed if failed and failures.is_unmended(session, failed) else None
        return News(pull, failed) if pull or failed else None

    def _pull(self, board: str, item_id: str) -> PullShape | None:
        db = self._session.state
        attached = REPOSITORIES.get(db, board)
        own = (pull for pull in repositories.pulls_of(db, item_id) if attached and pull.repository == attached.id)
        return next((pull_requests.shape(self._session, pull) for pull in own if pull.is_open), None)
