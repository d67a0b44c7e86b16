"""A state that any earlier version wrote opens whole."""

import sqlite3
import stat
from contextlib import closing

import pytest

from mustered.model.errors import MusteredError
from mustered.store.disk import sqlite
from mustered.store.state import state


def filled(path, version):
    """Two rows in each table of that version, with a value of its own in each column."""
    with closing(sqlite.connect(path)) as db:
        for script in state.MIGRATIONS[:version]:
            state.run_migration(db, script)
        for table, columns in layout(db).items():
            for row in (1, 2):
                values = [
                    row * 100 + n if kind == "INTEGER" else f"{name} {row}" for n, (name, kind) in enumerate(columns)
                ]
                db.execute(f"INSERT INTO {table} VALUES ({', '.join('?' * len(values))})", values)
        db.execute(f"PRAGMA user_version = {version}")
        return layout(db), rows(db, layout(db))


def layout(db):
    tables = db.execute("SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT LIKE 'sqlite%'").fetchall()
    return {name: [tuple(c[1:3]) for c in db.execute(f"PRAGMA table_info({name})")] for (name,) in tables}


def rows(db, tables):
    listed = {table: ", ".join(f'"{name}"' for name, _ in columns) for table, columns in tables.items()}
    return {
        table: {tuple(row) for row in db.execute(f"SELECT {names} FROM {table}")} for table, names in listed.items()
    }


def dump(path):
    with closing(sqlite3.connect(path)) as db:
        return sqlite.version(db), list(db.iterdump())


def test_migrations_are_numbered_without_a_gap():
    assert [int(script.name[:2]) for script in state.MIGRATIONS] == list(range(1, len(state.MIGRATIONS) + 1))


@pytest.mark.parametrize("version", range(1, len(state.MIGRATIONS)))
def test_an_earlier_state_keeps_every_row_and_a_copy_of_it_stays(tmp_path, version):
    path, copy = tmp_path / "state.db", tmp_path / f"state-{version}.db"
    (tables, before), old = filled(path, version), dump(path)
    with closing(state.open_file(path)) as db, closing(state.open_file(tmp_path / "new.db")) as new:
        assert (rows(db, tables), layout(db), sqlite.version(db)) == (before, layout(new), len(state.MIGRATIONS))
        assert db.execute("PRAGMA integrity_check").fetchone()[0] == "ok"
    assert (dump(copy), stat.S_IMODE(copy.stat().st_mode)) == (old, 0o600)


def test_a_migration_that_fails_changes_nothing(tmp_path, monkeypatch):
    filled(path := tmp_path / "state.db", 1)
    before, broken = dump(path), tmp_path / "99-broken.sql"
    broken.write_text("DELETE FROM runs; DROP TABLE credentials; ALTER TABLE missing ADD COLUMN x")
    monkeypatch.setattr(state, "MIGRATIONS", [*state.MIGRATIONS, broken])
    with pytest.raises(MusteredError, match="cannot be upgraded: 99-broken: no such table"):
        state.open_file(path)
    assert dump(path) == before


def test_a_newer_state_is_refused_and_left_alone(led):
    with closing(state.connect(led.workspace)) as db:
        db.execute(f"PRAGMA user_version = {len(state.MIGRATIONS) + 1}")
    before = dump(state.file(led.workspace))
    for command in (["tick"], ["serve", "--port", "0"], ["key", "create"]):
        assert "newer Mustered" in led.cli(*command, code=1).stderr
    assert dump(state.file(led.workspace)) == before
