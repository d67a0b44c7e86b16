"""Holding a proof's commits against a copy of the repository: the server's mirror, or anyone's clone."""

import re
from collections.abc import Iterator
from itertools import pairwise

import pygit2

from mustered.code.proofs.points import Point, Standing, held
from mustered.model.frozen import frozen
from mustered.model.proofs import Proof
from mustered.store.git.objects import Objects

_REVERTS = re.compile(rb"^This reverts commit ([0-9a-f]{40})", re.MULTILINE)


@frozen
class Branch:
    objects: Objects
    name: str
    tip: str | None

    @classmethod
    def in_clone(cls, objects: Objects, name: str) -> "Branch":
        """A remote's branch goes before the clone's own, which may be behind it or hold what was never pushed."""
        remotes = sorted(objects.repo.remotes.names(), key=lambda remote: remote != "origin")
        refs = (*(f"refs/remotes/{remote}/{name}" for remote in remotes), f"refs/heads/{name}")
        known = (ref for ref in refs if pygit2.reference_is_valid_name(ref) and ref in objects.repo.references)
        return cls(objects, name, next(map(objects.resolve, known), None))

    def has(self, commit: str) -> bool:
        return isinstance(self.objects.repo.get(commit), pygit2.Commit)

    def holds(self, commit: str) -> bool:
        return bool(self.tip and self.has(commit) and self.objects.is_ancestor(commit, self.tip))

    def tree_of(self, commit: str) -> str:
        return str(self.objects.commit(commit).tree_id)


def points(branch: Branch, proof: Proof) -> Iterator[Point]:
    commit, base = proof.commit[:10], proof.base[:10]
    is_short = branch.objects.repo.is_shallow and not all(map(branch.has, (proof.base, proof.commit)))
    advice = "; this copy is shallow, so run `git fetch --unshallow` in it" * is_short
    if branch.tip is None:
        yield Point("branch", Standing.MISMATCH, f"the repository has no branch {branch.name}{advice}")
    else:
        lacking = f"{commit} is not on {branch.name}, which is at {branch.tip[:10]}{advice}"
        is_on = f"{commit}{', the last commit of its batch,' * (proof.after != proof.commit)} is on {branch.name}"
        yield held("branch", branch.holds(proof.commit), is_on, lacking)
    if not branch.has(proof.commit):
        return
    tree = branch.tree_of(proof.commit)
    other = f"{commit} has the tree {tree[:10]}, and the record says {proof.tree[:10]}"
    yield held("tree", tree == proof.tree, f"it has the tree {tree[:10]}", other)
    steps = pairwise((proof.base, proof.before, proof.after, proof.commit))
    for older, newer in steps:
        if not (branch.has(older) and branch.has(newer) and branch.objects.is_ancestor(older, newer)):
            yield Point("base", Standing.MISMATCH, f"{newer[:10]} does not descend from {older[:10]}{advice}")
            return
    yield Point("base", Standing.HOLDS, f"it descends from {base}")
    yield _reviewed(branch, proof)


def _reviewed(branch: Branch, proof: Proof) -> Point:
    head, after, objects = proof.head[:10], proof.after[:10], branch.objects
    if not branch.has(proof.head):
        text = f"the reviewed commit {head} is not in this copy of the repository, as after a squash or a rebase"
        return Point("review", Standing.UNKNOWN, text)
    if proof.before != proof.after and objects.is_ancestor(proof.head, proof.base):
        return Point("review", Standing.MISMATCH, f"the reviewed commit {head} was there before this landing")
    if objects.is_ancestor(proof.head, proof.after):
        return Point("review", Standing.HOLDS, f"it holds the reviewed commit {head}")
    try:
        is_same = any(_merge_gives(objects, onto, proof) for onto in (proof.before, proof.after))
    except (pygit2.GitError, KeyError):
        return Point("review", Standing.UNKNOWN, f"this partial clone lacks the files to compare {after} with {head}")
    same = f"it holds the change of the reviewed commit {head}, squashed or rebased"
    return held("review", is_same, same, f"{after} holds neither the reviewed commit {head} nor its change")


def _merge_gives(objects: Objects, onto: str, proof: Proof) -> bool:
    """Whether merging the reviewed commit there gives what landed."""
    merged = objects.repo.merge_commits(onto, proof.head)
    return not merged.conflicts and not len(merged.diff_to_tree(objects.commit(proof.after).tree))


class HandReverts:
    """What `git revert` took back on a branch, by its messages. The branch is walked once for all its proofs."""

    def __init__(self, branch: Branch, proofs: list[Proof]) -> None:
        self._branch, self._reverts = branch, dict[str, str]()
        bases = [proof.base for proof in proofs if branch.holds(proof.base)]
        later = branch.objects.commits(branch.tip, bases[0]) if branch.tip and bases else []
        for commit in reversed(later):
            if str(commit.id) not in self._reverts:  # A revert that was itself reverted takes nothing back.
                self._reverts |= {found.decode(): str(commit.id) for found in _REVERTS.findall(commit.raw_message)}

    def of(self, proof: Proof) -> str | None:
        """The commit that took back the landing, or one of its commits."""
        if not (self._reverts and self._branch.holds(proof.after) and self._branch.has(proof.before)):
            return None
        own = (str(commit.id) for commit in self._branch.objects.commits(proof.after, proof.before))
        return next(filter(None, map(self._reverts.get, own)), None)
