"""The timeline's own index. It is built only when someone asks for history, and is as disposable as the other."""

import json
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, replace

from mustered.model.changes import Actor, Change, Entry, Topic, Verb
from mustered.model.frozen import frozen
from mustered.model.members import SYSTEM, Member, member_with_email
from mustered.store import json_rows
from mustered.store.conditions import Condition, among, blank, having
from mustered.store.disk.locks import read_text
from mustered.store.disk.sqlite import atomic, get_meta, open_cache, set_meta
from mustered.store.git import commit_messages
from mustered.store.index import index
from mustered.store.index.snapshot import Snapshot
from mustered.store.progress import counted
from mustered.store.workspace import Workspace

STEP = "Indexing the history"
_GROUP = "coalesce(CASE field WHEN 'run' THEN json_extract(data, '$.old') ELSE run END, commit_id || '-' || actor)"
_SCHEMA = f"""
CREATE TABLE meta (key TEXT PRIMARY KEY, value TEXT);
CREATE TABLE commits (id TEXT PRIMARY KEY, moment INTEGER, depth INTEGER, merged_by TEXT, merge TEXT) WITHOUT ROWID;
CREATE TABLE actions (id TEXT, commit_id TEXT, own INTEGER, PRIMARY KEY (id, commit_id)) WITHOUT ROWID;
CREATE INDEX actions_commit ON actions (commit_id);
CREATE TABLE changes (
    commit_id TEXT, moment INTEGER, depth INTEGER, position INTEGER, time TEXT, actor TEXT, email TEXT,
    is_agent INTEGER, action_id TEXT, run TEXT, board TEXT, item_id TEXT, parent TEXT, field TEXT, data TEXT,
    repeated INTEGER
);
CREATE INDEX changes_order ON changes (moment, depth, commit_id, position);
CREATE INDEX changes_commit ON changes (commit_id);
CREATE INDEX changes_group ON changes ({_GROUP}) WHERE NOT repeated;
CREATE INDEX changes_item ON changes (item_id);
CREATE INDEX changes_parent ON changes (parent)
"""
_NEWEST_FIRST = "changes.moment DESC, changes.depth DESC, commit_id DESC, position DESC"
BY_AGENTS = Condition("is_agent")
BY_PEOPLE = Condition("NOT is_agent AND actor != ?", (SYSTEM.handle,))


@frozen
class Group:
    """Everything that one run did, or one actor in one commit."""

    key: str
    entries: Sequence[Entry]
    """Its first changes, oldest first, and a run's receipt."""
    total: int
    """Of its changes, among which a receipt does not count."""


@frozen
class Timeline:
    view: Snapshot
    db: sqlite3.Connection

    def page(self, where: Condition, limit: int, offset: int = 0) -> list[Entry]:
        """Newest first, one change an entry."""
        query = (
            "SELECT changes.*, merged_by FROM changes JOIN commits ON id = commit_id "
            f"WHERE NOT repeated AND ({where.sql}) ORDER BY {_NEWEST_FIRST} LIMIT ? OFFSET ?"
        )
        return [self._entry(row) for row in self.db.execute(query, (*where.params, limit or -1, offset))]

    def count(self, where: Condition) -> int:
        return int(self.db.execute(f"SELECT count(*) {_from(where)}", where.params).fetchone()[0])

    def groups(self, where: Condition, limit: int, most_of: Callable[[str], int]) -> list[Group]:
        """Each at the place of its latest change, newest first. `most_of` says how many changes to give for a key."""
        found: dict[str, list[sqlite3.Row]] = {}
        for (key,) in self.db.execute(f"SELECT {_GROUP} {_from(where)} ORDER BY {_NEWEST_FIRST}", where.params):
            found[key] = []
            if len(found) == limit:
                break
        query = (
            f"SELECT {_GROUP} AS key, rowid AS place, field {_from(where)} "
            "AND key IN (SELECT value FROM json_each(?)) ORDER BY +moment, depth, commit_id, position"
        )
        for row in self.db.execute(query, (*where.params, json.dumps(list(found)))):
            found[row["key"]].append(row)
        return [self._group(key, members, most_of(key)) for key, members in found.items()]

    def group_count(self, where: Condition) -> int:
        query = f"SELECT count(*) FROM (SELECT DISTINCT {_GROUP} {_from(where)})"
        return int(self.db.execute(query, where.params).fetchone()[0])

    def _group(self, key: str, members: list[sqlite3.Row], most: int) -> Group:
        changes = [row["place"] for row in members if row["field"] != "run"]
        places = changes[:most] + [row["place"] for row in members if row["field"] == "run"]
        wanted = among("changes.rowid", places)
        return Group(key, self.page(wanted, 0)[::-1], len(changes))

    def after(self, commit: str) -> Condition:
        """The changes that follow a commit; all of them if history was rewritten and it is gone."""
        row = self.db.execute("SELECT moment, depth FROM commits WHERE id = ?", (commit,)).fetchone()
        return Condition("(changes.moment, changes.depth) > (?, ?)", tuple(row)) if row else Condition()

    def moved_since(self, time: str) -> list[str]:
        """The ids of the items that changed their column, the latest first."""
        query = (
            "SELECT item_id FROM changes WHERE NOT repeated AND field = 'status' AND time >= ? AND item_id NOT NULL "
            "GROUP BY item_id ORDER BY max(moment) DESC, max(depth) DESC"
        )
        return [row[0] for row in self.db.execute(query, (time,))]

    def _entry(self, row: sqlite3.Row) -> Entry:
        data = json_rows.load(row["data"])
        change = Change(**data | {"topic": Topic(data["topic"]), "verb": Verb(data["verb"])})
        actor = Actor(row["actor"], row["email"], bool(row["is_agent"]))
        # An address that was added to a member later makes their earlier commits theirs too.
        if actor.email and (member := member_with_email(self.view.members.values(), actor.email)):
            actor = Actor(member.handle, is_agent=member.is_agent)
        entry = Entry(row["commit_id"], row["time"], actor, (change,), row["action_id"], row["run"])
        return entry if row["merged_by"] == actor.name else replace(entry, merged_by=row["merged_by"])


def _from(where: Condition) -> str:
    return f"FROM changes WHERE NOT repeated AND ({where.sql})"


def of_items(ids: list[str], *, tasks_of: tuple[str, ...] = ()) -> Condition:
    return among("item_id", ids) | among("parent", tasks_of)


def of_event(topic: Topic, verb: Verb, subject: str) -> Condition:
    """What happened to something other than an item, as a whole."""
    change = "json_extract(data, '$.topic'), json_extract(data, '$.verb'), json_extract(data, '$.subject')"
    return blank("item_id") & blank("field") & Condition(f"({change}) = (?, ?, ?)", (topic, verb, subject))


def by_member(member: Member) -> Condition:
    return having(actor=member.handle) | among("lower(email)", (email.lower() for email in member.emails))


def is_built(workspace: Workspace) -> bool:
    with open_cache(index.cache_path(workspace, "timeline"), _SCHEMA) as db:
        return get_meta(db, "head") is not None


@contextmanager
def current(workspace: Workspace, view: Snapshot) -> Iterator[Timeline]:
    head = view.head
    shallow = read_text(workspace.git_dir / "shallow") or ""
    with open_cache(index.cache_path(workspace, "timeline"), _SCHEMA) as db:
        db.execute("BEGIN")
        if (get_meta(db, "head"), get_meta(db, "shallow")) == (head, shallow):
            yield Timeline(view, db)
            return
        db.rollback()
        with atomic(db):
            _move_to(workspace, db, head, shallow)
            yield Timeline(view, db)


def _move_to(workspace: Workspace, db: sqlite3.Connection, head: str, shallow: str) -> None:
    from mustered.store.git import squashes
    from mustered.store.git.history import History
    from mustered.store.git.objects import Objects

    objects = Objects(workspace.git_dir)
    history, indexed = History(objects), get_meta(db, "head")
    known = [indexed] if indexed and objects.has(indexed) and get_meta(db, "shallow") == shallow else []
    if not known:
        for table in ("commits", "actions", "changes"):
            db.execute(f"DELETE FROM {table}")
    actions: set[str] = set()
    for gone in [(str(commit.id),) for tip in known for commit in objects.commits(tip, head)]:
        actions.update(row[0] for row in db.execute("DELETE FROM actions WHERE commit_id = ? RETURNING id", gone))
        db.execute("DELETE FROM commits WHERE id = ?", gone)
        db.execute("DELETE FROM changes WHERE commit_id = ?", gone)
        db.execute("UPDATE commits SET merged_by = NULL, merge = NULL WHERE merge = ?", gone)
    for commit in counted(STEP, objects.commits(head, *known)):
        commit_id, parents = str(commit.id), objects.parents(str(commit.id))
        # A commit sorts after its parents whatever its clock said, and alike in every clone.
        earlier = [db.execute("SELECT moment, depth FROM commits WHERE id = ?", (p,)).fetchone() for p in parents]
        moment = max([commit.commit_time, *(row[0] for row in earlier if row)])
        depth = 1 + max([0, *(row[1] for row in earlier if row)])
        db.execute("REPLACE INTO commits VALUES (?, ?, ?, NULL, NULL)", (commit_id, moment, depth))
        actions.update(ids := commit_messages.action_ids(commit.message))
        is_own = bool(commit_messages.own_action(commit.message))
        db.executemany("REPLACE INTO actions VALUES (?, ?, ?)", [(action, commit_id, is_own) for action in ids])
        for squash in squashes.in_merge(objects, commit_id) if len(parents) > 1 else ():
            actions.update(squash.action_ids)
            db.executemany("REPLACE INTO actions VALUES (?, ?, 0)", [(a, squash.commit) for a in squash.action_ids])
        _insert(db, history.entries(commit_id), moment, depth)
        if len(parents) > 1 and (merger := history.author(commit_id).name) != SYSTEM.handle:
            brought = [(merger, commit_id, str(c.id)) for tip in parents[1:] for c in objects.commits(tip, parents[0])]
            db.executemany("UPDATE commits SET merged_by = ?, merge = ? WHERE id = ? AND merge IS NULL", brought)
    _hide_repeats(db, actions)
    set_meta(db, "head", head)
    set_meta(db, "shallow", shallow)


def _hide_repeats(db: sqlite3.Connection, actions: set[str]) -> None:
    """When a squash or a rebased copy is merged with its originals, each action shows once, in its first commit."""
    first_own = (
        "SELECT commit_id FROM actions AS other JOIN commits ON commits.id = commit_id "
        "WHERE other.id = actions.id AND own ORDER BY moment, depth, commit_id LIMIT 1"
    )
    unique = (
        f"SELECT 1 FROM actions WHERE commit_id = changes.commit_id AND coalesce(({first_own}), commit_id) = commit_id"
    )
    affected = "SELECT commit_id FROM actions WHERE id IN (SELECT value FROM json_each(?))"
    db.execute(
        f"UPDATE changes SET repeated = NOT EXISTS ({unique}) WHERE commit_id IN ({affected})",
        (json.dumps(sorted(actions)),),
    )


def _insert(db: sqlite3.Connection, entries: list[Entry], moment: int, depth: int) -> None:
    for position, (entry, change) in enumerate((e, c) for e in entries for c in e.changes):
        db.execute(
            f"INSERT INTO changes VALUES ({', '.join('?' * 15)}, 0)",
            (
                *(entry.commit, moment, depth, position, entry.time),
                *(entry.actor.name, entry.actor.email, entry.actor.is_agent, entry.action_id, entry.run),
                *(change.board, change.item_id, change.parent, change.field, json.dumps(asdict(change))),
            ),
        )
