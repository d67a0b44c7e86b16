"""Merging whole trees. Unlike git, this follows an item by its id through renumbering, adoption and deletion."""

import posixpath
from contextlib import suppress
from dataclasses import dataclass, field

from mustered.files import layouts, paths
from mustered.files.errors import Unreadable
from mustered.files.items import titled
from mustered.files.merge import WHOLE_FILE, Clash, Merged, merge
from mustered.files.paths import Kind
from mustered.model.frozen import frozen
from mustered.model.names import new_id
from mustered.store.git import file_history, git
from mustered.store.git.objects import LFS_POINTER, Blob, Delta, Objects

_FAMILIES = {
    **dict.fromkeys((Kind.ITEM, Kind.TOMBSTONE, Kind.LOOSE_ITEM), "item"),
    **dict.fromkeys((Kind.COMMENT, Kind.LOOSE_COMMENT), "comment"),
    **dict.fromkeys((Kind.REVIEW, Kind.LOOSE_REVIEW), "review"),
    **dict.fromkeys((Kind.MEMBER, Kind.DEPARTED), "member"),
}


@frozen
class Entry:
    path: str
    blob: Blob

    @property
    def is_buried(self) -> bool:
        return self.path.endswith(paths.DELETED)


@frozen
class Move:
    """What one side did to one thing."""

    old: Entry | None
    new: Entry | None


@frozen
class Loss:
    """A value of theirs that the merged tree does not hold."""

    path: str
    source: str
    """The path on their side."""
    clash: Clash


@dataclass
class TreeMerge:
    files: dict[str, Blob | None] = field(default_factory=dict)
    """The merged tree, as edits to ours."""
    losses: list[Loss] = field(default_factory=list)
    contested: list[str] = field(default_factory=list)
    """Files that one side deleted and the other changed. The change is kept."""
    brought_back: list[str] = field(default_factory=list)
    """Their files of which ours has kept nothing, not even a tombstone."""


def merge_trees(objects: Objects, base: str, ours: str, theirs: str) -> TreeMerge:
    """Where both changed one field, ours wins."""
    result = TreeMerge()
    mine, others = _by_thing(objects, base, ours), _by_thing(objects, base, theirs)
    for key, deltas in others.items():
        for our_move, their_move in _paired(mine.get(key, []), deltas):
            if our_move is None:
                _replace(result, their_move.old, their_move.new)
            elif our_move.new != their_move.new:
                _combine(objects, result, our_move, their_move, (ours, theirs))
    return result


def _by_thing(objects: Objects, base: str, side: str) -> dict[tuple[str, str], list[Delta]]:
    groups: dict[tuple[str, str], list[Delta]] = {}
    for delta in objects.diff(base, side):
        place = paths.classify(delta.path)
        key = ("file", delta.path)
        if place and place.kind in (Kind.LOOSE_ITEM, Kind.LOOSE_COMMENT, Kind.LOOSE_REVIEW):
            key = (
                _FAMILIES[place.kind],
                adoption_id(file_history.first(objects, base if delta.old else side, delta.path)),
            )
        elif place and place.kind in _FAMILIES:
            key = _FAMILIES[place.kind], paths.comment_parts(delta.path)[2] if place.kind in paths.SIGNED else place.key
        groups.setdefault(key, []).append(delta)
    return groups


def _paired(ours: list[Delta], theirs: list[Delta]) -> list[tuple[Move | None, Move]]:
    """Where a copied file makes two things share an id, each path is merged on its own."""
    mine, other = _as_move(ours), _as_move(theirs)
    if mine and other and mine.old == other.old:
        return [(mine, other)]
    by_path = {delta.path: _as_move([delta]) for delta in ours}
    return [(by_path.get(delta.path), move) for delta in theirs if (move := _as_move([delta]))]


def _as_move(deltas: list[Delta]) -> Move | None:
    old = [Entry(delta.path, delta.old) for delta in deltas if delta.old]
    new = [Entry(delta.path, delta.new) for delta in deltas if delta.new]
    if not deltas or len(old) > 1 or len(new) > 1:
        return None
    return Move(old[0] if old else None, new[0] if new else None)


def _replace(result: TreeMerge, old: Entry | None, new: Entry | None) -> None:
    if old:
        result.files.setdefault(old.path, None)
    if new:
        result.files[new.path] = new.blob


def _combine(objects: Objects, result: TreeMerge, ours: Move, theirs: Move, tips: tuple[str, str]) -> None:
    alive = [move.new for move in (ours, theirs) if move.new and not move.new.is_buried]
    if len(alive) == 1 and not (ours.old and ours.old.is_buried):
        result.contested.append(alive[0].path)
    if not (ours.new and theirs.new):
        _replace(result, None, ours.new or theirs.new)
        result.brought_back += [theirs.new.path] if theirs.new else []
        return
    if not alive:
        return
    if len(alive) == 1:
        # The edit goes into the tombstone, as it would in plain git. For an item, that is what brings it back.
        buried = ours.new if ours.new.is_buried else theirs.new
        path = alive[0].path if ours.old and ours.old.is_buried else buried.path
    else:
        path = theirs.new.path if ours.old and ours.old.path == ours.new.path else ours.new.path

    base = _common_version(objects, ours.old, (ours.new, theirs.new), tips)
    mine, other = objects.data(ours.new.blob), objects.data(theirs.new.blob)
    merged = merge(alive[0].path, base, mine, other, git.merge_lines)
    if merged.clashes and any(side.startswith(LFS_POINTER) for side in (mine, other)):
        merged = Merged(mine, (Clash(WHOLE_FILE, "", ""),))  # A pointer is text, and what it stands for is not.
    _replace(result, ours.new, Entry(path, objects.store(merged.data, like=ours.new.blob)))
    for clash in merged.clashes:
        if clash.ours == clash.theirs:
            # Not text, so their version is kept as a file beside ours.
            stem, extension = posixpath.splitext(path)
            result.files[f"{stem}-{theirs.new.blob.id[:6]}{extension}"] = theirs.new.blob
        else:
            result.losses.append(Loss(path, theirs.new.path, clash))


def _common_version(objects: Objects, old: Entry | None, sides: tuple[Entry, Entry], tips: tuple[str, str]) -> bytes:
    """Where each side adopted the same plain file, what both adoptions added counts as common too."""
    data = objects.data(old.blob) if old else b""
    kinds = [place.kind if entry and (place := paths.classify(entry.path)) else None for entry in (old, *sides)]
    if kinds[0] in (None, Kind.LOOSE_ITEM) and kinds[1] is kinds[2] is Kind.ITEM:
        firsts = [file_history.first(objects, tip, side.path).blob for tip, side in zip(tips, sides, strict=True)]
        with suppress(Unreadable):
            ours, theirs = (layouts.parse(Kind.ITEM, objects.data(first)) for first in firsts)
            plain = titled(layouts.parse(Kind.ITEM, data))
            differing = [key for key in layouts.ITEM.order if ours.get(key) != theirs.get(key)]
            common = ours.updated({key: plain.get(key) for key in differing})
            return common.with_body(ours.body if ours.body == theirs.body else plain.body).to_bytes()
    return data


def adoption_id(first: file_history.FileVersion) -> str:
    """The id that a plain file gets. It is the same in every clone, so two that adopt it make one item."""
    author = first.objects.commit(first.made_in).author
    return new_id(source=f"{first.path} {first.blob.id} {author.time} ".encode() + author.raw_email)
