"""The index: a disposable SQLite copy of one branch, brought up to date before each read."""

import sqlite3
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from urllib.parse import quote, unquote

from mustered.model import item_fields
from mustered.model.errors import Busy
from mustered.model.items import PLAN_HOLD
from mustered.store.disk import moved_workspace
from mustered.store.disk.disk_errors import explained, is_corruption
from mustered.store.disk.locks import WRITE_LOCK, folder_locked, is_holder_suspended, locked
from mustered.store.disk.sqlite import atomic, begin_writing, get_meta, in_memory, open_cache
from mustered.store.workspace import Workspace, read_ref

VERSION = 12
"""Raise this when a file would now be read differently, or when the schema of another of the indexes changes."""

_LIST_TABLES = "\n".join(
    f"CREATE TABLE {key} (word TEXT, row INTEGER, PRIMARY KEY (word, row)) WITHOUT ROWID;\n"
    f"CREATE INDEX {key}_row ON {key} (row);"
    for key in item_fields.LISTS
)
_SCHEMA = f"""
CREATE TABLE meta (key TEXT PRIMARY KEY, value TEXT);
CREATE TABLE items (
    row INTEGER PRIMARY KEY, path TEXT UNIQUE, id TEXT, ref TEXT, board TEXT, number INTEGER,
    written_status TEXT, status TEXT, stage TEXT, open INTEGER, state TEXT, place REAL, rank REAL,
    type TEXT, assignee TEXT, handed_off_by TEXT, created TEXT, created_by TEXT,
    {", ".join(item_fields.SINGLES)}, summary TEXT, lines TEXT, data TEXT
);
CREATE INDEX items_id ON items (id);
CREATE INDEX items_ref ON items (ref);
CREATE INDEX items_number ON items (board, number);
CREATE INDEX items_list ON items (open, board, place, path);
CREATE INDEX items_all ON items (board, place);
CREATE INDEX items_column ON items (board, status, coalesce(rank, place));
CREATE INDEX items_assignee ON items (assignee, stage);
CREATE INDEX items_state ON items (state, board, place);
CREATE INDEX items_created ON items (created);
CREATE INDEX items_milestone ON items (board, milestone) WHERE milestone IS NOT NULL;
CREATE INDEX items_homeless ON items (board, stage, status, coalesce(rank, place)) WHERE stage = 'unknown';
CREATE INDEX items_questions ON items (assignee, type, open) WHERE type = 'question';
CREATE INDEX items_plans ON items (open) WHERE json_extract(data, '$.hold') = '{PLAN_HOLD}';
{_LIST_TABLES}
CREATE TABLE links (target TEXT, kind TEXT, row INTEGER, bare INTEGER, PRIMARY KEY (target, kind, row)) WITHOUT ROWID;
CREATE INDEX links_row ON links (row);
CREATE INDEX links_bare ON links (row) WHERE bare;
CREATE TABLE comments (path TEXT PRIMARY KEY, id TEXT, item_id TEXT, author TEXT, created TEXT, body TEXT);
CREATE INDEX comments_item ON comments (item_id, created);
CREATE TABLE files (path TEXT PRIMARY KEY, kind TEXT, key TEXT, board TEXT, number INTEGER, data TEXT);
CREATE INDEX files_key ON files (kind, key);
CREATE INDEX files_number ON files (board, number);
CREATE TABLE problems (path TEXT, line INTEGER, code TEXT, message TEXT, fix TEXT);
CREATE INDEX problems_path ON problems (path);
CREATE INDEX problems_code ON problems (code);
CREATE TABLE trail (path TEXT PRIMARY KEY, kind TEXT, key TEXT, board TEXT, number INTEGER, commit_id TEXT);
CREATE VIRTUAL TABLE search USING fts5 (
    title, description, comments, other, tokenize = 'unicode61 remove_diacritics 2'
)
"""
_FOLDER = f"index-{VERSION}-{zlib.crc32(_SCHEMA.encode()):08x}"
"""A new field changes the schema, and so starts a new index."""


class Damaged(Busy):
    """Its cause is SQLite's error, which does not say whether it is about an index or the state."""


def folder(workspace: Workspace) -> Path:
    return workspace.cache_path(_FOLDER)


def cache_path(workspace: Workspace, suffix: str) -> Path:
    name = "~past" if workspace.pinned else quote(workspace.branch, safe="")
    return workspace.cache_path(_FOLDER, f"{name}.{suffix}.db")


@contextmanager
def current(workspace: Workspace, *, writing: bool = False) -> Iterator[sqlite3.Connection]:
    """The index inside a transaction, so that every query sees the same commit.

    Damage that comes to light meanwhile, in any of the indexes, discards them all."""
    moved_workspace.refuse(workspace.git_dir)
    try:
        with explained(workspace.git_dir), _opened(workspace, writing) as db:
            yield db
    except sqlite3.DatabaseError as error:
        if not is_corruption(error):
            raise
        _discard(workspace)
        raise Damaged(f"an index was damaged, and is built again: {error}", hint="try again") from error


@contextmanager
def _opened(workspace: Workspace, writing: bool) -> Iterator[sqlite3.Connection]:
    if not (writing or workspace.is_read_only) and workspace.intent.exists():
        _finish_interrupted(workspace)
    path = cache_path(workspace, "board")
    if not path.exists():
        _prune(workspace)
    with ExitStack() as held:
        db = held.enter_context(open_cache(path, _SCHEMA))
        while True:
            head = workspace.head()
            if get_meta(db, "head") != head:
                if not writing and is_holder_suspended(workspace.private / WRITE_LOCK):
                    db = held.enter_context(closing(in_memory(db)))  # That writer holds the index too.
                _catch_up(workspace, db)
            if writing:
                begin_writing(db)
            else:
                db.execute("BEGIN")
            # A branch's index only moves on, but readers of different past commits share one.
            if not workspace.pinned or get_meta(db, "head") == head:
                break
            db.rollback()
        yield db


def _catch_up(workspace: Workspace, db: sqlite3.Connection) -> None:
    # A read from a current index loads neither pygit2 nor PyYAML.
    from mustered.store.git.objects import Objects
    from mustered.store.index.indexer import Indexer

    with atomic(db):
        Indexer(db, Objects(workspace.git_dir)).move_to(workspace.head())


def _finish_interrupted(workspace: Workspace) -> None:
    with locked(workspace.private / WRITE_LOCK, wait=False) as writer_is_dead:
        if writer_is_dead:
            from mustered.store.git.publish import finish_interrupted

            finish_interrupted(workspace)


def _prune(workspace: Workspace) -> None:
    """Drop the indexes of deleted branches and of other versions."""
    for file in workspace.caches.glob("index-*/*"):
        branch = unquote(file.name.rsplit(".", 2)[0])
        is_live = branch == "~past" or read_ref(workspace.git_dir, f"refs/heads/{branch}")
        if file.parent != folder(workspace) or not is_live:
            file.unlink(missing_ok=True)


def _discard(workspace: Workspace) -> None:
    with suppress(FileNotFoundError), folder_locked(workspace.caches):
        for file in folder(workspace).iterdir():
            file.unlink(missing_ok=True)
