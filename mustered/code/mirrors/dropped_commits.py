"""Commits that a force-push took out of a repository, as when someone purges a secret. Mustered never brings them back.

They count again once a person pushes them to that branch, or to a development or production branch."""

from collections.abc import Mapping, Set

from mustered.model.code import TASK_BRANCHES
from mustered.model.frozen import frozen
from mustered.model.words import counted
from mustered.store.git.objects import Objects
from mustered.store.session import Session
from mustered.store.state.records import Table
from mustered.tracker.team import alerts

_DROPPED = Table("code dropped", dict[str, list[str]])
"""By repository: the commits that each branch has lost."""
_MOST_NAMED = 20


@frozen
class DroppedCommits:
    session: Session
    repository_id: str
    objects: Objects
    tips: Mapping[str, str]
    shared: Set[str]
    """The development and production branches."""

    def note(self, after: Mapping[str, str]) -> None:
        """`after` are the tips that a fetch has found."""
        db, objects, shared = self.session.state, self.objects, self.shared
        for branch, old in self.tips.items():
            is_used = branch in shared or branch.startswith(TASK_BRANCHES)
            if not (is_used and after.get(branch, old) != old and objects.has(old)):
                continue
            # A task's branch that is put on another base has purged nothing of that base.
            others = [tip for name, tip in after.items() if name in shared or name.startswith(TASK_BRANCHES)]
            known = [after[branch]] if branch in shared else others
            if lost := {str(commit.id) for commit in objects.commits(old, *known)}:
                noted = _DROPPED.get(db, self.repository_id) or {}
                _DROPPED.put(db, self.repository_id, {**noted, branch: sorted(lost.union(noted.get(branch, ())))})
                if branch in shared:
                    self._tell(branch, old, after)

    def exist(self) -> bool:
        return _DROPPED.get(self.session.state, self.repository_id) is not None

    def held_by(self, commit: str) -> set[str]:
        """Those that `commit` would bring back."""
        if not (noted := _DROPPED.get(self.session.state, self.repository_id)):
            return set()
        alive = list(filter(None, map(self.tips.get, self.shared)))
        new, found = {str(each.id) for each in self.objects.commits(commit, *alive)}, set()
        for branch, lost in noted.items():
            if suspects := new.intersection(lost):
                there = self.objects.commits(tip, *alive) if (tip := self.tips.get(branch)) else ()
                found |= suspects - {str(each.id) for each in there}
        return found

    def _tell(self, branch: str, old: str, after: Mapping[str, str]) -> None:
        """Whoever purges a secret needs to know where else it is."""
        alive = [after[name] for name in self.shared if name in after]
        if not (lost := [str(commit.id) for commit in self.objects.commits(old, *alive)]):
            return
        others = sorted(name for name in after if name.startswith(TASK_BRANCHES))
        holders = [name for name in others if self.objects.is_ancestor(lost[0], after[name])]
        count = counted(len(lost), "commit")
        text = f"A force-push took {count} out of {branch}, and Mustered will not push that back."
        if holders:
            named = ", ".join(holders[:_MOST_NAMED]) + ", …" * (len(holders) > _MOST_NAMED)
            text += f" It is still in {named}."
            text += " To finish a purge, delete each once its task has gone on in a new branch."
        alerts.alert(self.session, alerts.operators(self.session), text, once=f"force-push {branch} {old}")


def in_words(commits: set[str]) -> str:
    return f"{counted(len(commits), 'commit')} that a force-push took out of the repository"
