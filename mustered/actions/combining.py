"""Bringing another line of history into a transaction: merge, keep what lost, repair and settle."""

from mustered.actions import comments, items, repair
from mustered.files import paths
from mustered.files.paths import Kind
from mustered.model.changes import Entry
from mustered.model.errors import Refused
from mustered.rules.settle import causes_in
from mustered.store import messages
from mustered.store.history import History
from mustered.store.merging import Loss, TreeMerge, merge_trees
from mustered.store.objects import Objects
from mustered.store.transaction import Transaction


def merge(tx: Transaction, ours: str, theirs: str, topic: str, text: str, *, fast_forward: bool) -> TreeMerge:
    """Move the transaction to the merge of two commits, one of which is its own. Ours wins each field."""
    objects = tx.objects
    if objects.is_ancestor(theirs, ours) or (fast_forward and objects.is_ancestor(ours, theirs)):
        tx.advance(ours if objects.is_ancestor(theirs, ours) else theirs)
        return TreeMerge()
    merged = merge_trees(objects, _common(objects, ours, theirs), ours, theirs)
    tx.advance(tx.compose(objects.build_tree(ours, merged.files), [ours, theirs], [messages.Line(topic, text)]))
    return merged


def entries_between(objects: Objects, known: str, tip: str) -> list[Entry]:
    history = History(objects)
    return [entry for commit in objects.commits(tip, known) for entry in history.entries(str(commit.id))]


def tidy(tx: Transaction, entries: list[Entry]) -> None:
    """What the daemon would do after these entries arrived."""
    tx.act_as_system()
    tx.causes, tx.settle_all = causes_in(entries), True
    repair.mend(tx)
    tx.settle()


def keep(tx: Transaction, loss: Loss, loser: str) -> None:
    """An overruled value stays in sight: in a comment on its item, or else in an item of its own."""
    place, clash = paths.classify(loss.path), loss.clash
    if place and (place.kind is Kind.FORWARD or (place.kind is Kind.SETTINGS and clash.field == "leader")):
        return
    on_item = place is not None and place.kind in (Kind.ITEM, Kind.TOMBSTONE, Kind.COMMENT)
    item = next(iter(tx.view.matching(place.key)), None) if place and on_item else None
    what = clash.field + (
        " of a comment" if place and place.kind is Kind.COMMENT else "" if item else f" of {loss.path}"
    )
    whose = f"@{loser}'s" if loser in tx.view.members and not tx.view.members[loser].is_agent else f"{loser}'s"
    text = f"Two clones changed {what} at once. The remote's version stands, and this was {whose}:"
    if item:
        comments.keep_overruled(tx, item, text, clash)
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
        items.file_item(
            tx,
            board,
            f"Choose between two versions of {loss.path}"[:200],
            fields,
            comments.quote_overruled(text, clash),
        )


def _common(objects: Objects, ours: str, theirs: str) -> str:
    """After a squash or rebase merge, their newest action that ours already holds is a better base than git's."""
    base = objects.merge_base(ours, theirs)
    if base is None:
        raise Refused(
            "the two branches share no history, so they are different workspaces",
            hint="check the remote with `git remote -v`; in a shallow clone, run `git fetch --unshallow`",
        )
    held = {action for commit in objects.commits(ours, theirs) for action in messages.action_ids(commit.message)}
    for commit in objects.commits(theirs, ours):
        action = messages.own_action(commit.message)
        if action in held:
            base = str(commit.id)
        elif len(commit.parent_ids) == 1:
            break
    return base
