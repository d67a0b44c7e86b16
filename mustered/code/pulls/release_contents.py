"""Everything that an open release would ship, and what of it has not passed its definition of done.

It is worked out from the mirror and the board at each asking, since both move on while a release waits."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, field
from functools import cache
from typing import TYPE_CHECKING

from mustered.code.mirrors import released_commits
from mustered.code.mirrors.mirror import Mirror, message_of, summary
from mustered.code.proofs import records
from mustered.code.pulls import landed_commits
from mustered.model.code import Commit, Pull, named_refs
from mustered.model.forges import CheckOutcome
from mustered.model.frozen import frozen
from mustered.model.items import Item
from mustered.model.proofs import Proof
from mustered.model.words import counted
from mustered.rules.board_queries import parent_of, refs, tasks_of
from mustered.store.state import repositories
from mustered.store.state.records import Table

if TYPE_CHECKING:
    import pygit2

_CHECKED = Table("release asked", str)
"""By a repository's id and an issue's: the development branch's commit when the owner last asked for its release."""
_MOST_FOR_AGENTS = 50
_MOST_NAMED = 10
_UNDONE = re.compile(r"^This reverts commit ([0-9a-f]{40})", re.MULTILINE)
_UNTICKED = re.compile(r"^\s*[-*+] \[ \] ", re.MULTILINE)


@frozen
class Shipped:
    ref: str
    title: str
    parent: str | None
    commit_count: int
    """Its own. An issue may have only those of its tasks."""
    flags: Sequence[str]
    """Each way in which it has not passed its definition of done."""


@frozen
class Contents:
    commit: str
    summary: str
    items: Sequence[Shipped]
    """Each issue is followed by its tasks, and those with a flag come first."""
    item_count: int
    flagged_count: int
    """Of the items."""
    commits: Sequence[Commit]
    """Those that belong to no item, newest first."""
    commit_count: int


@dataclass
class _Work:
    """What a release holds of one item."""

    commits: set[str] = field(default_factory=set)
    pulls: list[Pull] = field(default_factory=list)
    """In the order of their landing."""
    by_hand: int = 0
    undone_by: str | None = None


def note_asked(mirror: Mirror, issue: Item) -> None:
    """By asking for its release, an issue's owner says that it has passed the definition-of-done check."""
    if issue.assignee in (None, mirror.session.actor.handle):
        _CHECKED.put(mirror.session.state, _key(mirror, issue), mirror.require(mirror.repository.development))


def of_release(mirror: Mirror, pull: Pull, most: int | None = None) -> Contents | None:
    """None for anything but an open release. It uses no network, and lists `most` items and commits, or all."""
    session, live = mirror.session, mirror.tip(pull.base)
    if not (pull.is_release and pull.is_open and live and mirror.objects.has(pull.head_commit)):
        return None
    if session.me and session.me.is_agent:
        most = _MOST_FOR_AGENTS
    tip = released_commits.carried_by(mirror, pull)
    tip = tip if mirror.objects.has(tip) else pull.head_commit
    released = released_commits.marks(mirror, live, tip)
    commits = mirror.objects.commits(tip, live, *released)
    added = mirror.objects.commits(pull.head_commit, live, tip, *released)
    commits += [commit for commit in added if not released_commits.stands_for(commit)]
    work = _by_item(mirror, commits)
    items = {item_id: item for item_id in work for item in session.view.matching(item_id)}
    groups = _Flags(mirror, pull, work, tip, (live, *released)).by_issue(list(items.values()))
    listed = [each for group in sorted(groups, key=lambda rows: not any(row.flags for row in rows)) for each in group]
    owned = {commit for item_id in items for commit in work[item_id].commits}
    loose = [commit for commit in reversed(commits) if str(commit.id) not in owned]
    flagged = sum(bool(each.flags) for each in listed)
    return Contents(
        pull.head_commit,
        _in_words(len(groups), len(listed) - len(groups), flagged, len(loose)),
        listed[:most],
        len(listed),
        flagged,
        [summary(commit, merged=True) for commit in loose[:most]],
        len(loose),
    )


def _in_words(issues: int, tasks: int, flagged: int, loose: int) -> str:
    parts = [counted(number, noun) for number, noun in ((issues, "issue"), (tasks, "task")) if number]
    parts += [counted(loose, "commit that belongs", "commits that belong") + " to no item"] * bool(loose)
    listed = " and ".join(filter(None, (", ".join(parts[:-1]), *parts[-1:]))) or "nothing"
    if flagged:
        return f"It ships {listed}. {counted(flagged, 'item has', 'items have')} not passed the definition of done."
    return f"It ships {listed}.{' Every item has passed the definition of done.' * bool(issues)}"


def _by_item(mirror: Mirror, commits: Sequence["pygit2.Commit"]) -> dict[str, _Work]:
    """A commit belongs to the items of its pull request, of a branch that held it, and of its message."""
    db, place = mirror.session.state, {str(commit.id): n for n, commit in enumerate(commits)}
    work: dict[str, _Work] = defaultdict(_Work)
    reviewed: set[str] = set()
    merged = repositories.merged_as(db, mirror.repository.id, 0, list(place))
    for pull in sorted(merged, key=lambda pull: place[pull.merge_commit or ""]):
        if pull.is_release or landed_commits.was_merged_by_hand(pull):
            continue
        before, after = landed_commits.stretch(mirror, pull)
        own = {str(commit.id) for commit in mirror.objects.commits(after, before)} & place.keys()
        reviewed |= own
        for item_id in repositories.items_of(db, pull):
            work[item_id].commits |= own
            work[item_id].pulls.append(pull)

    @cache
    def named(ref: str) -> str | None:
        item = mirror.session.view.resolve(ref)
        return item.id if item and item.board in boards else None

    boards, messages = mirror.boards, {str(commit.id): message_of(commit) for commit in commits}
    undone = {commit: found[1] for commit, text in messages.items() if (found := _UNDONE.search(text))}
    known = repositories.items_by_commit(db, [*place, *undone.values()])
    for commit, message in messages.items():
        reverted = known.get(undone.get(commit, ""), ())
        for item_id in {*known.get(commit, ()), *reverted, *filter(None, map(named, named_refs(message)))}:
            work[item_id].commits.add(commit)
            if commit not in reviewed:
                work[item_id].by_hand += 1
                work[item_id].undone_by = commit if item_id in reverted else work[item_id].undone_by
    return dict(work)


class _Flags:
    def __init__(self, mirror: Mirror, release: Pull, work: Mapping[str, _Work], tip: str, live: Sequence[str]) -> None:
        db, view = mirror.session.state, mirror.session.view
        self._mirror, self._work, self._release = mirror, work, release
        self._since = cache(lambda asked: {str(each.id) for each in mirror.objects.commits(tip, asked, *live)})
        self._turned_down = {
            item_id: earlier
            for earlier in repositories.turned_down(db, release)[::-1]
            for item_id in repositories.items_of(db, earlier)
        }
        self._asked = set(repositories.items_of(db, release))
        # A file that this server did not write vouches for nothing.
        written = (proof for proof in records.of_items(view, work) if records.WRITTEN.get(db, proof.key) == proof)
        self._proofs = {(proof.item_id, proof.pull): proof for proof in written}

    def by_issue(self, items: Sequence[Item]) -> list[list[Shipped]]:
        """Each issue with its tasks, in the order of their numbers."""
        issues: dict[str, Item] = {}
        tasks: dict[str, list[Item]] = defaultdict(list)
        for item in sorted(items, key=_number):
            issue = parent_of(self._mirror.session.view, item) or item
            issues[issue.id] = issue
            tasks[issue.id] += [item] * (item is not issue)
        return [self._rows(issue, tasks[issue.id]) for issue in sorted(issues.values(), key=_number)]

    def _rows(self, issue: Item, tasks: Sequence[Item]) -> list[Shipped]:
        def row(item: Item, parent: str | None, *flags: str) -> Shipped:
            own = self._work.get(item.id, _Work())
            return Shipped(item.ref, item.marked_title, parent, len(own.commits), [*flags, *self._of_code(item, own)])

        commits = {commit for each in (issue, *tasks) for commit in self._work.get(each.id, _Work()).commits}
        return [row(issue, None, *self._of_issue(issue, commits)), *(row(task, issue.ref) for task in tasks)]

    def _of_issue(self, issue: Item, commits: Set[str]) -> Iterator[str]:
        mirror, db = self._mirror, self._mirror.session.state
        tasks = tasks_of(mirror.session.view, issue)
        if unfinished := [task for task in tasks if task.is_open and not repositories.is_approval(db, task.id)]:
            yield f"it has open tasks: {refs(unfinished[:_MOST_NAMED])}{', …' * (len(unfinished) > _MOST_NAMED)}"
        if issue.id not in self._asked and (earlier := self._turned_down.get(issue.id)):
            yield f"its own release, number {earlier.number}, was closed unmerged"
        if not issue.is_open:
            return
        owner = f"its owner, {issue.assignee}," if issue.assignee else "an owner"
        asked = _CHECKED.get(db, _key(mirror, issue))
        if not (asked and mirror.objects.has(asked)):
            yield f"{owner} has not checked it and asked for its release"
        elif not self._since(asked).isdisjoint(commits):
            yield f"it has changed since {owner} asked for its release"
        if unticked := len(_UNTICKED.findall(issue.description)):
            yield f"{counted(unticked, 'acceptance criterion is', 'acceptance criteria are')} not ticked"

    def _of_code(self, item: Item, own: _Work) -> Iterator[str]:
        if own.pulls and (taken_back := own.pulls[-1].reverts):
            is_live = taken_back not in own.commits
            yield f"it is reverted, so {'production loses its change' if is_live else 'its change does not ship'}"
        if own.undone_by:
            yield f"commit {own.undone_by[:10]} reverts it by hand"
        if own.by_hand:
            yield f"{counted(own.by_hand, 'commit was', 'commits were')} pushed or merged by hand"
        yield from dict.fromkeys(filter(None, (_doubt(p, self._proofs.get((item.id, p.number))) for p in own.pulls)))


def _doubt(pull: Pull, proof: Proof | None) -> str | None:
    """A hosted forge's checks count as the board's do."""
    if pull.checks:
        is_passed = all(check.outcome is CheckOutcome.PASSED for check in pull.checks)
        return None if is_passed else "it was merged before its checks had passed"
    if proof is None:
        return "it was merged with no proof of checks"
    return None if proof.checks and proof.checks.results else "it landed unchecked"


def _number(item: Item) -> tuple[str, int]:
    return item.board, item.name.number


def _key(mirror: Mirror, issue: Item) -> str:
    return f"{mirror.repository.id} {issue.id}"
