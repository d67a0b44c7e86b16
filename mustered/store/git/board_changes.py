"""What changed on the board between two commits."""

import posixpath
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain
from typing import Any

from mustered.files import paths
from mustered.files.items import ItemFile
from mustered.files.paths import Kind, Place
from mustered.model.boards import Board
from mustered.model.changes import Change, Topic, Verb
from mustered.model.frozen import frozen
from mustered.model.items import Item
from mustered.model.names import ItemName
from mustered.model.proofs import Proof
from mustered.model.reviews import Remark
from mustered.rules import change_descriptions
from mustered.rules.review_descriptions import remark_changes, without_repeats
from mustered.store.git import last_readable
from mustered.store.git.last_readable import Reading
from mustered.store.git.objects import Blob, Objects

Subject = tuple[Kind, str]
"""One thing across renames: an item or comment by its id, anything else by its key."""

_TOPICS = {
    Kind.ITEM: Topic.ITEM,
    Kind.COMMENT: Topic.ITEM,
    Kind.REVIEW: Topic.ITEM,
    Kind.MEMBER: Topic.MEMBER,
    Kind.BOARD: Topic.BOARD,
    Kind.MILESTONE: Topic.MILESTONE,
    Kind.VALUES: Topic.VALUE,
    Kind.GUIDELINES: Topic.GUIDELINES,
    Kind.SKILL: Topic.SKILL,
    Kind.SETTINGS: Topic.SETTINGS,
    Kind.ROUTINE: Topic.ROUTINE,
    Kind.NOTES: Topic.NOTES,
    Kind.RECURRING: Topic.RECURRING,
    Kind.RECEIPT: Topic.RUN,
    Kind.PROOF: Topic.PROOF,
}
_CACHED_FILES = 2000


@frozen
class Version:
    commit: str
    path: str
    place: Place
    blob: Blob


Pairs = dict[Subject, tuple[Version | None, Version | None]]


class Differences:
    def __init__(self, objects: Objects) -> None:
        self.objects = objects
        self._readings: dict[tuple[str, Blob], Reading] = {}

    def pairs(self, old: str | None, new: str) -> Pairs:
        """The old and new version of everything that differs. Nothing is parsed yet."""
        found: Pairs = {}
        for delta in self.objects.diff(old, new):
            if place := paths.classify(delta.path):
                key = paths.comment_parts(delta.path)[2] if place.kind in paths.SIGNED else place.key
                key = delta.path if place.kind is Kind.PROOF else key
                before, after = found.get((place.kind, key), (None, None))
                found[place.kind, key] = (
                    Version(old, delta.path, place, delta.old) if old and delta.old else before,
                    Version(new, delta.path, place, delta.new) if delta.new else after,
                )
        return found

    def changes(self, pairs: Pairs, only: Iterable[Subject] | None = None) -> list[Change]:
        found: list[Change] = []
        subjects = [subject for subject in (pairs if only is None else only) if subject in pairs]
        # A comment comes before what it set off, and items go by number.
        for subject in sorted(subjects, key=lambda subject: self._position(pairs[subject])):
            old, new = pairs[subject]
            version = new or old
            if version and version.place.kind in _TOPICS and not _goes_with_its_item(version.place, pairs):
                restored = old is None and version.place.name and (Kind.TOMBSTONE, version.place.key) in pairs
                for change in self._describe(old, new, version):
                    found.append(
                        replace(change, text=f"restored “{change.title}”", author=None)
                        if restored and change.verb is Verb.CREATED
                        else change
                    )
        return without_repeats(found)

    def _position(self, pair: tuple[Version | None, Version | None]) -> tuple[bool, bool, int, str]:
        """A review comes before the comments that were sent with it, and they stay in their order."""
        version = pair[1] or pair[0]
        if version and version.place.kind is Kind.REVIEW and isinstance(said := self.read(version).content, Remark):
            return False, False, 0, "~" * (not said.verdict) + said.created
        return _position(pair)

    def everything(self, old: str | None, new: str) -> list[Change]:
        """The board's changes, and those to other files. Whoever merges has to see both."""
        return self.changes(self.pairs(old, new)) + self.other_files(old, new)

    def other_files(self, old: str | None, new: str) -> list[Change]:
        found, pairs = [], self.pairs(old, new)
        for delta in self.objects.diff(old, new):
            place = paths.classify(delta.path)
            verb = Verb.CHANGED if delta.old and delta.new else Verb.CREATED if delta.new else Verb.DELETED
            if place is None or self._is_foreign(new, place):
                found.append(Change(Topic.FILE, verb, delta.path, f"{verb} (not a board file)"))
            elif place.kind is Kind.ATTACHMENT and place.name and not _item_comes_or_goes(place, pairs):
                text = f"{'attached' if verb is Verb.CREATED else verb} {posixpath.basename(delta.path)}"
                found.append(Change(Topic.ITEM, verb, place.name.ref, text, "attachment", item_id=place.key))
        return found

    def _is_foreign(self, commit: str, place: Place) -> bool:
        """A code repository's own `reviews/Q1-2024/` looks like the folder of an item."""
        board = place.key.rpartition("-")[0] if place.kind is Kind.LOOSE_REVIEW else ""
        return bool(board) and not self.objects.blob(commit, paths.board(board))

    def content(self, commit: str, path: str) -> Any:
        """The last readable value of a file at a commit."""
        place, blob = paths.classify(path), self.objects.blob(commit, path)
        return self.read(Version(commit, path, place, blob)).content if place and blob else None

    def read(self, version: Version | None) -> Reading:
        if version is None:
            return Reading(None)
        key = version.path, version.blob
        if key not in self._readings:
            if len(self._readings) > _CACHED_FILES:
                self._readings.clear()
            self._readings[key] = last_readable.read(
                self.objects, version.commit, version.path, version.place, version.blob
            )
        return self._readings[key]

    def _describe(self, old: Version | None, new: Version | None, version: Version) -> Iterator[Change]:
        before, after = self.read(old), self.read(new)
        place = version.place
        if after.error and not before.error:
            yield self._about(version, Verb.BROKE, f"{version.path} cannot be read: {after.error.message}")
        if new and before.error and before.content and not after.error:
            yield self._about(version, Verb.FIXED, f"{version.path} can be read again")
        if after.error or (after.unfinished and after.content is None):
            return
        was: Any = before.content
        now: Any = after.content
        match place.kind:
            case Kind.ITEM:
                board: Board | None = self.content(version.commit, paths.board(place.board))
                yield from change_descriptions.item_changes(was and was.item, now and now.item, board)
            case Kind.COMMENT:
                yield from change_descriptions.comment_changes(self._about(version, Verb.CHANGED, ""), was, now)
            case Kind.REVIEW:
                yield from remark_changes(self._about(version, Verb.CHANGED, ""), was, now)
            case Kind.MEMBER:
                yield from change_descriptions.member_changes(was, now)
            case Kind.BOARD:
                yield from change_descriptions.board_changes(was, now)
            case Kind.MILESTONE:
                yield from change_descriptions.milestone_changes(self._about(version, Verb.CHANGED, ""), was, now)
            case Kind.VALUES:
                yield from change_descriptions.value_changes(place.key, was or {}, now or {})
            case Kind.RECEIPT:
                yield from change_descriptions.run_changes(was, now)
            case Kind.PROOF:
                yield from change_descriptions.proof_changes(self._about(version, Verb.CHANGED, ""), was, now)
            case Kind.ROUTINE | Kind.RECURRING:
                yield from change_descriptions.definition_changes(self._about(version, Verb.CHANGED, ""), was, now)
            case Kind.SETTINGS:
                yield from change_descriptions.settings_changes(was, now)
            case _:
                of_board = place.kind is Kind.GUIDELINES and place.key != paths.ORGANIZATION
                yield from change_descriptions.prose_changes(
                    _TOPICS[place.kind], place.key, place.key if of_board else None, was, now
                )

    def _about(self, version: Version, verb: Verb, text: str) -> Change:
        place = version.place
        if place.kind is Kind.PROOF:
            ref = proof.ref if isinstance(proof := self.read(version).content, Proof) else None
            board = ref and ref.partition("-")[0]
            return Change(Topic.PROOF, verb, ref or version.path, text, "proof", board=board, item_id=place.key)
        if place.kind is Kind.REVIEW:
            item = self._reviewed(version)
            gone = Change(Topic.ITEM, verb, version.path, text, item_id=place.key)
            return change_descriptions.about_item(item, verb, text) if item else gone
        if place.name is None:
            return Change(_TOPICS[place.kind], verb, place.key or "workspace", text, board=place.board or None)
        path = version.path if place.kind is Kind.ITEM else posixpath.dirname(version.path) + ".md"
        if isinstance(file := self.content(version.commit, path), ItemFile):
            return change_descriptions.about_item(file.item, verb, text)
        return Change(Topic.ITEM, verb, place.name.ref, text, board=place.board, item_id=place.key)

    def _reviewed(self, version: Version) -> Item | None:
        """It is searched for only where the remark does not give its present name."""
        remark, commit, item_id = self.read(version).content, version.commit, version.place.key
        name = ItemName.parse(remark.item) if isinstance(remark, Remark) else None
        named = [paths.item(name)] if name and name.id == item_id else []
        others = (delta.path for delta in self.objects.diff(None, commit, "boards"))
        files = (self.content(commit, path) for path in chain(named, others) if path.endswith(f".{item_id}.md"))
        return next((file.item for file in files if isinstance(file, ItemFile)), None)


def _goes_with_its_item(place: Place, pairs: Pairs) -> bool:
    """Deleting or restoring an item takes its comments along, which is no news of its own."""
    return place.kind in paths.SIGNED and _item_comes_or_goes(place, pairs)


def _item_comes_or_goes(place: Place, pairs: Pairs) -> bool:
    old, new = pairs.get((Kind.ITEM, place.key), (None, None))
    buried, still_buried = pairs.get((Kind.TOMBSTONE, place.key), (None, None))
    is_restored = (old is None and new is not None and still_buried is not None) or (buried and not still_buried)
    return (old is not None and new is None) or bool(is_restored)


def _position(pair: tuple[Version | None, Version | None]) -> tuple[bool, bool, int, str]:
    version = pair[1] or pair[0]
    assert version
    place = version.place
    is_old_item = place.kind is Kind.ITEM and pair[0] is not None
    return (
        place.name is not None,
        is_old_item,
        place.name.number if place.name else 0,
        "~" * (place.kind is Kind.COMMENT) + version.path,
    )
