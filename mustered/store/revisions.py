"""Which commit a user means by a revision or a date."""

import re
from datetime import date, datetime, time, timedelta
from zoneinfo import ZoneInfo

from mustered.files import paths
from mustered.model.errors import Invalid, NotFound
from mustered.store.objects import Objects
from mustered.store.session import Session

_AGO = re.compile(r"(\d{1,4})[ .]?(minute|hour|day|week)s?[ .]ago")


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
    moment = _moment(when.strip().lower(), session.now.astimezone(ZoneInfo(session.view.settings.timezone)))
    if moment is None:
        try:
            return commit_named(session, objects, when)
        except NotFound:
            hint = "write a date as 2027-01-31, a time as 2027-01-31T09:30, `yesterday` or `3 days ago`"
            raise Invalid(f"“{when}” is neither a commit nor a date", hint=hint) from None
    commit = session.view.head
    while objects.commit(commit).commit_time > moment.timestamp():
        if not (parents := objects.parents(commit)):
            raise NotFound(f"this clone's history does not reach back to {when}", hint="`mustered log` shows its dates")
        commit = parents[0]
    return commit


def _moment(text: str, now: datetime) -> datetime | None:
    if ago := _AGO.fullmatch(text):
        return now - timedelta(**{f"{ago[2]}s": int(ago[1])})
    try:
        if text in ("today", "yesterday"):
            return datetime.combine(now.date() - timedelta(days=text == "yesterday"), time.max, now.tzinfo)
        if re.fullmatch(r"\d{4}-\d\d-\d\d", text):
            return datetime.combine(date.fromisoformat(text), time.max, now.tzinfo)
        moment = datetime.fromisoformat(text.upper()) if re.match(r"\d{4}-\d\d-", text) else None
    except ValueError:
        return None
    return moment and (moment if moment.tzinfo else moment.replace(tzinfo=now.tzinfo))
