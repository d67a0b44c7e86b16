"""What a removed member loses for good, even when their file comes back. Every installation sees to its own state."""

import sqlite3
from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from mustered.store.disk.sqlite import get_meta, redoable, set_meta
from mustered.store.state import credentials, first_operator, lent_keys, outbox_messages, records
from mustered.store.state.records import CONNECTORS, JOINED, OPERATORS, Table
from mustered.store.workspace import Workspace, read_ref

if TYPE_CHECKING:
    from mustered.store.git.history import History

_CHECKED = "removals checked"
"""The commit up to which what removed members had is revoked."""
ENDED = Table("ended", str)
"""By the digest of a key or sign-in that someone else ended, what its holder is told."""
MAKER_LEFT = "whoever made this key has left the team, so an admin has to make a new one"


def catch_up(main: Workspace, db: sqlite3.Connection) -> None:
    """Call it before a right is given or used, so that each removal ends exactly the rights that came before it."""
    if read_ref(main.git_dir, main.ref) in (None, get_meta(db, _CHECKED)):
        return
    try:
        with redoable(db):
            _revoke_up_to(main.git_dir, db, main.head())
    except sqlite3.OperationalError:
        if pending(main, db):  # With nothing to revoke, a full or read-only disk stops nothing.
            raise


def pending(workspace: Workspace, db: sqlite3.Connection) -> Mapping[str, str]:
    """The handles, by id, of the removed members whom `catch_up` has not seen to yet."""
    checked, head = get_meta(db, _CHECKED), workspace.head()
    return {} if checked in (None, head) else _between(workspace.git_dir, checked, head) or {}


def _revoke_up_to(git_dir: Path, db: sqlite3.Connection, head: str) -> None:
    checked, history = get_meta(db, _CHECKED), _history(git_dir)
    removed = _between(git_dir, checked, head) if checked else None
    has_changed = not checked or removed is None or history.team_tree(checked) != history.team_tree(head)
    if removed is None:
        # With no history to go by, whoever is not in the team has left it.
        holders = records.holders_of_rights(db) - {first_operator.NOBODY}
        removed = dict.fromkeys(holders - {member.id for member in history.team(head)}, "")
    for member_id, handle in removed.items():
        _revoke(db, member_id, handle)
    if has_changed:
        credentials.revoke_all_but(db, history.team(head))
    set_meta(db, _CHECKED, head)


def end_access(db: sqlite3.Connection, member_id: str) -> None:
    """Their keys, sign-ins, single sign-on, linked chat accounts and operator's rights."""
    # Whoever had a key counts as joined, or an admin could restore them, invite them and read their chats.
    if any(key.member_id == member_id for key in credentials.keys(db)):
        JOINED.put(db, member_id, True)
    credentials.revoke_members(db, [member_id])
    if OPERATORS.kind in records.revoke_rights_of(db, member_id):
        first_operator.rule_out(db)
    outbox_messages.forget_unsent(db, member_id)


def _revoke(db: sqlite3.Connection, member_id: str, handle: str) -> None:
    end_access(db, member_id)
    for digest in lent_keys.end(db, member_id, handle):
        ENDED.put(db, digest, MAKER_LEFT)
    for name, connector in CONNECTORS.all(db).items():
        others = tuple(agent for agent in connector.enabled_for if agent != member_id)
        CONNECTORS.update(db, name, replace(connector, enabled_for=others))
    records.hold_webhooks_of(db, handle)


@lru_cache(maxsize=16)
def _between(git_dir: Path, checked: str, head: str) -> Mapping[str, str] | None:
    """Their handles by their ids, or None if git has lost `checked`. Each commit is looked at."""
    history = _history(git_dir)
    objects = history.objects
    if not objects.has(checked):
        return None
    commits = [str(commit.id) for commit in objects.commits(head, checked)]
    steps = [(checked, head), *((parent, commit) for commit in commits for parent in objects.parents(commit)[:1])]
    return {key: handle for before, after in steps for key, handle in _removed(history, before, after).items()}


def _removed(history: "History", before: str, after: str) -> dict[str, str]:
    """A renamed file or a mistyped id removes nobody."""
    if history.team_tree(before) == history.team_tree(after):
        return {}
    left = {name for member in history.team(after) for name in (member.id, member.handle)}
    return {m.id: m.handle for m in history.team(before) if m.id and not left & {m.id, m.handle}}


def _history(git_dir: Path) -> "History":
    from mustered.store.git.history import History
    from mustered.store.git.objects import Objects

    return History(Objects(git_dir))
