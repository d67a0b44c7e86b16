"""What to compare a branch with, to see only what its author changed after an earlier commit."""

import re
from contextlib import suppress
from datetime import UTC, datetime

import pygit2

from mustered.model.errors import Invalid, NotFound
from mustered.model.members import SYSTEM
from mustered.store.git import git
from mustered.store.git.objects import Blob, Identity, Objects

_NOBODY, _NEVER = Identity(SYSTEM.name, SYSTEM.commit_email), datetime.fromtimestamp(0, UTC)
_LABELS = ("-L", "the base branch", "-L", "where they parted", "-L", "this branch, earlier")
_Side = pygit2.IndexEntry | None


def named(objects: Objects, commit: str) -> str:
    """Its full id."""
    if not re.fullmatch("[0-9a-fA-F]{4,40}", commit):
        raise Invalid(f"“{commit[:60]}” is not a commit's id", hint="give at least its first four digits")
    with suppress(NotFound):
        return objects.resolve(commit)
    raise NotFound(f"the repository has no commit {commit}", hint="choose one of the pull request's commits")


def on_base(objects: Objects, earlier: str, base: str, head: str) -> str:
    """`earlier` as it would be had it been made on `base`, so what a merge or a rebase brought in cancels out.

    Conflicts keep their markers, and so the diff shows how each was settled. Every call makes the same commit."""
    fork = objects.merge_base(earlier, base)
    if fork is None:
        raise Invalid(f"the commit {earlier[:10]} has no history in common with the pull request")
    if fork == base:
        return earlier
    try:
        index = objects.repo.merge_trees(fork, base, earlier)
    except pygit2.GitError:  # It refuses some names of files. Showing too much is safe.
        return earlier
    conflicts = list(index.conflicts or ())
    for path in {side.path for sides in conflicts for side in sides if side}:
        del index.conflicts[path]
    for sides in conflicts:
        if kept := _unsettled(objects, head, *sides):
            index.add(kept)
    return objects.build_commit(str(index.write_tree(objects.repo)), [base], "", _NOBODY, _NEVER, sign=False)


def _unsettled(objects: Objects, head: str, ancestor: _Side, ours: _Side, theirs: _Side) -> _Side:
    """Where markers cannot stand, it is the side that `head` did not take."""
    was, mine, other = (_text(objects, side) for side in (ancestor, ours, theirs))
    if theirs and mine is not None and other is not None:
        marked, _ = git.merge_with_markers(was or b"", mine, other, *_LABELS)
        return pygit2.IndexEntry(theirs.path, objects.repo.create_blob(marked), theirs.mode)
    either = theirs or ours
    now = objects.blob(head, str(either.path)) if either else None
    return theirs if (now and now.id) == (ours and str(ours.id)) else ours


def _text(objects: Objects, side: _Side) -> bytes | None:
    blob = Blob(str(side.id), side.mode) if side else None
    return data if blob and blob.is_file and b"\0" not in (data := objects.data(blob)) else None
