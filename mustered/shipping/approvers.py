"""Who may approve a release. The state holds that, since anyone can assign the task that asks for the approval."""

from mustered.model.changes import Verb
from mustered.model.code import Pull
from mustered.model.items import Item
from mustered.model.members import Member
from mustered.rules import shipping
from mustered.rules.view import tasks_of
from mustered.shipping import released
from mustered.shipping.mirror import Mirror
from mustered.store import code, timeline
from mustered.store.listing import Condition
from mustered.store.records import Table
from mustered.store.session import Session

_APPROVERS = Table("approver", str)
"""A member's permanent id, by the release and the id of an issue that it ships."""
_MOST_COMMITS = 100


def of_release(mirror: Mirror, pull: Pull) -> list[Member]:
    """One for each issue of an open release. On GitHub, its own rights decide."""
    session = mirror.session
    if pull.url or not (pull.is_release and pull.is_open):
        return []
    issues = [issue for each in code.items_of(session.state, pull) for issue in session.view.matching(each)]
    return [found for issue in issues if (found := of_issue(mirror, pull, issue))]


def of_issue(mirror: Mirror, pull: Pull | None, issue: Item) -> Member | None:
    """The one who was appointed, or else the one whom the rules choose."""
    session = mirror.session
    if pull and (appointed := _APPROVERS.get(session.state, _key(pull, issue))):
        return next((member for member in session.view.members.values() if member.id == appointed), None)
    filer, tasks = _as_filed(session, issue)
    commits = code.commits_of(session.state, [issue.id, *tasks], _MOST_COMMITS)
    ships = any(commit.merged and not released.is_live(mirror, commit.id) for commit in commits)
    asker = None if pull and issue.id in code.items_of(session.state, pull) else session.actor
    return shipping.approver_for(session.view, issue, filer, asker, ships=ships)


def appoint(session: Session, pull: Pull, issue: Item, person: Member) -> None:
    _APPROVERS.put(session.state, _key(pull, issue), person.id)


def _as_filed(session: Session, issue: Item) -> tuple[str | None, set[str]]:
    """Who filed it, and the ids of the tasks that were filed under it, whatever was edited since."""
    tasks = {task.id for task in tasks_of(session.view, issue)}
    with timeline.current(session) as history:
        filings = history.page(timeline.of_items([issue.id]) & Condition("field IS NULL"), 0)
        moves = history.page(timeline.of_items(list(tasks)) & Condition("field = 'parent'"), 0)
    filers = [entry.changes[0].author for entry in filings if entry.changes[0].verb is Verb.CREATED]
    # A shallow clone may not reach back to the filing.
    return filers[-1] if filers else issue.created_by, tasks - {entry.changes[0].item_id for entry in moves}


def _key(pull: Pull, issue: Item) -> str:
    return f"{pull.repository} {pull.number} {issue.id}"
