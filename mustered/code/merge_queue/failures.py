"""Sending a pull request back to its author, for a conflict or a failed check."""

from mustered.code.mirrors.mirror import MergeConflict, Mirror
from mustered.code.pulls import repository_events
from mustered.model.checks import CommandResult, Result
from mustered.model.code import Outcome, Pull
from mustered.model.errors import Conflict, Refused
from mustered.store.session import Session


def of_conflict(mirror: Mirror, pull: Pull, clash: MergeConflict) -> tuple[Conflict, bool]:
    """The error for whoever tried to merge, and whether the item will be told."""
    session, key = mirror.session, f"conflict {pull.head_commit} {mirror.tip(pull.base)}"
    text = f"{pull.name.capitalize()} conflicts with {pull.base}: {clash}. Merge {pull.base} into {pull.head}."
    if repository_events.has_rounds_left(session, pull, "conflict"):
        repository_events.about(session, pull, key, Outcome.SEND_BACK, text)
    error = Conflict(f"{pull.name} conflicts with {pull.base}: {clash}. {fate(session, pull, key)}")
    return error, repository_events.is_waiting(session, pull, key)


def of_check(mirror: Mirror, pull: Pull, failure: CommandResult, base: str) -> tuple[Refused, bool]:
    """The same for a check that failed with the pull request merged into the commit `base`."""
    session, key = mirror.session, f"check {pull.head_commit}"
    text = f"Checks failed on {pull.name} at {pull.head_commit[:10]}, merged into {pull.base} at {base[:10]}."
    if not pull.is_release and not mirror.objects.is_ancestor(base, pull.head_commit):
        text += f" The branch is behind, so merge {pull.base} into it to see the same."
    text += with_log(failure)
    repository_events.about_failed_checks(session, pull, "check", text, alert_key=f"failing checks {pull.key}")
    error = Refused(f"checks failed on {pull.name}: {in_words(failure)}. {fate(session, pull, key)}")
    return error, repository_events.is_waiting(session, pull, key)


def in_words(failure: CommandResult) -> str:
    return f"{failure.command} {'was stopped' if failure.result is Result.STOPPED else 'failed'}"


def with_log(failure: CommandResult) -> str:
    return repository_events.quoted(f"$ {failure.command[:500]}\n{failure.log}")


def fate(session: Session, pull: Pull, news_key: str) -> str:
    """The same news sends a task back only once."""
    if pull.is_release:
        return "The issue's owner is told"
    if pull.reverts:
        return "Nothing was taken back"
    if repository_events.is_waiting(session, pull, news_key):
        return "It goes back to its author"
    return "Its author was told before, so send it back yourself"
