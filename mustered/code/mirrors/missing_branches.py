"""A production or development branch that is gone from the repository. A mirror is given held and fetched."""

import shlex
from contextlib import suppress

from mustered.code.mirrors.mirror import Mirror
from mustered.model.code import MissingBranch, Repository
from mustered.model.errors import Refused, Unreachable
from mustered.model.runs import Run
from mustered.model.times import stamp
from mustered.runs import endings
from mustered.store.disk.sqlite import atomic
from mustered.store.session import Session
from mustered.store.state import repositories
from mustered.store.state.records import Table
from mustered.store.state.repositories import MISSING
from mustered.tracker.team import alerts

_RESTORED = Table("code restored", str)
"""When the release that took a development branch was merged, until the branch has its pull requests back."""


def check(mirror: Mirror) -> bool:
    """Make again what a release took, and note what stays gone. True where the forge's pull requests have changed."""
    try:
        return bool([repository for repository in mirror.boards.values() if _restore(mirror, repository)])
    finally:
        note(mirror)


def refuse(mirror: Mirror) -> None:
    """For what must not happen while any board's branch may go by a name that Mustered does not know."""
    check(mirror)
    for board in mirror.boards.keys() & mirror.session.view.boards.keys():
        if missing := MISSING.get(mirror.session.state, board):
            raise missing.refusal


def put_off(session: Session, run: Run, board: str) -> None:
    """A run that has no branch to work from goes back into the queue, where it is held."""
    if (missing := MISSING.get(session.state, board)) and missing.stops_runs:
        with atomic(session.state):
            endings.interrupt(session, run, f"It waits, since {missing.text}.")
        raise missing.refusal


def note(mirror: Mirror) -> None:
    session = mirror.session
    for board, repository in mirror.boards.items():
        missing, known = _missing(mirror, board, repository), MISSING.get(session.state, board)
        if missing is None and known:
            MISSING.delete(session.state, board)
        elif missing and missing != known:
            MISSING.put(session.state, board, missing)
            if board in session.view.boards and not (known and known.text == missing.text):
                text = f"{board}'s {'runs' if missing.stops_runs else 'releases'} wait: {missing.text}."
                once = f"missing branch {board} {stamp(session.now)}"
                alerts.alert(session, alerts.operators(session), text, once=once, page="/settings/repositories")


def _missing(mirror: Mirror, board: str, repository: Repository) -> MissingBranch | None:
    production, development = repository.production, repository.development
    stops_runs, texts, fix = not mirror.tip(development), [], f"mustered board repo {board}"
    if not mirror.tip(production):
        texts.append(f"no branch {production}, which is {board}'s production branch")
        fix += f" --production {shlex.quote(_successor(mirror, repository) or 'NAME')}"
    if stops_runs and repository.has_releases:
        seen = repositories.last_seen(mirror.session.state, repository.id, development)
        texts.append(f"no branch {development}, which is {board}'s development branch")
        texts[-1] += f" and was last at {seen[:10]}" if seen else ""
        fix += " --development NAME"
    return MissingBranch(f"the repository has {', and '.join(texts)}", fix, stops_runs) if texts else None


def _successor(mirror: Mirror, repository: Repository) -> str | None:
    with suppress(Unreachable):
        if (default := mirror.default_branch()) not in (repository.production, repository.development):
            return default
    return None


def _restore(mirror: Mirror, repository: Repository) -> bool:
    db, development, production = mirror.session.state, repository.development, repository.production
    key = f"{repository.id} {development}"
    if not (repository.has_releases and mirror.tip(production)):
        return False
    if not mirror.tip(development):
        _make_again(mirror, repository, key)
    if not (mirror.tip(development) and (since := _RESTORED.get(db, key))):
        return False
    known = {pull.number for pull in repositories.open_pulls(db, repository.id) if pull.base == development}
    mirror.forge.bring_back_pulls(development, production, since, known)
    _RESTORED.delete(db, key)
    return True


def _make_again(mirror: Mirror, repository: Repository, key: str) -> None:
    """Only where the branch went with all of it released. One that was renamed, or held more, was meant to go."""
    db, development = mirror.session.state, repository.development
    release = mirror.forge.merge_that_deleted(development, repository.production)
    if not (release and release.merged):
        return
    mirror.fetch_pull(release.number, release.head_commit)
    seen = repositories.last_seen(db, repository.id, development)
    if seen is None or mirror.objects.is_ancestor(seen, release.head_commit):
        _RESTORED.put(db, key, release.merged)
        with suppress(Refused):  # Then it is reported as missing.
            if not mirror.push(release.head_commit, development):
                mirror.fetch()
