"""Who may approve a release. The state holds that, since anyone can assign the task that asks for the approval."""

from mustered.code.mirrors import released_commits
from mustered.code.mirrors.mirror import Mirror
from mustered.code.pulls import pull_items
from mustered.model.changes import Verb
from mustered.model.code import Pull
from mustered.model.errors import Refused
from mustered.model.frozen import frozen
from mustered.model.items import Item
from mustered.model.members import Member
from mustered.rules import merge_rights
from mustered.rules.board_queries import tasks_of
from mustered.rules.permissions import Permission, allows
from mustered.store.conditions import blank, having
from mustered.store.index import timeline
from mustered.store.session import Session
from mustered.store.state import repositories
from mustered.store.state.records import Table
from mustered.tracker.team import alerts

_APPROVERS = Table("approver", str)
"""A member's permanent id, by the release and the id of an issue that it ships."""
_APPROVED = Table("approved", str)
"""The commit that was approved, by the release, the issue and its approver."""
_MOST_COMMITS = 100


@frozen
class _Ask:
    issue: Item
    approver: Member | None
    """None where they have left the team."""


def of_release(mirror: Mirror, pull: Pull) -> list[Member]:
    """One for each issue of an open release. On a hosted forge, its own rights decide."""
    return [ask.approver for ask in _asks(mirror, pull) if ask.approver]


def awaited(mirror: Mirror, pull: Pull) -> list[str]:
    """Those who have yet to approve. If all have, as when the merge failed, any of them tries again."""
    asks = _asks(mirror, pull)
    return sorted({ask.approver.handle for ask in _unapproved(mirror, pull, asks) or asks if ask.approver})


def approve(mirror: Mirror, pull: Pull) -> None:
    """Note the caller's approval, and refuse the merge while another's is missing. An admin's stands for all."""
    session, me = mirror.session, mirror.session.actor
    if allows(me, Permission.ADMIN):
        return
    asks = _asks(mirror, pull)
    for ask in (ask for ask in asks if ask.approver == me):
        _APPROVED.put(session.state, _approval_key(pull, ask), pull.head_commit)
    if not (missing := _unapproved(mirror, pull, asks)):
        return
    own = next(ask.issue for ask in asks if ask.approver == me)
    for ask in missing:
        if person := ask.approver or merge_rights.approver_for(session.view, ask.issue):
            text = f"{me.handle} approved {pull.name}, which also ships {ask.issue.ref} and waits for you."
            alerts.alert(session, [person], text, once=f"approve {_key(pull, ask.issue)}", item_id=own.id)
    who = ", ".join(f"{ask.approver.handle if ask.approver else 'an admin'} ({ask.issue.ref})" for ask in missing)
    raise Refused(
        f"your approval is noted, and {pull.name} still waits for {who}",
        hint="the last approval merges it, and so does an admin's",
    )


def _asks(mirror: Mirror, pull: Pull) -> list[_Ask]:
    """An issue whose release was closed unmerged is still in the development branch, and so ships with this one."""
    session, found = mirror.session, {}
    if pull.url or not (pull.is_release and pull.is_open):
        return []
    for each in (pull, *repositories.turned_down(session.state, pull)):
        for issue in pull_items.of(session, each):
            if issue.id not in found and (each is pull or _unreleased(mirror, issue)):
                found[issue.id] = _Ask(issue, of_issue(mirror, each, issue))
    return list(found.values())


def _unapproved(mirror: Mirror, pull: Pull, asks: list[_Ask]) -> list[_Ask]:
    """An approval lasts while the development branch moves on, unless its issue gains a commit."""

    def is_approved(ask: _Ask) -> bool:
        if not (ask.approver and (seen := _APPROVED.get(mirror.session.state, _approval_key(pull, ask)))):
            return False
        if not mirror.objects.is_ancestor(seen, pull.head_commit):
            return False
        newer = {str(commit.id) for commit in mirror.objects.commits(pull.head_commit, seen)}
        return newer.isdisjoint(_unreleased(mirror, ask.issue))

    return [ask for ask in asks if not is_approved(ask)]


def _unreleased(mirror: Mirror, issue: Item) -> list[str]:
    commits = repositories.commits_of(
        mirror.session.state, [issue.id, *_filed_tasks(mirror.session, issue)], _MOST_COMMITS
    )
    return [commit.id for commit in commits if commit.merged and not released_commits.is_live(mirror, commit.id)]


def of_issue(mirror: Mirror, pull: Pull | None, issue: Item) -> Member | None:
    """The one who was appointed, or else the one whom the rules choose."""
    session = mirror.session
    if pull and (appointed := _APPROVERS.get(session.state, _key(pull, issue))):
        return session.view.member_with_id(appointed)
    asker = None if pull and issue.id in repositories.items_of(session.state, pull) else session.actor
    return merge_rights.approver_for(
        session.view, issue, _filer(session, issue), asker, ships=bool(_unreleased(mirror, issue))
    )


def appoint(session: Session, pull: Pull, issue: Item, person: Member) -> None:
    _APPROVERS.put(session.state, _key(pull, issue), person.id)


def _filer(session: Session, issue: Item) -> str | None:
    """Whatever was edited since. A shallow clone may not reach back to the filing."""
    with timeline.current(session.workspace, session.view) as history:
        filings = history.page(timeline.of_items([issue.id]) & blank("field"), 0)
    filers = [entry.changes[0].author for entry in filings if entry.changes[0].verb is Verb.CREATED]
    return filers[-1] if filers else issue.created_by


def _filed_tasks(session: Session, issue: Item) -> set[str]:
    """The ids of its tasks, but for those that were moved under it."""
    tasks = {task.id for task in tasks_of(session.view, issue)}
    with timeline.current(session.workspace, session.view) as history:
        moves = history.page(timeline.of_items(list(tasks)) & having(field="parent"), 0)
    return tasks - {entry.changes[0].item_id for entry in moves}


def _approval_key(pull: Pull, ask: _Ask) -> str:
    return f"{_key(pull, ask.issue)} {ask.approver and ask.approver.id}"


def _key(pull: Pull, issue: Item) -> str:
    return f"{pull.repository} {pull.number} {issue.id}"
