"""The board's checks of a pull request, in the form in which a forge's are shown."""

from mustered.code.pulls import pull_items
from mustered.model.checks import CommandResult, Result
from mustered.model.code import Pull
from mustered.model.forges import Check, CheckOutcome, PullState
from mustered.store.session import Session
from mustered.store.state import merge_queue
from mustered.store.state.repositories import REPOSITORIES

UNCHECKED = "unchecked"


def of(session: Session, pull: Pull) -> tuple[list[Check], str | None]:
    """With a note, where there are none or they do not count."""
    db = session.state
    items = pull_items.of(session, pull)
    repository = next((found for item in items if (found := REPOSITORIES.get(db, item.board))), None)
    if repository is None or pull.state is PullState.CLOSED:
        return [], None
    last = merge_queue.checks_of(db, repository, pull)
    if pull.is_open and merge_queue.is_checked(repository, pull):
        if last is None:
            return [Check(name, name, CheckOutcome.PENDING, "", None) for name in repository.checks], None
    elif pull.is_open or not (last and last.report and pull.approved_in):  # A merge by hand has passed nothing.
        return [], UNCHECKED
    assert last
    shown = (
        [each for each in last.report.commands if each is not last.report.setup or each.result is not Result.PASSED]
        if last.report
        else []
    )
    return [_check(each) for each in shown], last.excuse


def _check(each: CommandResult) -> Check:
    outcome = CheckOutcome.PASSED if each.result.is_pass else CheckOutcome.FAILED
    return Check(each.command, each.command, outcome, each.log, None, each.result is Result.FLAKY)
