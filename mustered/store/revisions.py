"""Which commit a user means by a revision or a date."""

import re
from contextlib import suppress

from mustered.files import paths
from mustered.model import dates
from mustered.model.errors import Invalid, NotFound
from mustered.store.git.objects import Objects
from mustered.store.session import Session

_ALWAYS_A_DATE = r"\d{4}-\d\d-\d\d([t ].*)?|today|yesterday"
"""Anything else is first tried as a commit, since a tag may be 2027.01.31 and a short id 1234d."""


def commit_named(session: Session, objects: Objects, revision: str, *, or_from: str | None = None) -> str:
    """HEAD is the workspace's own, whichever worktree the command runs in.

    A commit that shares history with `or_from` counts even if it has deleted mustered.yml.
    """
    commit = objects.resolve(re.sub(r"^(HEAD|@)(?=$|[~^])", session.view.head, revision.strip() or "HEAD"))
    common = objects.merge_base(commit_named(session, objects, or_from), commit) if or_from is not None else None
    if not any(objects.blob(candidate, paths.SETTINGS) for candidate in (commit, common)):
        raise Invalid(f"“{revision}” is not a commit of a Mustered workspace", hint="it holds no mustered.yml")
    return commit


def commit_at(session: Session, objects: Objects, when: str) -> str:
    """A revision, or the last commit on the branch by a time. A day means its end, in the workspace's time zone."""
    if not re.fullmatch(_ALWAYS_A_DATE, when.strip().lower()):
        with suppress(NotFound):
            return commit_named(session, objects, when)
    now = session.local_now
    try:
        found = dates.read(when, now, dates.Toward.PAST)
    except Invalid as error:
        raise Invalid(f"“{when}” is neither a commit nor a date", hint=error.hint) from None
    moment = found.moment.replace(tzinfo=found.moment.tzinfo or now.tzinfo)
    commit = session.view.head
    while objects.commit(commit).commit_time > moment.timestamp():
        if not (parents := objects.parents(commit)):
            raise NotFound(f"this clone's history does not reach back to {when}", hint="`mustered log` shows its dates")
        commit = parents[0]
    return commit
