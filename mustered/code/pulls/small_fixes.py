"""Asking for the release of a small fix once it has landed, so that no run is spent on that."""

from mustered.code.mirrors import released_commits
from mustered.code.mirrors.mirror import Mirror
from mustered.code.pulls import releases, repository_events, repository_refresh
from mustered.model.code import Outcome, Pull
from mustered.model.errors import Conflict, Refused
from mustered.model.items import Item
from mustered.rules.merge_rights import approver_for
from mustered.store.state import repositories
from mustered.tracker.team import alerts

LABEL = "small-fix"
_PULLS_READ = 32
"""Two full batches of the merge queue."""
_REFUSED = "unreleased"


def ask_for_releases(mirror: Mirror) -> None:
    """What is due follows from the pull requests, so a crash loses no request and repeats none."""
    session, repository = mirror.session, mirror.repository
    if not any(each.has_releases for each in mirror.boards.values()):
        return
    for pull in repositories.last_merged(session.state, repository.id, _PULLS_READ):
        for issue in () if pull.is_release or pull.reverts else repository_refresh.linked(session, pull):
            if _is_due(mirror, issue, pull):
                _ask(mirror, issue, pull)


def _is_due(mirror: Mirror, issue: Item, pull: Pull) -> bool:
    if issue.is_open or issue.parent or LABEL not in map(str.casefold, issue.labels):
        return False
    board = mirror.boards.get(issue.board)
    if not (board and board.has_releases and pull.base == board.development):
        return False
    for other in repositories.pulls_of(mirror.session.state, issue.id):
        if other.is_release and (other.is_open or _carried(mirror, other, pull)):
            return False
        if other.reverts and other.number > pull.number:
            return False
    was_refused = repository_events.count(mirror.session, pull, _REFUSED)
    return not (was_refused or released_commits.is_live(mirror, pull.landed_as))


def _carried(mirror: Mirror, release: Pull, pull: Pull) -> bool:
    """Also one that was closed unmerged: a person who said no is not asked again."""
    tip, objects = release.carried or release.head_commit, mirror.objects
    return not (objects.has(tip) and objects.has(pull.landed_as)) or objects.is_ancestor(pull.landed_as, tip)


def _ask(mirror: Mirror, issue: Item, pull: Pull) -> None:
    session = mirror.session
    try:
        releases.open_release(session, str(issue.name), f"{issue.ref} is a small fix. It landed with {pull.name}.")
    except (Refused, Conflict) as error:
        retry = f"Once that is mended, run `mustered pr release {issue.ref}`."
        text = f"The release of {issue.ref} could not be opened: {error.message.rstrip('.')}. {retry}"
        repository_events.about(session, pull, _REFUSED, Outcome.NOTE, text, lasting=True)
        if person := approver_for(session.view, issue, issue.created_by, ships=True):
            alerts.alert(
                session, [person], text, once=f"{_REFUSED} {issue.id} {pull.number}", page=f"/items/{issue.ref}"
            )
