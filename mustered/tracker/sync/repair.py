"""Mending what hand edits and merges leave behind. No repair depends on a file that cannot be read."""

import json
import posixpath
from collections.abc import Callable, Sequence, Set
from contextlib import suppress

from mustered.files import layouts, paths
from mustered.files.errors import Unreadable
from mustered.files.merge import merge
from mustered.files.paths import Kind
from mustered.files.yaml_values import Value
from mustered.model.boards import Board, Column
from mustered.model.changes import Entry
from mustered.model.frozen import frozen
from mustered.model.items import Item, ItemType, LinkKind
from mustered.model.members import Member
from mustered.model.names import link_id, link_ref, link_target
from mustered.model.problems import Fault, Problem
from mustered.registry.action import action
from mustered.rules.permissions import Permission
from mustered.store.conditions import having
from mustered.store.git import file_history, git, remotes
from mustered.store.git.board_changes import Differences
from mustered.store.git.objects import Blob
from mustered.store.index import history_facts, lists
from mustered.store.index.history_facts import Trace
from mustered.store.transaction import Transaction
from mustered.tracker import shapes
from mustered.tracker.items import adoption, comments, deletion, relocation
from mustered.tracker.shapes import Page
from mustered.tracker.sync import hand_made_reviews


@frozen
class Repaired(Page[Problem]):
    fixed: Sequence[str]


@action(Permission.PERSON, "POST /repair")
def repair(tx: Transaction) -> Repaired:
    """Adopt new files, mend what merges and hand edits left, and route. Returns the problems that remain."""
    tx.act_as_system()
    tx.settle_all = True
    mend(tx)
    tx.settle()
    return Repaired(**vars(shapes.page(tx.view, tx.view.problems())), fixed=tx.said())


def mend(tx: Transaction, worked_on: Set[str] = frozenset()) -> None:
    """`worked_on` holds the ids of items that a merge saw edited on one side and deleted on the other."""
    adoption.adopt_members(tx)
    finish_removals(tx)
    _restore_needed_files(tx)
    finish_restorations(tx)
    _revive(tx, worked_on)
    forwarded = _forward_edits(tx)
    _separate_twins(tx)
    relocation.finish_renames(tx)
    adopted = adoption.adopt_items(tx)
    adoption.adopt_comments(tx)
    hand_made_reviews.adopt(tx)
    adoption.spell_out_links(tx, adopted | forwarded)
    while _revive(tx):  # A link or comment that was only just resolved may be to a deleted item, with bare links too.
        adoption.spell_out_links(tx, {})
    if left := deletion.left_behind(tx):
        tx.write(dict.fromkeys(left))
        tx.say("Repair", "delete the reviews of a deleted item")
    _mark_double_imports(tx)
    _renumber_rivals(tx)
    _rehome_statuses(tx)


def finish_removals(tx: Transaction) -> None:
    """Deal with files that were deleted or renamed by hand."""
    history_facts.follow(tx.view, tx.objects)
    for trace in history_facts.vanished_members(tx.view):
        _bury_member(tx, trace)
    for trace in history_facts.vanished_items(tx.view):
        if not _undo_rename(tx, trace):
            _bury_item(tx, trace)


def finish_restorations(tx: Transaction) -> None:
    """A deleted file that was put back, as by `git revert`, gets back what the daemon had removed with it."""
    for item in tx.view.items(lists.WITH_TOMBSTONE):
        for tombstone in tx.view.tombstones(item.id)[:1]:
            if tx.can_edit(item.path) and tombstone.path not in tx.avoid:
                data = tx.read(item.path)
                path, _ = deletion.restore(tx, tombstone)
                tx.write({path: None} | {item.path: data})
                tx.say(item.ref, "bring back its comments and links")


def follow_parents(tx: Transaction, entries: list[Entry]) -> None:
    """An issue that is given a parent becomes a task, and the reverse."""
    changed = (change.item_id for entry in entries for change in entry.changes if change.field == LinkKind.PARENT)
    for item in (item for item_id in dict.fromkeys(changed) for item in tx.view.matching(item_id or "")):
        fitting = ItemType.TASK if item.parent else ItemType.ISSUE
        if item.type not in (fitting, ItemType.QUESTION) and tx.can_edit(item.path):
            tx.edit(item.path, {"type": fitting})
            tx.say(item.ref, f"make it {'a task' if item.parent else 'an issue'}")


def _troubled(tx: Transaction, code: Fault) -> list[Item]:
    found = (tx.view.item_at(problem.path) for problem in tx.view.problems(code=code))
    return list({item.path: item for item in found if item}.values())


def _bury_member(tx: Transaction, trace: Trace) -> None:
    was: Member | None = Differences(tx.objects).content(trace.commit, trace.path)
    successor = next((m for m in tx.view.members.values() if was and m.id == was.id), None)
    tx.copy(trace.commit, trace.path, to=paths.tombstone(trace.path))
    tx.say(trace.key, f"is now {successor.handle}" if successor else "record the removal")
    if successor:
        for item in tx.view.items(lists.OPEN & (having(assignee=trace.key) | having(handed_off_by=trace.key))):
            theirs = [key for key in ("assignee", "handed_off_by") if getattr(item, key) == trace.key]
            if tx.can_edit(item.path):
                tx.edit(item.path, dict.fromkeys(theirs, successor.handle))


def _undo_rename(tx: Transaction, trace: Trace) -> bool:
    """A file renamed by hand loses the id in its name. Its creation time and author, or its reference, find it."""
    old = Differences(tx.objects).content(trace.commit, trace.path)
    for file in tx.view.files(Kind.LOOSE_ITEM):
        if tx.objects.blob(trace.commit, file.path) or not old:
            continue
        same = link_ref(posixpath.basename(file.path)) == old.item.ref
        with suppress(Unreadable):
            doc = layouts.parse(Kind.ITEM, tx.read(file.path) or b"")
            birth = doc.text("created"), doc.text("created_by")
            born_alike = old.item.created and birth == (old.item.created, old.item.created_by)
            resembles = doc.text("title") == old.item.title or (doc.body and doc.body == old.item.description)
            same = bool(same or (born_alike and resembles))
        if same:
            if tx.can_edit(file.path):
                tx.rename(file.path, f"boards/{file.board}/{trace.path.split('/', 2)[2]}")
                tx.say(old.item.ref, f"take back its name from {file.path}")
            return True
    return False


def _bury_item(tx: Transaction, trace: Trace) -> None:
    """Finish a deletion made by hand. Its tasks were not deleted, so they stay, as issues."""
    belonged = [path for path in deletion.belongings(tx, trace.key) if tx.objects.blob(trace.commit, path)]
    if tx.avoid.intersection(belonged):
        return
    tx.write(dict.fromkeys(belonged))
    tx.copy(trace.commit, trace.path, to=paths.tombstone(trace.path))
    tx.say(link_ref(posixpath.basename(trace.path)), "record the deletion")
    was = Differences(tx.objects).content(trace.commit, trace.path)
    inherited: str | None = was.item.milestone if was else None
    for item in tx.view.items(lists.linking_to(trace.key)):
        for kind in LinkKind if tx.can_edit(item.path) else ():
            kept = [link for link in item.links(kind) if link_id(link) != trace.key]
            if len(kept) < len(item.links(kind)):
                fields: dict[str, Value] = {kind.value: kept if kind.is_list else None}
                if kind is LinkKind.PARENT and item.type is ItemType.TASK:
                    fields |= {"type": ItemType.ISSUE, "milestone": item.milestone or inherited}
                tx.edit(item.path, fields)


def _restore_needed_files(tx: Transaction) -> None:
    """The settings, and any board that still has items."""
    homeless = {item.board for item in _troubled(tx, Fault.UNKNOWN_STATUS)} - set(tx.view.boards)
    for path in (
        paths.SETTINGS,
        *(file(key) for key in homeless for file in (paths.board, paths.values, paths.guidelines)),
    ):
        if (holder := history_facts.last_holder(tx.view, path)) and tx.read(path) is None and path not in tx.avoid:
            tx.copy(holder, path)
            tx.say("Repair", f"restore {path}, which is still needed")


def _revive(tx: Transaction, worked_on: Set[str] = frozenset()) -> bool:
    """Work beats a deletion that did not know of it: an edit, a comment, a task or a link brings the item back."""
    wanted = {*worked_on, *(trace.key for trace in history_facts.edited_tombstones(tx.view, tx.objects))}
    orphans = [problem.path for problem in tx.view.problems(code=Fault.ORPHAN_COMMENT)]
    orphans = sorted(set(orphans).difference(deletion.left_behind(tx)))
    wanted |= {place.key for path in orphans if (place := paths.classify(path))}
    loose = (*tx.view.files(Kind.LOOSE_COMMENT), *tx.view.files(Kind.LOOSE_REVIEW))
    wanted |= {file.key for file in loose if "-" not in file.key}
    linking = [item for item in _troubled(tx, Fault.BAD_LINK) if not item.broken]
    wanted |= {link_id(link) or "" for item in linking for kind in LinkKind for link in item.links(kind)}
    queue, revived = sorted(wanted), False
    while queue:
        for tombstone in tx.view.tombstones(item_id := queue.pop())[:1]:
            if tx.view.matching(item_id) or tombstone.path in tx.avoid:
                continue
            path, tasks = deletion.restore(tx, tombstone)
            queue, revived = queue + sorted(tasks), True
            if item := tx.view.item_at(path):
                note = "Restored: this was deleted on one branch while someone worked on it on another."
                comments.add_note(tx, item, note)
                tx.say(item.ref, "restore, since it was worked on meanwhile")
                queue += [link_target(link) for kind in LinkKind for link in item.links(kind) if link_id(link)]
    return revived


def _forward_edits(tx: Transaction) -> dict[str, str]:
    """An edit made under an item's old number is merged by git into the file left there. Pass it on.

    Returns the path of each item that got an edit, with the path that the edit was made under.
    """
    forwarded = {}
    for file in tx.view.files(Kind.FORWARD):
        edited, seen_id = Blob(json.loads(file.data)), file.path.split(".")[-2]
        item = next(iter(tx.view.matching(file.key)), None) if not edited.id.startswith(seen_id) else None
        if item and tx.can_edit(item.path) and file.path not in tx.avoid and tx.objects.has(seen_id):
            with tx.attempt(file.path):
                sides = (tx.objects.data(Blob(seen_id)), tx.read(item.path) or b"", tx.objects.data(edited))
                merged = merge(item.path, *sides, git.merge_lines)
                tx.write({item.path: merged.data})
                for clash in merged.clashes:
                    comments.keep_overruled(
                        tx, item, f"Another branch changed {clash.field} too. Its version was:", clash
                    )
                tx.place(tx.base, {file.path: None, paths.forward(file.path, edited.id): edited})
                tx.say(item.ref, f"take over an edit made to {link_ref(posixpath.basename(file.path))}")
                forwarded[item.path] = file.path
    return forwarded


def _separate_twins(tx: Transaction) -> None:
    """Two files with one id: the newer is a copy, and becomes an item of its own."""
    for item_id in dict.fromkeys(item.id for item in _troubled(tx, Fault.DUPLICATE_ID)):
        original, *copies = sorted(tx.view.matching(item_id), key=lambda item: adoption.seniority(tx, item.path))
        for copy in copies:
            if tx.can_edit(copy.path) and copy.board in tx.view.boards and not original.broken:
                adoption.adopt_item(tx, copy.path, copy.board, copied=True)


def _claims(tx: Transaction) -> Callable[[Item], tuple[bool, int, str, str]]:
    """Sorts first the item that was upstream first, or else the older."""
    remote = remotes.find(tx.workspace)
    upstream = remote.tip() if remote else None

    def claim(item: Item) -> tuple[bool, int, str, str]:
        is_upstream = upstream is not None and tx.objects.blob(upstream, item.path) is not None
        return not is_upstream, adoption.seniority(tx, item.path)[0], item.created or "", item.id

    return claim


def _mark_double_imports(tx: Transaction) -> None:
    """Two clones that both filed items took the same numbers, so only then is a board searched."""
    for board in {item.board for item in _troubled(tx, Fault.DUPLICATE_NUMBER)}:
        imported = {delta.path.split("/")[2] for delta in tx.objects.diff(None, tx.base, under=f"imports/{board}")}
        firsts: dict[str, Item] = {}
        for item in sorted(tx.view.items(lists.sharing_a_source(board)), key=_claims(tx)):
            first = firsts.setdefault(item.source or "", item)
            if first is not item and (item.source or "").partition(":")[0] in imported and tx.can_edit(item.path):
                labels = [*dict.fromkeys((*item.labels, "duplicate"))]
                marks: dict[str, Value] = {"duplicate_of": str(first.name), "labels": labels, "source": None}
                note = f"{item.source} was imported on two clones. Later imports update the item that this duplicates."
                comments.add_note(tx, tx.edit_item(item, marks), note)
                tx.say(item.ref, "mark as a duplicate, since it was imported twice")


def _renumber_rivals(tx: Transaction) -> None:
    for item in _troubled(tx, Fault.WRONG_BOARD):
        if tx.can_edit(item.path) and item.board in tx.view.boards:
            relocation.finish_move(tx, item)
    refs = dict.fromkeys(item.ref for item in _troubled(tx, Fault.DUPLICATE_NUMBER))
    if not refs:
        return
    claim = _claims(tx)
    for ref in refs:
        keeper, *others = sorted(tx.view.matching(ref), key=claim)
        for item in others:
            if tx.can_edit(item.path) and item.board in tx.view.boards:
                moved = relocation.renumber(
                    tx, item, item.board, f"“{keeper.title}” took the same number on another branch"
                )
                note = f"“{item.title}” also had the number {ref} on another branch. It is now {moved.ref}."
                comments.add_note(tx, keeper, note)


def _rehome_statuses(tx: Transaction) -> None:
    """A status that once was a column is moved. One that never was is a typo, and stays a problem."""
    for item in _troubled(tx, Fault.UNKNOWN_STATUS):
        board = tx.view.boards.get(item.board)
        if board and not board.broken and tx.can_edit(item.path) and (column := _successor(tx, board, item.status)):
            tx.edit(item.path, {"status": column.id, "rank": None})
            tx.say(item.ref, f"move to {column.name}, since the column “{item.status}” is gone")


def _successor(tx: Transaction, board: Board, status: str) -> Column | None:
    """An item falls back to the nearest earlier column. A done one needs a new last column to stay done in."""
    differences, path = Differences(tx.objects), paths.board(board.key)
    for version in file_history.of(tx.objects, tx.base, path):
        earlier: Board | None = differences.content(version.held_by, path)
        if earlier and (gone := earlier.find(status)):
            if gone == earlier.done:
                return None if earlier.find(board.done.id) else board.done
            at = earlier.columns.index(gone)
            renamed = len(earlier.columns) == len(board.columns) and not earlier.find(board.columns[at].id)
            survivors = [
                column for old in earlier.columns[:at] if (column := board.find(old.id)) and column != board.done
            ]
            return board.columns[at] if renamed else survivors[-1] if survivors else board.start
    return None
