"""Recognising work that one side of a merge already holds, because a pull request was squashed or rebased."""

from mustered.model.frozen import frozen
from mustered.store.git import commit_messages
from mustered.store.git.objects import Objects
from mustered.store.git.tree_merge import merge_trees

_CANDIDATES = 50


@frozen
class Squash:
    commit: str
    tip: str
    """The last of the commits that it stands for."""
    action_ids: tuple[str, ...]


def unlabelled(objects: Objects, ours: str, theirs: str) -> list[Squash]:
    """Our commits that repeat a run of their actions, and whose messages do not say so."""
    plain = [
        str(c.id)
        for c in objects.commits(ours, theirs)
        if len(c.parent_ids) == 1 and not commit_messages.action_ids(c.message)
    ]
    actions = (
        [str(c.id) for c in objects.commits(theirs, ours) if commit_messages.own_action(c.message)] if plain else []
    )
    changed = {tip: _paths(objects, objects.merge_base(ours, tip), tip) for tip in actions[: -_CANDIDATES - 1 : -1]}
    found = []
    for commit in plain[-_CANDIDATES:] if actions else ():
        touched = _paths(objects, objects.parents(commit)[0], commit)
        for tip in (tip for tip, paths in changed.items() if touched and touched <= paths):
            if holds(objects, commit, tip):
                ids = (action for c in objects.commits(tip, ours) for action in commit_messages.action_ids(c.message))
                found.append(Squash(commit, tip, tuple(ids)))
                break
    return found


def in_merge(objects: Objects, merge: str) -> list[Squash]:
    parents = objects.parents(merge)
    return [] if len(parents) != 2 else unlabelled(objects, *parents) + unlabelled(objects, *parents[::-1])


def last_held(objects: Objects, ours: str, theirs: str) -> str | None:
    """Their newest commit whose work ours holds under another id."""
    held = {action for commit in objects.commits(ours, theirs) for action in commit_messages.action_ids(commit.message)}
    held |= {action for squash in unlabelled(objects, ours, theirs) for action in squash.action_ids}
    last = None
    for commit in objects.commits(theirs, ours):
        if commit_messages.own_action(commit.message) in held:
            last = str(commit.id)
        elif len(commit.parent_ids) == 1:
            break
    return last


def holds(objects: Objects, ours: str, theirs: str) -> bool:
    """Whether merging theirs would change nothing."""
    base = objects.merge_base(ours, theirs)
    merged = merge_trees(objects, base, ours, theirs) if base else None
    return bool(
        merged and not merged.losses and all(objects.blob(ours, path) == blob for path, blob in merged.files.items())
    )


def _paths(objects: Objects, old: str | None, new: str) -> set[str]:
    return {delta.path for delta in objects.diff(old, new)}
