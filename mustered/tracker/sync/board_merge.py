"""Bringing another line of history into a transaction: merge, keep what lost, repair and settle."""

from mustered.files import paths
from mustered.files.paths import Kind
from mustered.model.changes import Entry
from mustered.model.errors import Refused
from mustered.model.members import SYSTEM
from mustered.rules.settle import causes_in
from mustered.store.git import squashes
from mustered.store.git.commit_messages import Line
from mustered.store.git.history import History
from mustered.store.git.objects import Identity, Objects
from mustered.store.git.tree_merge import Loss, TreeMerge, merge_trees
from mustered.store.transaction import Transaction
from mustered.tracker.items import comments, edits
from mustered.tracker.sync import repair


def merge(tx: Transaction, ours: str, theirs: str, line: Line, *, fast_forward: bool) -> tuple[str, TreeMerge]:
    """The commit that merges two others, for the transaction to advance to. Ours wins each field."""
    objects = tx.objects
    if objects.is_ancestor(theirs, ours):
        return ours, TreeMerge()
    if fast_forward and objects.is_ancestor(ours, theirs):
        return theirs, TreeMerge()
    merged = merge_trees(objects, _common(tx, ours, theirs), ours, theirs)
    return tx.compose(objects.build_tree(ours, merged.files), [ours, theirs], [line]), merged


def entries_between(objects: Objects, known: str, tip: str) -> list[Entry]:
    history = History(objects)
    return [entry for commit in objects.commits(tip, known) for entry in history.entries(str(commit.id))]


def tidy(tx: Transaction, entries: list[Entry], merged: TreeMerge) -> None:
    """What the daemon would do after these entries arrived."""
    tx.act_as_system()
    tx.causes, tx.settle_all = causes_in(entries), True
    repair.mend(
        tx, {place.key for path in merged.contested if (place := paths.classify(path)) and place.kind is Kind.ITEM}
    )
    tx.settle()


def keep(tx: Transaction, loss: Loss, loser: str) -> None:
    """An overruled value stays in sight: in a comment on its item, or else in an item of its own."""
    place, clash = paths.classify(loss.path), loss.clash
    if place and (place.kind is Kind.FORWARD or (place.kind is Kind.SETTINGS and clash.field == "leader")):
        return
    on_item = place is not None and place.kind in (Kind.ITEM, Kind.TOMBSTONE, *paths.SIGNED)
    item = next(iter(tx.view.matching(place.key)), None) if place and on_item else None
    what = clash.field + (
        " of a comment" if place and place.kind in paths.SIGNED else "" if item else f" of {loss.path}"
    )
    whose = f"@{loser}'s" if loser in tx.view.members and not tx.view.members[loser].is_agent else f"{loser}'s"
    text = f"Two clones changed {what} at once. The remote's version stands, and this was {whose}:"
    quoted = comments.quote_overruled(text, clash)
    if item and comments.add_note(tx, item, quoted):
        tx.say(item.ref, f"keep the other version of {clash.field} as a comment")
    elif tx.view.boards:
        board = tx.view.boards.get(place.board if place else "") or next(iter(tx.view.boards.values()))
        person = tx.view.members.get(loser)
        fields = {
            "status": board.start.id,
            "assignee": person.handle if person and not person.is_agent else board.created_by,
            "hold": "a person decides",
            "type": "issue",
        }
        edits.file_item(tx, board, f"Choose between two versions of {loss.path}"[:200], fields, quoted)


def _common(tx: Transaction, ours: str, theirs: str) -> str:
    """After a squash or rebase merge, both sides hold more than git's merge base does."""
    objects, base = tx.objects, tx.objects.merge_base(ours, theirs)
    if base is None:
        raise Refused(
            "the two branches share no history, so they are different workspaces",
            hint="check the remote with `git remote -v`; in a shallow clone, run `git fetch --unshallow`",
        )
    held = squashes.last_held(objects, ours, theirs)
    if held is None or objects.is_ancestor(base, held):
        return held or base
    both = merge_trees(objects, objects.merge_base(base, held) or base, base, held)
    author = Identity(SYSTEM.name, SYSTEM.commit_email)
    return objects.build_commit(
        objects.build_tree(base, both.files), [base, held], "common", author, tx.now, sign=False
    )
