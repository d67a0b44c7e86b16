"""Which changes are new since the daemon's cursor. Each counts once, however history was rearranged."""

import hashlib
import sqlite3
from dataclasses import dataclass, field, replace
from datetime import timedelta

import pygit2

from mustered.files import paths
from mustered.model.changes import Actor, Change, Entry
from mustered.model.members import SYSTEM, is_stranger
from mustered.rules.permissions import Permission, allows
from mustered.store.git import commit_messages, heartbeats, squashes
from mustered.store.git.history import History, authored, change_key
from mustered.store.git.new_mentions import addressees
from mustered.store.session import Session
from mustered.store.state import seen_actions
from mustered.store.state.state import installation

_STILL_NEWS = timedelta(days=7)
_MOST_UNREAD_COMMITS = 1000


@dataclass
class News:
    entries: list[Entry] = field(default_factory=list)
    marks: set[str] = field(default_factory=set)
    """What to remember as seen: action ids, and fingerprints of hand-made commits."""
    mentioned: dict[tuple[str, Change], set[str]] = field(default_factory=dict)
    """Handles, by commit and change."""
    hurried: set[str] = field(default_factory=set)
    """The commits that ask for no quiet period."""


def since(history: History, state: sqlite3.Connection, cursor: str, head: str) -> News:
    objects, news = history.objects, News()
    rewritten = not objects.is_ancestor(cursor, head)
    authors: dict[object, Entry] = {}
    imported: list[Entry] = []
    commits = objects.commits(head, cursor)
    squashed = {
        s.commit: s.action_ids for c in commits if len(c.parent_ids) > 1 for s in squashes.in_merge(objects, str(c.id))
    }
    news.marks |= {action for commit, ids in squashed.items() if objects.is_ancestor(commit, cursor) for action in ids}
    for commit in commits:
        is_import = _is_import(history, commit)
        entries = history.entries(str(commit.id)) if rewritten or not is_import else []
        authors |= {change_key(change): entry for entry in entries for change in entry.changes}
        marks = commit_messages.action_ids(commit.message) or squashed.get(str(commit.id)) or [_fingerprint(entries)]
        is_new = any(mark not in news.marks and not seen_actions.has(state, mark) for mark in marks)
        news.marks.update(marks)
        if is_import:
            imported += entries
        elif is_new and (not rewritten or commit_messages.own_action(commit.message)):
            news.entries += entries
            if commit_messages.says_start_now(commit.message):
                news.hurried.add(str(commit.id))
    if rewritten:
        news.entries += _net_change(history, cursor, head, news.entries + imported, authors)
    news.entries = list(filter(None, map(_without_strangers, news.entries)))
    return news


def before_first_pass(session: Session, history: History) -> News:
    """The recent commits that no daemon has read: there was no leader yet, or the last one had fallen silent."""
    db, news, unread = session.state, News(), []
    here, since = installation(db), session.now - _STILL_NEWS
    has_read_before = seen_actions.has_any(db)
    for commit in history.objects.latest(session.view.head, _MOST_UNREAD_COMMITS):
        settings = history.differences.content(str(commit.id), paths.SETTINGS)
        leader = settings.leader if settings else None
        if leader and leader != here:
            silent = heartbeats.silent_since(session.state, leader)
            if silent is None or commit.commit_time <= (silent + heartbeats.SILENCE).timestamp():
                break
        # A state that was restored cannot tell what was read under its name after the backup.
        elif has_read_before and not (leader and _takes_the_lead(history, str(commit.id), here)):
            break
        if commit.commit_time < since.timestamp():
            break
        # What a history starts with was written elsewhere, at some other time.
        unread += [commit] if commit.parent_ids and authored(commit) >= since else []
    for commit in reversed(unread):
        if not _is_import(history, commit):
            entries = history.entries(str(commit.id))
            news.entries += filter(None, map(_without_strangers, entries))
            news.marks.update(commit_messages.action_ids(commit.message) or [_fingerprint(entries)])
    return news


def _takes_the_lead(history: History, commit: str, here: str) -> bool:
    earlier = (history.differences.content(parent, paths.SETTINGS) for parent in history.objects.parents(commit))
    return not any(settings and settings.leader == here for settings in earlier)


def find_mentions(session: Session, history: History, news: News) -> None:
    """A description mentions a member once, however often their handle comes and goes."""
    for entry in news.entries:
        for change in entry.changes:
            handles = addressees(session.view, history.differences, entry, change) & session.view.members.keys()
            if change.field not in ("comment", "review"):
                marks = {f"mention {change.item_id} {handle}": handle for handle in handles}
                handles = {
                    h
                    for mark, h in marks.items()
                    if mark not in news.marks and not seen_actions.has(session.state, mark)
                }
                news.marks.update(marks)
            if handles:
                news.mentioned[entry.commit, change] = handles


def _is_import(history: History, commit: pygit2.Commit) -> bool:
    return bool(commit_messages.trailer(commit.message, commit_messages.IMPORT)) and _may_import(
        history, str(commit.id)
    )


def _may_import(history: History, commit: str) -> bool:
    """Anyone can type a trailer, so it counts only from someone who was an admin before that commit."""
    team = [member for parent in history.objects.parents(commit)[:1] for member in history.team(parent)]
    author = history.author(commit).name
    return any(member.handle == author and allows(member, Permission.ADMIN) for member in (SYSTEM, *team))


def _without_strangers(entry: Entry) -> Entry | None:
    """What a stranger writes is no news: it wakes nobody, mentions nobody and is no sign of progress."""
    changes = tuple(change for change in entry.changes if not is_stranger(change.author))
    return replace(entry, changes=changes) if changes else None


def _net_change(
    history: History, cursor: str, head: str, told: list[Entry], authors: dict[object, Entry]
) -> list[Entry]:
    """After an amend, squash or reset, only what differs from the board as last seen is news."""
    covered = {change_key(change) for entry in told for change in entry.changes}
    nobody = Entry(head, "", Actor(SYSTEM.handle), ())
    net = history.differences.changes(history.differences.pairs(cursor, head))
    return [
        replace(authors.get(key, nobody), commit=head, changes=(change,))
        for change in net
        if (key := change_key(change)) not in covered
    ]


def _fingerprint(entries: list[Entry]) -> str:
    """A rebase or cherry-pick keeps a commit's author, date and effect."""
    return hashlib.sha256(repr([(e.time, e.actor, e.changes) for e in entries]).encode()).hexdigest()[:32]
