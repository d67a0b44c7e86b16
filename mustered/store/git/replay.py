"""Carrying a clone's own commits over to a rewritten history, without anything that the rewrite took out."""

import re
from collections.abc import Iterable, Set
from dataclasses import dataclass, field

import pygit2

from mustered.model.names import one_line
from mustered.store.git.history import authored
from mustered.store.git.objects import Blob, Identity, Objects
from mustered.store.git.tree_merge import merge_trees
from mustered.store.state.secret_mask import MASK

_KEY_LIKE = re.compile(rb"[A-Za-z0-9_+-]{16,}")


@dataclass
class Replayed:
    tip: str
    kept: int = 0
    left_out: list[str] = field(default_factory=list)
    """Each change that could not be carried over, in words."""


def replay(objects: Objects, head: str, onto: str, dropped: Set[str], *known: str) -> Replayed:
    """As a rebase would, of the commits of `head` that neither `onto` nor a `known` commit has."""
    unpushed = objects.commits(head, onto, *known)
    own = [commit for commit in unpushed if str(commit.id) not in dropped and len(commit.parent_ids) == 1]
    purged = _purged(objects, own, [objects.commit(name) for name in dropped if objects.has(name)], head, onto)
    result = Replayed(onto)
    for commit in own:
        merged = merge_trees(objects, str(commit.parent_ids[0]), result.tip, str(commit.id))
        unwanted = {path for path, blob in merged.files.items() if blob and purged and purged & _marks(objects, blob)}
        unwanted.update(merged.brought_back)
        message = _KEY_LIKE.sub(lambda m: MASK.encode() if m[0] in purged else m[0], commit.message.encode()).decode()
        lost = [*sorted(unwanted), *(f"{loss.clash.field} of {loss.path}" for loss in merged.losses)]
        subject = one_line(message.partition("\n")[0])
        result.left_out += (f"{what}, from {commit.short_id} “{subject}”" for what in lost)
        tree = objects.build_tree(result.tip, {p: blob for p, blob in merged.files.items() if p not in unwanted})
        if tree != str(objects.commit(result.tip).tree_id):
            author = Identity(commit.author.name, commit.author.email)
            result.tip = objects.build_commit(tree, [result.tip], message, author, authored(commit))
            result.kept += 1
    return result


def _purged(
    objects: Objects, own: list[pygit2.Commit], dropped: list[pygit2.Commit], head: str, onto: str
) -> set[bytes]:
    """What own work took over from the dropped commits and the new history lacks, as a comment that quotes a key."""
    suspects = _written(objects, own)
    suspects &= _written(objects, dropped) if suspects else set()
    suspects -= _written(objects, objects.commits(onto, head)) if suspects else set()
    for delta in objects.diff(None, onto) if suspects else ():
        suspects.difference_update(_KEY_LIKE.findall(delta.path.encode()), _marks(objects, delta.new))
    return suspects


def _written(objects: Objects, commits: Iterable[pygit2.Commit]) -> set[bytes]:
    found: set[bytes] = set()
    for name in (str(commit.id) for commit in commits):
        for delta in objects.diff(next(iter(objects.parents(name)), None), name):
            found |= _marks(objects, delta.new)
    return found


def _marks(objects: Objects, blob: Blob | None) -> set[bytes]:
    """A file's id, and each word in it that is long enough to be a key."""
    if not (blob and blob.is_file):
        return set()
    data = objects.data(blob)
    return {blob.id.encode(), *(() if b"\0" in data else _KEY_LIKE.findall(data))}
