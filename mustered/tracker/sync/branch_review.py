"""What a branch changes, in the board's own words, and what merging it would set off."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated

from mustered.files import paths
from mustered.model.changes import Change, Entry, Topic, Verb
from mustered.model.frozen import frozen
from mustered.model.items import LinkKind, State
from mustered.model.members import SYSTEM, Member, member_with_email
from mustered.model.names import link_ref
from mustered.model.problems import Fault, Problem
from mustered.model.runs import Why
from mustered.registry.action import Doc, action
from mustered.rules.board_queries import open_blockers
from mustered.rules.commit_rights import objection
from mustered.rules.permissions import Permission
from mustered.rules.wakeups import wakeups
from mustered.store.conditions import having
from mustered.store.git import diffs
from mustered.store.git.board_changes import Differences
from mustered.store.git.commit_messages import Line
from mustered.store.git.history import History
from mustered.store.git.new_mentions import addressees
from mustered.store.git.objects import Objects
from mustered.store.git.tree_merge import Loss
from mustered.store.index.snapshot import Snapshot
from mustered.store.revisions import commit_named
from mustered.store.session import DAEMON, Session
from mustered.store.transaction import Transaction
from mustered.store.workspace import Workspace, remote_branch
from mustered.tracker.items.timeline import Described
from mustered.tracker.sync import board_merge, merge_preview
from mustered.tracker.sync.merge_preview import NextFiring

_PROSE = ("description", "text", "comment", "review", "prompt")


@frozen
class Reviewed(Described):
    diff: str | None


@frozen
class Routed:
    ref: str
    assignee: str


@frozen
class Woken:
    agent: str
    ref: str
    why: Why


@frozen
class Renumbered:
    old: str
    new: str
    title: str


@frozen
class Objection:
    author: str
    change: str
    reason: str


@frozen
class Review:
    base: str
    head: str
    changes: Sequence[Reviewed]
    routed: Sequence[Routed]
    wakes: Sequence[Woken]
    unblocked: Sequence[str]
    renumbered: Sequence[Renumbered]
    firings: Sequence[NextFiring]
    """Of the recurring tasks and routines that would start, change or stop."""
    repairs: Sequence[str]
    """Everything that the daemon's next commit would say."""
    not_allowed: Sequence[Objection]
    conflicts: Sequence[str]
    problems: Sequence[Problem]
    """Those that merging would add, and that no repair would mend."""


@action(Permission.READ, "GET /review")
def review(session: Session, range: Annotated[str, Doc("A branch, or BASE..HEAD as git names them.")]) -> Review:
    """Show what a branch changes and what merging it would set off. Nothing is written."""
    objects = Objects(session.workspace.git_dir)
    base, head = re.split(r"\.{2,3}", range, maxsplit=1) if ".." in range else _sides(session, range)
    return preview(
        session.workspace, commit_named(session, objects, base), commit_named(session, objects, head, or_from=base)
    )


def _sides(session: Session, name: str) -> tuple[str, str]:
    """A branch, also one that was only fetched, is set against the main line. Any other revision is HEAD's base."""
    git_dir, main = session.workspace.git_dir, session.workspace.main_branch(session.view.settings)
    is_known = name in list(Objects(git_dir).repo.branches)
    branch = name if is_known else remote_branch(git_dir, name)
    if branch is None or main in (branch, branch.partition("/")[2]):
        return name, "HEAD"
    return session.workspace.on(main).head(), branch


def preview(workspace: Workspace, base: str, head: str) -> Review:
    """Merge, repair and settle for real, in a transaction that is rolled back."""
    with Transaction.open(workspace.at(base), DAEMON) as tx:
        tx.on_main = True
        view, differences = tx.view, Differences(tx.objects)
        entries = board_merge.entries_between(tx.objects, base, head)
        not_allowed = _objections(tx, entries, head)
        known = {(problem.path, problem.message) for problem in view.problems()}
        blocked = [item for item in view.items(having(state=State.WAITING)) if open_blockers(view, item)]
        running = merge_preview.running(view)

        merge, merged = board_merge.merge(tx, base, head, Line("Review", "merge"), fast_forward=True)
        tx.advance(merge)
        removal = Problem(paths.SETTINGS, 1, Fault.UNREADABLE, "this file was deleted", "the workspace needs it")
        fatal = [removal] if tx.read(paths.SETTINGS) is None else []
        board_merge.tidy(tx, entries, merged)
        repairs, routed = tx.said(), _routed(tx)
        tx.advance(tx.build() or merge)
        after = History(tx.objects).entries(tx.base) if tx.base != merge else []

        woken = [
            w
            for e in entries + after
            for change in e.changes
            for w in wakeups(view, e.actor, change, addressees(view, differences, e, change))
        ]
        freed = (item for old in blocked for item in view.matching(old.id))
        renumbered = (c for entry in after for c in entry.changes if c.field == "ref")
        net = _net_changes(differences, view, base, merge, after)
        return Review(
            base=base,
            head=head,
            changes=[_reviewed(change) for change in _with_lost(net, differences, base, head, merged.losses)],
            routed=routed,
            wakes=list(
                {(w.agent.handle, w.item.id): Woken(w.agent.handle, w.item.ref, w.why) for w in woken[::-1]}.values()
            )[::-1],
            unblocked=[item.ref for item in freed if item.is_open and not open_blockers(view, item)],
            renumbered=[Renumbered(c.old or "", c.new or "", c.title or "") for c in renumbered],
            firings=merge_preview.next_firings(running, merge_preview.running(view), tx.now),
            repairs=repairs,
            not_allowed=not_allowed,
            conflicts=[f"{loss.path}: both sides changed {loss.clash.field}" for loss in merged.losses],
            problems=fatal
            + [p for p in view.problems() if (p.path, p.message) not in known and p.code is not Fault.UNFILED],
        )


def _routed(tx: Transaction) -> list[Routed]:
    refs = dict.fromkeys(line.topic for line in tx.lines if line.by_rule)
    return [
        Routed(item.ref, item.assignee)
        for ref in refs
        for item in tx.view.matching(ref)
        if item.assignee and item.is_open
    ]


def _net_changes(differences: Differences, view: Snapshot, base: str, merge: str, after: list[Entry]) -> list[Change]:
    """A plain new file shows as the item or comment that it would become."""
    adopted = [
        c
        for e in after
        for c in e.changes
        if c.verb in (Verb.CREATED, Verb.COMMENTED, Verb.REVIEWED) and c.author not in (None, SYSTEM.handle)
    ]
    changes = differences.changes(differences.pairs(base, merge)) + adopted + differences.other_files(base, merge)
    return [_with_description(view, change) for change in changes]


def _with_lost(net: list[Change], differences: Differences, base: str, head: str, losses: list[Loss]) -> list[Change]:
    """A merge drops what conflicts, so for those files it is the branch's own changes that show."""
    if not losses:
        return net
    pairs, sources = differences.pairs(differences.objects.merge_base(base, head), head), {x.source for x in losses}
    own = differences.changes(pairs, [subject for subject, (_, new) in pairs.items() if new and new.path in sources])
    own += [Change(Topic.FILE, Verb.CHANGED, path, "changed") for path in sorted(sources) if not paths.classify(path)]
    replaced = {(change.topic, change.subject, change.field) for change in own}
    return own + [change for change in net if (change.topic, change.subject, change.field) not in replaced]


def _with_description(view: Snapshot, change: Change) -> Change:
    item = next(iter(view.matching(change.item_id or "")), None) if change.verb is Verb.CREATED else None
    if item is None:
        return change
    links = "".join(
        f", {kind.replace('_', ' ')} {', '.join(map(link_ref, item.links(kind)))}"
        for kind in LinkKind
        if item.links(kind)
    )
    return replace(change, field="description", old=None, new=item.description or None, text=change.text + links)


def _reviewed(change: Change) -> Reviewed:
    diff = diffs.unified(change.old, change.new, context=2) if change.field in _PROSE else []
    shown = {key: value for key, value in vars(change).items() if key in Reviewed.__dataclass_fields__}
    return Reviewed(**shown, diff="\n".join(line for line in diff if not line.startswith("@@")) or None)


def _objections(tx: Transaction, entries: list[Entry], head: str) -> list[Objection]:
    """Roles are read from the base, so that a branch cannot vouch for itself."""
    objects, found = tx.objects, []
    for commit in objects.commits(head, tx.base):
        commit_id, email = str(commit.id), commit.author.email
        member = member_with_email((SYSTEM, *tx.view.members.values()), email)
        changes = [change for entry in entries if entry.commit == commit_id for change in entry.changes]
        if len(parents := objects.parents(commit_id)) == 1:
            changes += Differences(objects).other_files(parents[0], commit_id)
            plain_files = (
                Change(Topic.ITEM, Verb.CREATED, d.path, "committed") for d in objects.diff(parents[0], commit_id)
            )
            changes = changes or list(plain_files)
        for change in changes:
            if reason := _reason_against(tx.view, member, email, change):
                found.append(Objection(member.handle if member else email, f"{change.subject} {change.text}", reason))
    return list(dict.fromkeys(found))


def _reason_against(view: Snapshot, member: Member | None, email: str, change: Change) -> str | None:
    if member is SYSTEM and change.topic in (Topic.ITEM, Topic.RUN):
        return None
    if member is SYSTEM and (change.topic, change.verb) == (Topic.PROOF, Verb.CREATED):
        return None
    if member is None or member is SYSTEM:
        return f"{email} is not a member"
    if change.is_signed and change.author != member.handle:
        return f"the comment is signed as {change.author}"
    return objection(view, member, change)
