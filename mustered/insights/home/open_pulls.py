"""The open pull requests of every board, sorted by whose turn it is. None of this uses the network."""

from collections.abc import Sequence

from mustered.code.checks import weakened_checks
from mustered.code.diffs import changes
from mustered.code.merge_queue import order, red_branches
from mustered.code.mirrors.mirror import Mirror
from mustered.code.pulls import pull_items, pull_requests, release_contents
from mustered.code.pulls.pull_requests import PullShape
from mustered.code.pulls.release_contents import Contents
from mustered.code.reviews.gates import Awaited
from mustered.insights.home import failures
from mustered.insights.home.failures import FailureShape
from mustered.insights.home.needs import Needs
from mustered.model.checks import ReviewWarning
from mustered.model.code import Pull
from mustered.model.frozen import frozen
from mustered.store.index import lists
from mustered.store.session import Session
from mustered.store.state import repositories
from mustered.store.state.merge_queue import RED_BRANCHES
from mustered.store.state.repositories import REPOSITORIES
from mustered.tracker.reviews import remarks


@frozen
class OpenPulls:
    failed: Sequence[FailureShape]
    merging: Sequence[Pull]
    others: Sequence[Pull]
    """They are in neither of those, and do not wait for the reader."""


@frozen
class Size:
    files: int
    added: int
    removed: int


@frozen
class ReviewAsk(Awaited):
    size: Size
    warnings: Sequence[ReviewWarning]
    """Where it removes tests or alters how the checks run."""
    drafts: int
    """Your line comments, which your review would send."""


@frozen
class ReleaseAsk:
    pull: PullShape
    ships: Contents | None


@frozen
class Trouble:
    """What keeps everything on a board from landing."""

    board: str
    text: str
    fix: str | None


def of(session: Session, waiting: Needs) -> OpenPulls:
    db = session.state
    attached = {each.id for key, each in REPOSITORIES.all(db).items() if key in session.view.boards}
    found = (pull for repository in sorted(attached) for pull in repositories.open_pulls(db, repository))
    every = sorted((pull for pull in found if pull_items.of(session, pull)), key=lambda p: p.opened, reverse=True)
    reviewed = {(each.pull.number, each.pull.commit) for each in waiting.reviews}
    rest = {p.key: p for p in every if (p.number, p.head_commit) not in reviewed and p not in waiting.releases}
    merging = [rest.pop(approval.key) for approval in order.queued(session) if approval.key in rest]
    failed = {key: failure for key, pull in rest.items() if (failure := failures.of_pull(session, pull))}
    return OpenPulls([*failed.values()], merging, [pull for key, pull in rest.items() if key not in failed])


def review_ask(session: Session, awaited: Awaited) -> ReviewAsk:
    own = repositories.pulls_of(session.state, *lists.ids(session.view, lists.picked("ref", [awaited.ref])))
    pull = max(own, key=lambda pull: (pull.number == awaited.pull.number, pull.head_commit == awaited.pull.commit))
    mirror = _mirror(session, pull)
    change = changes.between(mirror, pull.base_commit, pull.head_commit)
    size = Size(len(change.files), change.added, change.removed)
    warnings = weakened_checks.warnings(mirror, pull.base_commit, pull.head_commit)
    drafts = sum(each.member_id == session.actor.id for each in remarks.drafts(session, pull))
    return ReviewAsk(**vars(awaited), size=size, warnings=warnings, drafts=drafts)


def release_ask(session: Session, pull: Pull) -> ReleaseAsk:
    ships = release_contents.of_release(_mirror(session, pull), pull)
    return ReleaseAsk(pull_requests.shape(session, pull), ships)


def troubles(session: Session) -> list[Trouble]:
    attached = REPOSITORIES.all(session.state)
    causes = (
        (board, red_branches.in_words(session, red, attached[board].development))
        for board, red in RED_BRANCHES.all(session.state).items()
        if board in attached and board in session.view.boards
    )
    return [Trouble(board, cause.text, cause.hint) for board, cause in causes]


def _mirror(session: Session, pull: Pull) -> Mirror:
    """Not by its item's board, since a commit can move the item to one that has no repository."""
    attached = REPOSITORIES.all(session.state).values()
    return Mirror(session, next(each for each in attached if each.id == pull.repository))
