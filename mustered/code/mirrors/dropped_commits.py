"""Commits that a force-push took out of a repository, as when someone purges a secret. Mustered never brings them back.

They count again once a person pushes them to that branch, or to a development or production branch."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from mustered.model.code import TASK_BRANCHES
from mustered.model.words import counted
from mustered.store.state.records import Table
from mustered.tracker.team import alerts

if TYPE_CHECKING:
    from mustered.code.mirrors.mirror import Mirror

_DROPPED = Table("code dropped", dict[str, list[str]])
"""By repository: the commits that each branch has lost."""
_MOST_NAMED = 20


def note(mirror: "Mirror", before: Mapping[str, str], after: Mapping[str, str]) -> None:
    """`before` and `after` are the branches' tips around a fetch."""
    db, objects, shared = mirror.session.state, mirror.objects, _shared(mirror)
    for branch, old in before.items():
        is_used = branch in shared or branch.startswith(TASK_BRANCHES)
        if not (is_used and after.get(branch, old) != old and objects.has(old)):
            continue
        # A task's branch that is put on another base has purged nothing of that base.
        others = [tip for name, tip in after.items() if name in shared or name.startswith(TASK_BRANCHES)]
        known = [after[branch]] if branch in shared else others
        if lost := {str(commit.id) for commit in objects.commits(old, *known)}:
            noted = _DROPPED.get(db, mirror.repository.id) or {}
            _DROPPED.put(db, mirror.repository.id, {**noted, branch: sorted(lost.union(noted.get(branch, ())))})
            if branch in shared:
                _tell(mirror, branch, old, after)


def exist(mirror: "Mirror") -> bool:
    return _DROPPED.get(mirror.session.state, mirror.repository.id) is not None


def held_by(mirror: "Mirror", commit: str) -> set[str]:
    """Those that `commit` would bring back."""
    if not (noted := _DROPPED.get(mirror.session.state, mirror.repository.id)):
        return set()
    alive = list(filter(None, map(mirror.tip, _shared(mirror))))
    new, found = {str(each.id) for each in mirror.objects.commits(commit, *alive)}, set()
    for branch, lost in noted.items():
        if suspects := new.intersection(lost):
            there = mirror.objects.commits(tip, *alive) if (tip := mirror.tip(branch)) else ()
            found |= suspects - {str(each.id) for each in there}
    return found


def in_words(commits: set[str]) -> str:
    return f"{counted(len(commits), 'commit')} that a force-push took out of the repository"


def _shared(mirror: "Mirror") -> set[str]:
    return {name for each in mirror.boards.values() for name in (each.development, each.production)}


def _tell(mirror: "Mirror", branch: str, old: str, after: Mapping[str, str]) -> None:
    """Whoever purges a secret needs to know where else it is."""
    objects = mirror.objects
    alive = [after[name] for name in _shared(mirror) if name in after]
    if not (lost := [str(commit.id) for commit in objects.commits(old, *alive)]):
        return
    others = sorted(name for name, tip in after.items() if name.startswith(TASK_BRANCHES))
    holders = [name for name in others if objects.is_ancestor(lost[0], after[name])]
    text = f"A force-push took {counted(len(lost), 'commit')} out of {branch}, and Mustered will not push that back."
    if holders:
        named = ", ".join(holders[:_MOST_NAMED]) + ", …" * (len(holders) > _MOST_NAMED)
        text += f" It is still in {named}. To finish a purge, delete each once its task has gone on in a new branch."
    alerts.alert(mirror.session, alerts.operators(mirror.session), text, once=f"force-push {branch} {old}")
