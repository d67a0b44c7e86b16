"""Taking a landed task back, through the merge queue.

What to take back comes from the server's own record of the pull requests and from the repository. No file on the board
has a say in it."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Annotated

from mustered.code.merge_queue import approvals, merges
from mustered.code.mirrors import released_commits
from mustered.code.mirrors.mirror import MergeConflict, Mirror, conflicting_paths
from mustered.code.pulls import landed_commits, pull_requests, repository_refresh, reverted_tasks
from mustered.code.pulls.pull_requests import PullShape
from mustered.model.code import REVERT_BRANCHES, Pull
from mustered.model.errors import Conflict, Refused
from mustered.model.forges import PullState
from mustered.model.frozen import frozen
from mustered.model.items import Item
from mustered.model.names import new_id
from mustered.registry.action import Doc, action
from mustered.rules.board_queries import tasks_of
from mustered.rules.permissions import Permission
from mustered.store.disk.sqlite import atomic
from mustered.store.session import Session
from mustered.store.state import repositories

_MOST_NAMED = 10
_LATER_COMMITS_READ = 1000


@frozen
class Revert(PullShape):
    takes_back: Sequence[int]
    """The numbers of the pull requests, newest first."""
    released_to: str | None
    """The production branch, where that has the change. It keeps it until the next release."""


@action(Permission.PERSON, "POST /items/{ref}/revert 201")
def revert_item(
    session: Session,
    ref: str,
    reason: Annotated[str, Doc("What is wrong with it. Its author reads this.")] = "",
    queue_only: Annotated[bool, Doc("Leave it in the queue, also where it could land at once.")] = False,
) -> Revert:
    """Take a task's landed change back through the merge queue. When that has landed, the task reopens."""
    item, approval = session.view.item(ref), None
    mirror = Mirror.of(session, item.board)
    pull_requests.check_body(reason)
    session.mask.refuse("reason", reason, by_agent=False)
    with mirror.held():
        unmerged = _catch_up(mirror, item)
        landed = _landings(mirror, item)
        pull = _pull(mirror, item, landed, unmerged, reason.strip())
        if not pull.url:  # A person merges on a hosted forge, under its own rights.
            approvals.check_merger(mirror, session.actor, item, pull)
            approval = merges.approve(mirror, item, pull, queue_only=queue_only)
    shown = merges.see_through(session, approval) if approval else pull_requests.shape(session, pull)
    is_released = mirror.repository.has_releases and released_commits.is_live(mirror, landed[-1].landed_as)
    released_to = mirror.repository.production if is_released else None
    return Revert(**vars(shown), takes_back=[each.number for each in landed], released_to=released_to)


def _catch_up(mirror: Mirror, item: Item) -> list[Pull]:
    """Returns the item's pull requests that are still open."""
    mirror.fetch()
    repository_refresh.take_in(mirror)
    pull_requests.require_branch(mirror, item, mirror.repository.development)
    known = [repository_refresh.refreshed(mirror, pull) for pull in reverted_tasks.pulls_of(mirror, item)]
    reverted_tasks.reopen_all(mirror)
    return [pull for pull in known if pull.is_open]


def _landings(mirror: Mirror, item: Item) -> list[Pull]:
    """Newest first."""
    if landed := reverted_tasks.standing_landings(mirror, item):
        return landed
    tasks = [task for task in tasks_of(mirror.session.view, item) if reverted_tasks.standing_landings(mirror, task)]
    if tasks:
        text = f"{item.ref} is an issue, and its code landed with its tasks: {_listed([task.ref for task in tasks])}"
        raise Refused(text, hint="revert each task that has to go, starting with the one that landed last")
    merged = [pull for pull in reverted_tasks.pulls_of(mirror, item) if pull.state is PullState.MERGED]
    if merged and merged[0].reverts:
        raise Refused(f"{item.ref} was reverted already, by {merged[0].name}")
    raise Refused(
        f"this server knows of no pull request of {item.ref} that is on {mirror.repository.development}",
        hint="take commits that were pushed by hand back with git revert",
    )


def _pull(mirror: Mirror, item: Item, landed: Sequence[Pull], unmerged: Sequence[Pull], reason: str) -> Pull:
    """The open pull request that takes these landings back, made if there is none."""
    db, development = mirror.session.state, mirror.repository.development
    for other in (each for each in unmerged if not each.head.startswith(REVERT_BRANCHES)):
        hint = f"merge it, or close it with: mustered pr close {item.ref} --number {other.number}"
        raise Refused(f"{item.ref} has {other.name} open, which may build on what would be taken back", hint)
    for earlier in unmerged:
        with suppress(MergeConflict):
            if earlier.reverts == landed[0].landed_as:
                mirror.merged_tree(mirror.require(development), earlier.head_commit)
                return repositories.save_pull(db, replace(earlier, body=reason or earlier.body))
        mirror.forge.close_pull(earlier.number)
        repository_refresh.end(mirror, earlier, PullState.CLOSED)
    # The item's title and the reason stay out of git, where a “Fixes WEB-15” in them would close a task.
    title, branch = f"Revert {item.ref}", f"{REVERT_BRANCHES}{item.ref}-{new_id()}"
    if not mirror.push(_reverting_commit(mirror, item, landed, title), branch):
        raise Conflict(f"the repository has a branch {branch} already", hint="try again")
    pull = pull_requests.opened(mirror, branch, development, title, reason)
    with atomic(db):
        for item_id in dict.fromkeys((item.id, *(key for each in landed for key in repositories.items_of(db, each)))):
            repositories.link(db, pull, item_id)
        return repositories.save_pull(db, replace(pull, reverts=landed[0].landed_as))


def _reverting_commit(mirror: Mirror, item: Item, landed: Sequence[Pull], title: str) -> str:
    objects, development = mirror.objects, mirror.repository.development
    tip = mirror.require(development)
    tree = present = objects.commit(tip).tree_id
    for pull in landed:
        mirror.fetch_pull(pull.number, pull.head_commit)
        before, after = landed_commits.stretch(mirror, pull)
        index = objects.repo.merge_trees(after, tree, before)
        if files := conflicting_paths(index):
            raise _conflict(mirror, item, pull, files)
        tree = index.write_tree(objects.repo)
    if tree == present:
        hint = f"reopen it with: mustered move {item.ref} {mirror.session.view.board(item.board).start.id}"
        raise Refused(f"{development} no longer has the change of {item.ref}, so there is nothing to take back", hint)
    undone = "".join(f"This reverts commit {pull.landed_as} (#{pull.number}).\n" for pull in landed)
    return mirror.commit(str(tree), [tip], f"{title}\n\n{undone}", mirror.session.actor)


def _conflict(mirror: Mirror, item: Item, pull: Pull, files: list[str]) -> Conflict:
    session, since = mirror.session, f"{pull.landed_as}..{mirror.require(mirror.repository.development)}"
    paths = files[:100]
    later = mirror.run("rev-list", f"--max-count={_LATER_COMMITS_READ}", "--no-merges", since, "--", *paths).split()
    known, names = repositories.items_by_commit(session.state, later), []
    for commit in later:
        refs = [each.ref for item_id in known.get(commit, ()) for each in session.view.matching(item_id)]
        names += [ref for ref in refs if ref != item.ref] or [f"commit {commit[:10]}"]
    return Conflict(
        f"{item.ref} cannot be taken back: {_listed(names) or 'later work'} changed the same lines of {_listed(files)}",
        hint="revert those first, in that order, or file a task to undo it",
    )


def _listed(names: Sequence[str]) -> str:
    unique = list(dict.fromkeys(names))
    return ", ".join(unique[:_MOST_NAMED]) + ", …" * (len(unique) > _MOST_NAMED)
