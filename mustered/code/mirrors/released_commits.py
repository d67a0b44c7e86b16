"""What production has of the development branch. Git's history does not say, once a release was squashed or rebased."""

import re
from dataclasses import replace
from datetime import UTC, datetime
from typing import TYPE_CHECKING

from mustered.code.mirrors.mirror import MergeConflict, Mirror, message_of
from mustered.model.code import Pull
from mustered.model.members import SYSTEM
from mustered.store.git.objects import Identity
from mustered.store.state import repositories

if TYPE_CHECKING:
    import pygit2

TRAILER = "Released-Commit"
"""On a release's own branch, it names the development branch's commit that a commit stands for."""
_RELEASES_READ = 5
_NOBODY, _NEVER = Identity(SYSTEM.name, SYSTEM.commit_email), datetime.fromtimestamp(0, UTC)


def base(mirror: Mirror, live: str, tip: str) -> str | None:
    """The commit against which `tip` shows just what the production commit `live` lacks."""
    return next(reversed(marks(mirror, live, tip)), None)


def marks(mirror: Mirror, live: str, tip: str) -> list[str]:
    """Commits whose whole history both sides have, by content. The last is the `base`, and may be production's."""
    objects, fork = mirror.objects, mirror.objects.merge_base(live, tip)
    if fork is None or fork in (live, tip):
        return [fork] if fork else []
    carried, landed, number = _last_release(mirror, live, tip, fork)
    if landed == live:
        return [carried]
    newer = objects.commits(tip, carried)
    # A release that was made by hand is known by its content.
    by_tree = {commit.tree_id: str(commit.id) for commit in newer}
    for commit in objects.commits(live, landed):
        if commit.tree_id in by_tree and objects.is_ancestor(landed, str(commit.id)):
            carried, landed = by_tree[commit.tree_id], str(commit.id)
    found = [carried]
    # A task that merged production in was itself squashed, and only its pull request remembers that.
    for task in repositories.merged_as(
        mirror.session.state, mirror.repository.id, number, [str(each.id) for each in newer]
    ):
        head = task.carried or task.head_commit
        had = objects.merge_base(live, head) if objects.has(head) else None
        if had and had != fork and objects.is_ancestor(landed, had):
            found.append(landed := had)
    return found


def _last_release(mirror: Mirror, live: str, tip: str, fork: str) -> tuple[str, str, int]:
    """The commit that it carried, the one that it became, and its number. Where history says as much, the fork."""
    is_ancestor = mirror.objects.is_ancestor
    for pull in repositories.merged_releases(mirror.session.state, mirror.repository.id, _RELEASES_READ):
        carried, landed = pull.carried or pull.head_commit, pull.merge_commit or pull.head_commit
        if is_ancestor(carried, tip) and is_ancestor(landed, live):
            is_in_history = is_ancestor(landed, fork) or is_ancestor(carried, fork)
            return (fork, fork, pull.number) if is_in_history else (carried, landed, pull.number)
    return fork, fork, 0


def tree(mirror: Mirror, live: str, tip: str) -> str:
    """What production holds once `tip` is released. Raises MergeConflict."""
    objects, since = mirror.objects, base(mirror, live, tip)
    if since is None or since == objects.merge_base(live, tip):
        return mirror.merged_tree(live, tip)
    # Both as they would be, had they parted there. With a fixed date, each look makes the same two objects.
    trees = (str(objects.commit(side).tree_id) for side in (live, tip))
    return mirror.merged_tree(*(objects.build_commit(each, [since], "", _NOBODY, _NEVER, sign=False) for each in trees))


def adds_nothing(mirror: Mirror, target: str, tip: str) -> bool:
    """Whether `target` has all of `tip`'s changes, under whatever commits."""
    objects = mirror.objects
    try:
        return bool(objects.merge_base(target, tip)) and tree(mirror, target, tip) == str(
            objects.commit(target).tree_id
        )
    except MergeConflict:
        return False


def is_live(mirror: Mirror, *commits: str) -> bool:
    """For commits of the development branch: whether they all are."""
    live, tip = mirror.tip(mirror.repository.production), mirror.tip(mirror.repository.development)
    lacking = [commit for commit in commits if mirror.lacks(mirror.repository.production, commit)]
    if not lacking:
        return True
    released = marks(mirror, live, tip) if live and tip else []
    return all(any(mirror.objects.is_ancestor(commit, mark) for mark in released) for commit in lacking)


def complete_records(mirror: Mirror) -> None:
    """Note what the latest releases on a hosted forge carried, and where they landed, while it can be asked."""
    db = mirror.session.state
    for pull in repositories.merged_releases(db, mirror.repository.id, _RELEASES_READ):
        if pull.url and not (pull.carried and pull.merge_commit):
            told = None if pull.merge_commit else mirror.forge.pull(pull.number)
            landed = (told or pull).merge_commit or pull.head_commit
            repositories.save_pull(db, replace(pull, merge_commit=landed, carried=carried_by(mirror, pull)))


def carried_by(mirror: Mirror, pull: Pull) -> str:
    """The development branch's commit that a release stands for."""
    if pull.head in {repository.development for repository in mirror.boards.values()}:
        return pull.head_commit
    mirror.fetch_pull(pull.number, pull.head_commit)
    tips = [tip for repository in mirror.boards.values() if (tip := mirror.tip(repository.development))]
    commit = pull.head_commit
    # People may have added commits of their own on top.
    while not any(mirror.objects.is_ancestor(commit, tip) for tip in tips):
        if named := stands_for(mirror.objects.commit(commit)):
            return named
        if not (parents := mirror.objects.parents(commit)):
            break
        commit = parents[0]
    return commit


def stands_for(commit: "pygit2.Commit") -> str | None:
    named = re.search(rf"^{TRAILER}: ([0-9a-f]+)$", message_of(commit), re.MULTILINE)
    return named[1] if named else None
