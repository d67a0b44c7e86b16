"""Undo: a new commit that reverses one earlier commit and keeps everything since."""

from collections.abc import Sequence
from typing import Annotated

import pygit2

from mustered.files import paths
from mustered.files.paths import Kind
from mustered.model.changes import Change, Topic
from mustered.model.errors import Conflict, Forbidden, NotFound, Refused, Unconfirmed
from mustered.model.frozen import frozen
from mustered.model.items import LinkKind
from mustered.model.members import SYSTEM
from mustered.model.names import new_id, one_line
from mustered.model.words import counted
from mustered.registry.action import Doc, action
from mustered.rules.change_descriptions import shorten
from mustered.rules.permissions import Permission, require
from mustered.store.conditions import having
from mustered.store.git import commit_messages, file_history
from mustered.store.git.board_changes import Differences
from mustered.store.git.commit_messages import Line
from mustered.store.git.history import History
from mustered.store.git.tree_merge import TreeMerge, merge_trees
from mustered.store.revisions import commit_named
from mustered.store.transaction import Transaction
from mustered.tracker.authority import is_same_member, objection
from mustered.tracker.modes import PROPOSE
from mustered.tracker.sync import repair
from mustered.tracker.team.invitations import has_joined

_UNDOES = "Undoes"
_COMMITS_SEARCHED = 5000
_CHANGES_TOLD = 50
_SUBJECTS_NAMED = 8


@frozen
class Undone:
    commit: str
    title: str
    changes: Sequence[str]


@action(Permission.PERSON, "POST /undo", PROPOSE)
def undo(
    tx: Transaction,
    commit: Annotated[str | None, Doc("A commit, or its Action-Id. Your last change, unless given.")] = None,
    ask: Annotated[
        bool, Doc("Reply `unconfirmed` if it changes several things, and not only those in `shown`.")
    ] = False,
    shown: Annotated[Sequence[str], Doc("The timeline's subjects that you know it changes, as WEB-12.")] = (),
    yes: Annotated[bool, Doc("Go ahead, whatever it reaches.")] = False,
) -> Undone:
    """Reverse one change as a new commit. Admins can undo anyone's."""
    objects, history = tx.objects, History(tx.objects)
    target = _named(tx, commit) if commit else _last_change(tx, history)
    title = one_line(objects.commit(target).message.partition("\n")[0])
    if not objects.is_ancestor(target, tx.base):
        raise NotFound(f"{target[:8]} is not on the branch {tx.workspace.branch}")
    if not (parents := objects.parents(target)):
        raise Refused(f"{target[:8]} is where this clone's history starts, so there is nothing to go back to")
    if not _is_own(tx, history, target):
        require(tx.actor, Permission.ADMIN, "undo someone else's change")

    merged = merge_trees(objects, target, tx.base, parents[0])
    _keep_proofs(tx, target, title, merged)
    for path in list(merged.contested):
        if _was_deleted_by_hand(tx, target, path):
            merged.contested.remove(path)
            merged.files[path] = merged.files.pop(paths.tombstone(path))
            continue
        # Adoption and renumbering are no later work: undoing a filing deletes the item that it became.
        if {history.author(each.made_in).name for each in file_history.of(objects, tx.base, path)} == {SYSTEM.handle}:
            merged.contested.remove(path)
            merged.files[path] = None
    _refuse_clashes(title, merged)
    if imported := commit_messages.trailer(objects.commit(target).message, commit_messages.IMPORT):
        _keep_newcomers(tx, merged)
    _leave_tombstones(tx, merged)
    result = tx.compose(objects.build_tree(tx.base, merged.files), [tx.base], [Line("Undo", title)])
    differences = Differences(objects)
    changes = differences.everything(tx.base, result)
    if not any(objects.diff(tx.base, result)):
        raise Refused(f"“{title}” has been undone already")
    for change in changes:
        if reason := objection(tx, change, is_undo=True):
            raise Forbidden(reason, hint="ask one of them")

    known = set(tx.view.problems())
    tx.place(result, merged.files)
    tx.say("Undo", title)
    repair.finish_restorations(tx)
    tx.trailers.append((_UNDOES, _mark(objects.commit(target))))
    if imported:
        tx.keep_quiet(imported)
    tx.settle()
    tx.refuse_harm(known, f"undoing “{title}”")
    if ask and not yes:
        _ask_about_reach(tx, target, title, changes, shown)
    changes = [change for change in changes if change.topic is not Topic.FILE] or changes
    told, more = [f"{c.subject} {c.text}" for c in changes[:_CHANGES_TOLD]], len(changes) - _CHANGES_TOLD
    return Undone(target, title, [*told, f"and {more} more"] if more > 0 else told)


def _ask_about_reach(tx: Transaction, commit: str, title: str, changes: Sequence[Change], shown: Sequence[str]) -> None:
    """What the rules do in turn counts too."""
    items = [change.subject for change in changes if change.topic is Topic.ITEM]
    items += [line.topic for line in tx.lines if line.by_rule and tx.view.matching(line.topic)]
    others = {change.subject: _called(change) for change in changes if change.topic is not Topic.ITEM}
    refs = [ref for ref in dict.fromkeys(items) if ref not in shown]
    things = [name for subject, name in others.items() if subject not in shown]
    if not (refs or things) or (not shown and len(refs) + len(things) == 1):
        return
    reach = [f"{counted(len(refs), 'other item' if shown else 'item')}: {_listed(refs)}"] if refs else []
    reach += [_listed(things)] if things else []
    verb = "also changes" if shown else "changes"
    message = f"this takes back all of “{shorten(title, 80)}”, so it {verb} {'; and '.join(reach)}"
    raise Unconfirmed(message, hint="send it again with `yes`", commit=commit)


def _called(change: Change) -> str:
    return change.subject if change.topic is Topic.FILE else f"{change.subject} ({change.topic})"


def _listed(names: Sequence[str]) -> str:
    rest = len(names) - _SUBJECTS_NAMED
    return ", ".join(names[:_SUBJECTS_NAMED]) + (f" and {rest:,} more" if rest > 0 else "")


def _named(tx: Transaction, name: str) -> str:
    try:
        return commit_named(tx, tx.objects, name)
    except NotFound:
        for commit in tx.objects.latest(tx.base, _COMMITS_SEARCHED):
            if commit_messages.own_action(commit.message) == name:
                return str(commit.id)
        raise


def _last_change(tx: Transaction, history: History) -> str:
    """Each further undo goes one change further back."""
    undone: set[str] = set()
    for commit in tx.objects.latest(tx.base, _COMMITS_SEARCHED):
        commit_id, parents = str(commit.id), tx.objects.parents(str(commit.id))
        if _mark(commit) in undone:
            undone |= {_mark(brought) for tip in parents[1:] for brought in tx.objects.commits(tip, parents[0])}
        elif reversed_mark := commit_messages.trailer(commit.message, _UNDOES):
            undone.add(reversed_mark)
        elif _is_own(tx, history, commit_id) and (
            len(parents) == 1 or (parents and commit_messages.own_action(commit.message))
        ):
            return commit_id
    raise NotFound(f"{tx.actor.handle} has no change to undo", hint="name a commit from `mustered log`")


def _is_own(tx: Transaction, history: History, commit: str) -> bool:
    if history.author(commit).name != tx.actor.handle:
        return False
    # One who leaves is no longer in the team of that commit.
    is_leaving = all(member.handle != tx.actor.handle for member in history.team(commit))
    return is_same_member(tx, history, tx.objects.parents(commit)[0] if is_leaving else commit)


def _mark(commit: pygit2.Commit) -> str:
    """A name for a change that a rebase keeps."""
    return commit_messages.own_action(commit.message) or new_id(
        16, source=b"%d %s" % (commit.author.time, commit.raw_message) + _patch_id(commit)
    )


def _patch_id(commit: pygit2.Commit) -> bytes:
    patch = commit.tree.diff_to_tree(commit.parents[0].tree) if commit.parents else None
    return patch.patchid.raw if patch else b""


def _refuse_clashes(title: str, merged: TreeMerge) -> None:
    hint = "undo the later change first, or make the edit yourself"
    for loss in merged.losses:
        raise Conflict(
            f"“{title}” cannot be undone: {loss.clash.field} of {loss.path} was changed again later", hint=hint
        )
    for path in merged.contested:
        raise Conflict(f"“{title}” cannot be undone: {path} was changed or deleted later", hint=hint)


def _keep_proofs(tx: Transaction, commit: str, title: str, merged: TreeMerge) -> None:
    """Undoing a commit of the board takes no code back, so the record of a landing stays true."""
    if not commit_messages.action_ids(tx.objects.commit(commit).message):
        return
    places = ((path, paths.classify(path)) for path, blob in merged.files.items() if blob is None)
    kept = [path for path, place in places if place and place.kind is Kind.PROOF]
    for path in kept:
        del merged.files[path]
    if kept and not merged.files:
        hint = "take the code back with: mustered revert REF"
        raise Refused(f"“{title}” records a landing, which no undo takes back", hint=hint)


def _keep_newcomers(tx: Transaction, merged: TreeMerge) -> None:
    """Someone whom an import added stays if they have signed in since, or were given other work."""
    for path, blob in list(merged.files.items()):
        place = paths.classify(path)
        if blob is None and place and place.kind is Kind.MEMBER and (member := tx.view.members.get(place.key)):
            held = tx.view.items(having(assignee=member.handle))
            if has_joined(tx.state, member) or any(item.path not in merged.files for item in held):
                del merged.files[path]
                merged.files.pop(paths.tombstone(path), None)


def _was_deleted_by_hand(tx: Transaction, commit: str, path: str) -> bool:
    """The tombstone that the daemon added afterwards is no later work."""
    place, tombstone = paths.classify(path), paths.tombstone(path)
    is_buried_since = tx.objects.blob(tx.base, tombstone) and not tx.objects.blob(commit, tombstone)
    return bool(place and place.kind is Kind.ITEM and is_buried_since and not tx.objects.blob(commit, path))


def _leave_tombstones(tx: Transaction, merged: TreeMerge) -> None:
    """Undoing the creation of an item or a member is a deletion like any other."""
    staying = {place.key for path, blob in merged.files.items() if blob and (place := paths.classify(path))}
    for path in [path for path, blob in merged.files.items() if blob is None]:
        place, item = paths.classify(path), tx.view.item_at(path)
        if place and place.kind in (Kind.ITEM, Kind.MEMBER) and place.key not in staying:
            linking = [other for kind in LinkKind for other in tx.view.linking(item, kind)] if item else []
            later = [other.ref for other in linking if other.path not in merged.files]
            comments = [comment for comment in tx.view.comments(place.key) if comment.path not in merged.files]
            later += ["a comment" for comment in comments if comment.author != SYSTEM.handle]
            attached = tx.view.files(Kind.ATTACHMENT, place.key)
            later += ["an attachment" for file in attached if file.path not in merged.files]
            later += ["a review" for file in tx.view.files(Kind.REVIEW, place.key) if file.path not in merged.files]
            merged.files |= dict.fromkeys(comment.path for comment in comments)
            if item and later:
                hint = f"delete it with: mustered delete {item.ref}"
                raise Conflict(f"filing {item.ref} cannot be undone: {later[0]} depends on it now", hint=hint)
            merged.files[paths.tombstone(path)] = tx.objects.blob(tx.base, path)
